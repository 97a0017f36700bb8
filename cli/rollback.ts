import { runRollout, type RolloutFlags } from './rollout.ts';

export const run = (directory: string, options: RolloutFlags & { readonly to?: number }): Promise<number> =>
  runRollout(directory, options, { goal: 'back', act: { type: 'rollback', to: options.to } });
