// What a rollout can decide.
import type { Ledger } from '../../../core/contract/ledger.ts';
import type { Obstacle, Refusal } from './state.ts';
import type { Event } from './transition.ts';

export interface Commit {
  readonly type: 'commit';
  readonly ledger: Ledger;
  readonly events: readonly Event[];
}

/** `wait` may end by itself. The others end a run. */
export interface Rest {
  readonly type: 'wait' | 'completed' | 'paused' | 'halted' | 'rolledBack';
  /** Those that make it so come first. */
  readonly obstacles: readonly Obstacle[];
  /** No step can come before this time, unless something goes wrong. */
  readonly until?: number;
}

export type Decision = Commit | Rest | { readonly type: 'refused'; readonly refusals: readonly Refusal[] };
