// Which nodes have to be launched to try a cluster's change out.
import { groupBy } from '../../core/base/collections.ts';
import { valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { shortHash } from '../../core/contract/names.ts';
import { DEFAULT_CLASS, type Architecture } from '../../core/contract/node-class.ts';
import type { Trial } from '../../core/contract/probe.ts';
import { CLUSTER_NAME } from '../../inventory/fields.ts';
import { ARCHITECTURE_LABEL, OS_LABEL, requirementsAt } from '../../core/karpenter/requirements.ts';
import type { Cause } from './causes/cause.ts';
import { allowsArchitecture } from './causes/pools.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import type { NodeSetup, Sides } from './node-setup.ts';

export interface PlannedTrial {
  readonly trial: Trial;
  /** A digest of the change that it tries out. It is the same in every cluster that gets that change. */
  readonly change: string;
}

/** The trials that share a boot profile, with what a probe needs to give the cluster a copy of that profile. */
export interface ProbeCandidate {
  readonly setup: NodeSetup;
  readonly trials: readonly PlannedTrial[];
}

interface Subject {
  readonly nodeClass: string;
  readonly pool?: Manifest;
  readonly architecture: Architecture;
}

/** The causes that make new nodes differ from the old. */
const launchCauses = ({ causes }: ClusterPlan): Cause[] => causes.filter(({ sameLaunches }) => !sameLaunches);

function bearsOn({ reach, only }: Cause, { nodeClass, pool, architecture }: Subject): boolean {
  if (only?.architectures && !only.architectures.includes(architecture)) return false;
  if (reach.type === 'pool') return reach.name === pool?.metadata.name;
  return reach.type === 'cluster' || reach.names.includes(nodeClass);
}

/** The pools whose own change replaces nodes, and the new pools that take over from one that is being retired. */
function findChangedPools({ old, now }: Sides, causes: readonly Cause[]): Manifest[] {
  const retires = [...old.pools.keys()].some((name) => !now.pools.has(name));
  return [...now.pools.values()].filter(({ metadata: { name } }) =>
    old.pools.has(name) ? causes.some(({ reach }) => reach.type === 'pool' && reach.name === name) : retires,
  );
}

/** For each architecture, one pool of the class will do. A tenant's pools are unknown, and mostly use the default class. */
function subjectsOfClass({ now }: Sides, nodeClass: string): Subject[] {
  const pools = [...now.pools.values()].filter(({ metadata }) => now.getClassName(metadata.name) === nodeClass);
  return now.architectures.flatMap((architecture) => {
    const pool = pools.find((each) => allowsArchitecture(each, architecture));
    return pool || !pools.length || nodeClass === DEFAULT_CLASS ? [{ nodeClass, pool, architecture }] : [];
  });
}

function findSubjects(sides: Sides, causes: readonly Cause[]): Subject[] {
  const { now } = sides;
  const ofPools = findChangedPools(sides, causes).flatMap((pool) =>
    now.architectures
      .filter((architecture) => allowsArchitecture(pool, architecture))
      .map((architecture) => ({ nodeClass: String(now.getClassName(pool.metadata.name)), pool, architecture })),
  );
  const isCovered = ({ nodeClass, architecture }: Subject): boolean =>
    ofPools.some((each) => each.nodeClass === nodeClass && each.architecture === architecture);
  const ofClasses = [...now.classes.keys()]
    .flatMap((name) => subjectsOfClass(sides, name))
    .filter((subject) => !isCovered(subject) && causes.some((cause) => bearsOn(cause, subject)));
  // A pool may name a class of the tenant's, which is not in Git and so cannot be copied.
  return [...ofPools, ...ofClasses].filter(({ nodeClass }) => now.classes.has(nodeClass));
}

function buildTrial({ now }: Sides, { nodeClass, pool, architecture }: Subject): Trial {
  const at = (...path: string[]): unknown => valueAt(pool, ['spec', 'template', ...path]);
  // `minValues` asks for a choice of instance types, which one architecture alone may not offer.
  const own = requirementsAt(pool?.spec, ['template', 'spec', 'requirements']).map(({ key, operator, values }) => ({
    key,
    operator,
    values,
  }));
  const labels = (at('metadata', 'labels') ?? {}) as StringMap;
  const exact = Object.entries({ ...labels, [ARCHITECTURE_LABEL]: architecture, [OS_LABEL]: 'linux' });
  return {
    architecture,
    nodeClass,
    pool: pool?.metadata.name,
    classSpec: now.classes.get(nodeClass)?.spec ?? {},
    labels,
    requirements: [...own, ...exact.map(([key, value]) => ({ key, operator: 'In', values: [value] }))],
    taints: (at('spec', 'taints') ?? []) as JsonObject[],
    startupTaints: (at('spec', 'startupTaints') ?? []) as JsonObject[],
  };
}

function digestChange({ old, now }: Sides, causes: readonly Cause[], subject: Subject): string {
  const { nodeClass, architecture, pool } = subject;
  const newPool = pool && !old.pools.has(pool.metadata.name) ? pool.spec?.template : undefined;
  const values = causes.filter((cause) => bearsOn(cause, subject)).map(({ field, to }) => [field, to]);
  const change = JSON.stringify([nodeClass, architecture, values, newPool]);
  return shortHash(change.replaceAll(now.config?.infraID ?? CLUSTER_NAME, CLUSTER_NAME));
}

export function probeCandidates(plan: ClusterPlan): ProbeCandidate[] {
  const { sides, change } = plan;
  const causes = launchCauses(plan);
  // A cluster that moves has no agent in its new place yet, which could carry a probe out.
  if (!causes.length || sides?.now.config?.state !== 'active' || change.formerly) return [];
  const { now } = sides;
  const byProfile = groupBy(
    findSubjects(sides, causes),
    ({ nodeClass }) => now.getBootInputs(nodeClass)?.pool.metadata.name ?? '',
  );
  return [...byProfile.values()].map((own) => ({
    setup: now,
    trials: own.map((subject) => ({ trial: buildTrial(sides, subject), change: digestChange(sides, causes, subject) })),
  }));
}

export const describeTrial = ({ architecture, nodeClass, pool }: Trial): string =>
  `${architecture}, class ${nodeClass}${pool ? `, pool ${pool}` : ''}`;
