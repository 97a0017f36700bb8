// Counts a cluster's nodes by what they are, and says what has drifted them.
import { isoTime } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { byText } from '../../core/base/text.ts';
import { UNKNOWN_RELEASE, type Census, type Drift, type Share } from '../../core/contract/census.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import type { AgentStatus } from '../../core/contract/status.ts';
import type { GuestNode } from '../../clients/guest/nodes.ts';
import type { ClaimedNode } from '../replacement/guard.ts';

const MAX_SHARES = 12;
const MAX_FIXED_POOLS = 50;
const MAX_INSTANCE_KINDS = 200;

function countBy(nodes: readonly ClaimedNode[], getName: (each: ClaimedNode) => string | undefined): Share[] {
  const toShare = (name: string, own: readonly ClaimedNode[]): Share => ({
    name,
    nodes: own.length,
    vcpus: own.reduce((sum, { claim }) => sum + claim.cpus, 0),
  });
  const groups = [...groupBy(nodes, (each) => getName(each) ?? UNKNOWN_RELEASE)].sort(
    ([a, first], [b, second]) => second.length - first.length || byText(a, b),
  );
  const others = groups.slice(MAX_SHARES).flatMap(([, own]) => own);
  return [
    ...groups.slice(0, MAX_SHARES).map(([name, own]) => toShare(name, own)),
    ...(others.length ? [toShare('(others)', others)] : []),
  ];
}

function countInstances(nodes: readonly ClaimedNode[]): Census['instances'] {
  const kinds = nodes.map(({ claim: { pool = '', instanceType = '', capacityType = '' } }) => ({
    pool,
    instanceType,
    capacityType,
  }));
  return [...groupBy(kinds, (each) => JSON.stringify(each))]
    .sort(([a, first], [b, second]) => second.length - first.length || byText(a, b))
    .slice(0, MAX_INSTANCE_KINDS)
    .map(([, same]) => ({ ...same[0], nodes: same.length }));
}

export function countFixedNodes(nodes: readonly GuestNode[]): AgentStatus['fixedNodes'] {
  const pools = [
    ...groupBy(
      nodes.flatMap(({ fixedPool }) => fixedPool ?? []),
      String,
    ),
  ].sort(([a], [b]) => byText(a, b));
  return pools.length ? pools.slice(0, MAX_FIXED_POOLS).map(([pool, own]) => ({ pool, nodes: own.length })) : undefined;
}

export function takeCensus(nodes: readonly ClaimedNode[]): Census {
  const oldest = nodes.reduce<ClaimedNode | undefined>(
    (best, each) => (best && best.claim.since <= each.claim.since ? best : each),
    undefined,
  );
  return {
    releases: countBy(nodes, ({ node }) => node.release),
    instanceTypes: countBy(nodes, ({ claim }) => claim.instanceType),
    capacityTypes: countBy(nodes, ({ claim }) => claim.capacityType),
    instances: countInstances(nodes),
    oldestNode: oldest && { name: oldest.node.metadata.name, since: isoTime(oldest.claim.since) },
  };
}

export interface DriftFacts {
  readonly earlier?: Drift;
  readonly replacement?: ReplacementProgress;
  /** Whether every drifted node is of a pool or class of the tenant's. */
  readonly isTenants: boolean;
  /** The revision, if it was applied a moment ago. */
  readonly freshRevision?: string;
  readonly now: number;
}

/** For a cluster that has drifted nodes. The guard knows best; without it, what was found first stands. */
export function explainDrift({ earlier, replacement, isTenants, freshRevision, now }: DriftFacts): Drift {
  if (replacement && replacement.state !== 'Finished') {
    const { isFromGit, revision, startedAt: since } = replacement;
    return isFromGit ? { cause: 'revision', revision, since } : { cause: 'outside', since };
  }
  const since = isoTime(now);
  if (earlier) return earlier;
  if (isTenants) return { cause: 'tenant', since };
  return freshRevision ? { cause: 'revision', revision: freshRevision, since } : { cause: 'outside', since };
}
