// What a link of the chain is, and how it reports.
import type { StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import type { ClusterSnapshot } from './cluster-snapshot.ts';

export interface Finding {
  readonly link: string;
  readonly result: 'pass' | 'warn' | 'fail' | 'unchecked';
  readonly detail: string;
  readonly remedy?: string;
}

/** What the fleet directory renders for the cluster. */
export interface Expected {
  readonly manifests: readonly Manifest[];
  readonly bundle: StringMap;
  readonly revision: string;
}

export type Result = Omit<Finding, 'link'>;
/** A link that throws is unchecked. */
export type Link = (snapshot: ClusterSnapshot, expected?: Expected) => Promise<Result>;

export const pass = (detail: string): Result => ({ result: 'pass', detail });
export const fail = (detail: string, remedy?: string): Result => ({ result: 'fail', detail, remedy });
