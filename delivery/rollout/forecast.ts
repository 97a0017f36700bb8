// What `rollout --plan` says: the batches and probes that are to come, and how many nodes they affect.
import type { Selector } from '../../core/contract/selector.ts';
import type { PoolCounts } from '../../core/contract/status.ts';
import { SETTINGS_OBJECT } from '../plan/impact/impacts.ts';
import type { ChangeAction, Impact } from '../plan/report.ts';
import { batchesOf, changesOf, isReady, probesFor } from './batches.ts';
import { refusalsOf } from './consent.ts';
import type { Member } from './members.ts';
import type { Bearings } from './position.ts';
import { ringNamed, type Policy } from './rings.ts';
import type { Look } from './situation.ts';
import { describeTrial } from './trials.ts';

export interface NodeCounts {
  readonly replaced: number;
  readonly mayBeReplaced: number;
  readonly removed: number;
}

export interface ForecastCluster {
  readonly name: string;
  readonly action: ChangeAction;
  readonly ready: boolean;
  /** Absent if the change affects its nodes, and its status does not say how many it has. */
  readonly nodes?: NodeCounts;
}

export interface ForecastBatch {
  readonly ring: string;
  readonly probes: readonly { readonly cluster: string; readonly trials: readonly string[] }[];
  readonly clusters: readonly ForecastCluster[];
  readonly soakSeconds: number;
  readonly waitForNodes: boolean;
}

export interface Forecast {
  readonly batches: readonly ForecastBatch[];
  /** Of the clusters whose counts are known. */
  readonly nodes: NodeCounts;
  /** The clusters that are published already, and have yet to pass their gate. */
  readonly awaited: readonly string[];
  readonly halted?: string;
  readonly refusals: readonly string[];
}

const NONE: NodeCounts = { replaced: 0, mayBeReplaced: 0, removed: 0 };

/** The worst that happens to a pool's nodes. A tenant's pool shares the fate of its class, or of the whole cluster. */
function fateOf(
  { name, nodeClass = '' }: PoolCounts,
  { impacts, changedClasses }: Member,
): Impact['nodes'] | undefined {
  const isNamed = impacts.some(({ pools }) => pools.includes(name));
  const ofClass = !isNamed && changedClasses.includes(nodeClass);
  const own = impacts.filter(
    ({ pools, object }) =>
      pools.includes(name) || object === SETTINGS_OBJECT || (ofClass && !object.startsWith('guest NodePool')),
  );
  return (['removed', 'replaced', 'may be replaced'] as const).find((fate) => own.some(({ nodes }) => nodes === fate));
}

function nodesOf(member: Member, look: Look): NodeCounts | undefined {
  const drained = member.leaving?.state === 'active';
  if (!drained && !member.impacts.length) return NONE;
  const { pools, nodes } = look(member.entry).row ?? {};
  if (drained) return nodes === undefined ? undefined : { ...NONE, removed: nodes };
  if (!pools) return undefined;
  const having = (fate: Impact['nodes']): number =>
    pools.reduce((sum, pool) => sum + (fateOf(pool, member) === fate ? pool.nodes : 0), 0);
  return { replaced: having('replaced'), mayBeReplaced: having('may be replaced'), removed: having('removed') };
}

export function forecastOf(
  { record, members, survey }: Pick<Bearings, 'record' | 'members' | 'survey'>,
  policy: Policy,
  look: Look,
  consent: Selector,
): Forecast {
  const probed = [...record.probed];
  const batches = batchesOf(members, policy, look).map((batch): ForecastBatch => {
    const choices = probesFor(batch, policy, probed, look);
    probed.push(...choices.flatMap(changesOf));
    const { soakSeconds, waitForNodes } = ringNamed(policy, batch.ring);
    return {
      ring: batch.ring,
      probes: choices.map(({ member, candidate }) => ({
        cluster: member.name,
        trials: candidate.trials.map(({ trial }) => describeTrial(trial)),
      })),
      clusters: batch.members.map((member) => ({
        name: member.name,
        action: member.action,
        ready: isReady(member, look),
        nodes: nodesOf(member, look),
      })),
      soakSeconds,
      waitForNodes,
    };
  });
  const counts = batches.flatMap(({ clusters }) => clusters.flatMap(({ nodes }) => nodes ?? []));
  const total = (key: keyof NodeCounts): number => counts.reduce((sum, each) => sum + each[key], 0);
  return {
    batches,
    nodes: { replaced: total('replaced'), mayBeReplaced: total('mayBeReplaced'), removed: total('removed') },
    awaited: record.batch?.clusters.map(({ name }) => name) ?? [],
    halted: record.halted?.message,
    refusals: refusalsOf(members, survey.assessed, consent),
  };
}
