// A step looks at one cluster, and says whether it may go on. It changes nothing.
import type { Progress } from '../../../core/contract/ledger.ts';
import type { Change } from '../../builds/change.ts';
import type { Draft } from '../model/draft.ts';
import type { Cause, FleetCluster, Obstacle } from '../model/state.ts';

export interface Waiting {
  readonly result: 'waiting';
  readonly cause: Cause;
  /** A `indefinite` wait stops the clock. */
  readonly kind: Obstacle['kind'];
  /** How much is left to do. A wait times out only when this has not gone down. */
  readonly left?: number;
}

export interface Failed {
  readonly result: 'failed';
  readonly cause: Cause;
  readonly blame: 'change' | 'tenant';
  /** When this was seen, if not just now. */
  readonly at?: number;
}

export type StepResult = { readonly result: 'passed' } | Waiting | Failed;

export const PASSED = { result: 'passed' } as const;

export const waiting = (kind: Waiting['kind'], cause: Cause, left?: number): Waiting => ({
  result: 'waiting',
  kind,
  cause,
  left,
});

/** A cluster that is about to get a build. */
export interface Offer {
  readonly cluster: FleetCluster;
  readonly build: number;
  readonly change: Change;
}

/** A cluster that has got one, and is being watched. */
export interface Watched {
  readonly cluster: FleetCluster;
  readonly progress: Extract<Progress, { clock: unknown }>;
}

export type Step<Subject> = (draft: Draft, subject: Subject) => StepResult;

/** The result of the first step that has not passed. */
export function takeSteps<Subject>(steps: readonly Step<Subject>[], draft: Draft, subject: Subject): StepResult {
  for (const step of steps) {
    const result = step(draft, subject);
    if (result.result !== 'passed') return result;
  }
  return PASSED;
}
