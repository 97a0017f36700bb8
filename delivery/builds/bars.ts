// What a failure bars for good, by `rollout` and by `publish` alike.
import type { ClusterFailure, Ledger } from '../../core/contract/ledger.ts';
import type { Change } from './change.ts';

export type Bar = Pick<ClusterFailure, 'message' | 'lines'>;

export const shareMark = (a: readonly string[], b: readonly string[]): boolean => a.some((mark) => b.includes(mark));

/** A cluster is never given the files that failed on it again, nor the node setup. */
export const repeatsFailure = ({ versions, setups }: ClusterFailure, version = '', { setup = '' }: Change): boolean =>
  versions.includes(version) || setups.includes(setup);

/** The failure from an earlier format that bars this change in every cluster. */
export const findBar = ({ bars }: Ledger, change: Change): Bar | undefined =>
  bars.find(({ marks }) => (marks ? shareMark(marks, change.marks) : change.nodeMark));

export const describeBar = ({ message, lines }: Bar): string =>
  `${message}${lines.length ? `\nThe change that failed:\n  ${lines.join('\n  ')}` : ''}`;
