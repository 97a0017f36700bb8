import { renderUnits } from '../../delivery/publish/survey.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { fleetDir, merged } from './fleet.ts';

/** What a fleet directory renders to, by path, without the cost of a process. */
export const renderDir = (dir) =>
  Object.fromEntries([...renderUnits(renderFleet(loadFleet(dir)))].flatMap(({ files }) => [...files]));
export const render = (...documents) => renderDir(fleetDir(...documents));

/** The errors and warnings of a fleet directory. */
export function problemsOf(dir) {
  try {
    return loadFleet(dir).warnings;
  } catch (error) {
    if (!error.problems) throw error;
    return error.problems;
  }
}

export const withoutLedger = (tree) => merged(tree, { 'hcp-karpenter-rollout.json': undefined });
