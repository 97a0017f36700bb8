import { InvalidFleetError } from './problems.ts';
import { resolveFleet } from './resolve.ts';
import type { Fleet } from './resolved-fleet.ts';

/**
 * Reads and validates a fleet directory.
 *
 * @throws InvalidFleetError with every error found.
 */
export const loadFleet = (root: string): Fleet => resolveFleet(root).fleet;

/** With `strict`, a warning is an error. */
export function strictly(fleet: Fleet, strict?: boolean): Fleet {
  if (strict && fleet.warnings.length) throw new InvalidFleetError(fleet.warnings);
  return fleet;
}
