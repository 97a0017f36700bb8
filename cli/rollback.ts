import { runRollout, type RolloutFlags } from './rollout.ts';

export const run = (directory: string, options: RolloutFlags): Promise<number> =>
  runRollout(directory, options, { rollBack: true, onlyBack: true });
