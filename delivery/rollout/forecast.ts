// What `rollout --plan` says: the batches and probes that are to come, and how many nodes they affect.
import type { Selector } from '../../core/contract/selector.ts';
import { countNodes } from '../plan/cluster-plan.ts';
import { addCounts, NO_NODES } from '../plan/pool-plan.ts';
import type { ChangeAction, NodeCounts } from '../plan/report.ts';
import { batchesOf, changesOf, isReady, probesFor } from './batches.ts';
import { refusalsOf } from './consent.ts';
import type { Member } from './members.ts';
import type { Bearings } from './position.ts';
import { ringNamed, type Policy } from './rings.ts';
import type { Look } from './situation.ts';
import { describeTrial } from './trials.ts';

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

function nodesOf({ leaving, plan, entry }: Member, look: Look): NodeCounts | undefined {
  const { row } = look(entry);
  if (leaving?.state !== 'active') return plan ? countNodes(plan, row) : NO_NODES;
  return row?.nodes === undefined ? undefined : { ...NO_NODES, removed: row.nodes, vcpus: row.vcpus ?? 0 };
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
  return {
    batches,
    nodes: addCounts(counts),
    awaited: record.batch?.clusters.map(({ name }) => name) ?? [],
    halted: record.halted?.message,
    refusals: refusalsOf(members, survey.assessed, consent),
  };
}
