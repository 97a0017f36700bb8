// One changed field that may cost nodes.
import { formatPath, isObject, sameJson, valueAt, type Path } from '../../../core/base/json.ts';
import type { Architecture } from '../../../core/contract/node-class.ts';

/** What happens to a pool's nodes, from the gravest to the mildest. A retired pool is emptied within its budget. */
export const FATES = ['removed', 'retired', 'replaced', 'may be replaced', 'kept'] as const;
export type Fate = (typeof FATES)[number];

/** The pools that a cause bears on. */
export type Reach =
  | { readonly type: 'cluster' }
  | { readonly type: 'pool'; readonly name: string }
  | {
      readonly type: 'classes';
      readonly names: readonly string[];
      /** A tenant's class has the default boot profile, unless its annotation names another. */
      readonly bootProfile?: 'default' | 'other';
    };

export interface FieldChange {
  readonly field: string;
  readonly from?: unknown;
  readonly to?: unknown;
}

export interface Effect extends FieldChange {
  readonly fate: Exclude<Fate, 'kept'>;
  /** Set if only some of a pool's nodes are affected: those of these architectures, those that are drifted, or this many. */
  readonly only?: {
    readonly architectures?: readonly Architecture[];
    readonly drifted?: true;
    readonly count?: number;
  };
  /** Set if nodes are launched just as before, so that a probe could show nothing. */
  readonly sameLaunches?: true;
}

export interface Cause extends Effect {
  readonly object: string;
  readonly reach: Reach;
}

/** The paths under `at` whose values differ, followed down for at most `depth` more levels. */
export function changedPaths(before: unknown, after: unknown, at: Path, depth: number): Path[] {
  const old = valueAt(before, at);
  const now = valueAt(after, at);
  if (sameJson(old, now)) return [];
  if (!depth || ![old, now].every((side) => side === undefined || isObject(side))) return [at];
  return Object.keys({ ...(old as object), ...(now as object) })
    .sort()
    .flatMap((key) => changedPaths(before, after, [...at, key], depth - 1));
}

export const changeAt = (before: unknown, after: unknown, path: Path): FieldChange => ({
  field: formatPath(path),
  from: valueAt(before, path),
  to: valueAt(after, path),
});

export const removesNodes = ({ fate }: { readonly fate: Fate }): boolean => fate === 'removed' || fate === 'retired';
