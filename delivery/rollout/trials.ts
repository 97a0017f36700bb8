// Which nodes have to be launched to try a cluster's change out.
import { groupBy } from '../../core/base/collections.ts';
import { valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { shortHash } from '../../core/contract/names.ts';
import { DEFAULT_CLASS, type Architecture } from '../../core/contract/node-class.ts';
import type { Trial } from '../../core/contract/probe.ts';
import { CLUSTER_NAME } from '../../inventory/fields.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  OS_LABEL,
  poolRequirements,
  requirementsAt,
} from '../../core/karpenter/requirements.ts';
import { effectsOnClass, SETTINGS_OBJECT, type Sides } from '../plan/impact/impacts.ts';
import type { NodeSetup } from '../plan/impact/node-setup.ts';
import { bootFields, changedPaths, poolEffects } from '../plan/impact/objects.ts';
import type { Impact } from '../plan/report.ts';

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

const DEEP = 20;

/** The values that are new, each with its path. */
const changedValues = (before: unknown, after: unknown): unknown[] =>
  changedPaths(before, after, [], DEEP).map((path) => [path, valueAt(after, path)]);

const allowsArchitecture = (pool: Manifest, architecture: string): boolean =>
  new Allowed(poolRequirements(pool.spec), ARCHITECTURE_LABEL).has(architecture);

/** The pools whose own change replaces nodes, and the new pools that take over from one that is being retired. */
function changedPools({ old, now }: Sides): Manifest[] {
  const retires = [...old.pools.keys()].some((name) => !now.pools.has(name));
  return [...now.pools.values()].filter((pool) => {
    const before = old.pools.get(pool.metadata.name);
    return before ? poolEffects(before, pool, old.architectures).length > 0 : retires;
  });
}

/** For each architecture, one pool of the class will do. A tenant's pools are unknown, and mostly use the default class. */
function subjectsOfClass({ now }: Sides, nodeClass: string): Subject[] {
  const pools = [...now.pools.values()].filter(({ metadata }) => now.classOf(metadata.name) === nodeClass);
  return now.architectures.flatMap((architecture) => {
    const pool = pools.find((each) => allowsArchitecture(each, architecture));
    return pool || !pools.length || nodeClass === DEFAULT_CLASS ? [{ nodeClass, pool, architecture }] : [];
  });
}

function subjectsOf(sides: Sides, settingsChanged: boolean): Subject[] {
  const { now } = sides;
  const ofPools = changedPools(sides).flatMap((pool) =>
    now.architectures
      .filter((architecture) => allowsArchitecture(pool, architecture))
      .map((architecture) => ({ nodeClass: String(now.classOf(pool.metadata.name)), pool, architecture })),
  );
  const isCovered = ({ nodeClass, architecture }: Subject): boolean =>
    ofPools.some((each) => each.nodeClass === nodeClass && each.architecture === architecture);
  const ofClasses = [...now.classes.keys()]
    .filter((name) => settingsChanged || effectsOnClass(sides, name).length)
    .flatMap((name) => subjectsOfClass(sides, name))
    .filter((subject) => !isCovered(subject));
  // A pool may name a class of the tenant's, which is not in Git and so cannot be copied.
  return [...ofPools, ...ofClasses].filter(({ nodeClass }) => now.classes.has(nodeClass));
}

function trialOf({ now }: Sides, { nodeClass, pool, architecture }: Subject): Trial {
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

/** All that decides what a subject's node is like, as one side of the change has it. */
function inputsOf(setup: NodeSetup, { nodeClass, pool }: Subject): JsonObject {
  const boot = setup.bootOf(nodeClass);
  const { karpenterVersion, platform } = setup.config ?? {};
  return {
    karpenterVersion,
    standalone: platform?.type === 'standalone' ? platform : undefined,
    boot: boot && bootFields(boot),
    nodeClass: setup.classes.get(nodeClass)?.spec,
    template: setup.pools.get(pool?.metadata.name ?? '')?.spec?.template,
  };
}

function changeDigest({ old, now }: Sides, subject: Subject): string {
  const change = JSON.stringify([
    subject.nodeClass,
    subject.architecture,
    changedValues(inputsOf(old, subject), inputsOf(now, subject)),
  ]);
  return shortHash(change.replaceAll(now.config?.infraID ?? CLUSTER_NAME, CLUSTER_NAME));
}

export function probeCandidates(sides: Sides, impacts: readonly Impact[]): ProbeCandidate[] {
  const { now } = sides;
  if (!impacts.length || now.config?.state !== 'active') return [];
  const subjects = subjectsOf(
    sides,
    impacts.some(({ object }) => object === SETTINGS_OBJECT),
  );
  const byProfile = groupBy(subjects, ({ nodeClass }) => now.bootOf(nodeClass)?.pool.metadata.name ?? '');
  return [...byProfile.values()].map((own) => ({
    setup: now,
    trials: own.map((subject) => ({ trial: trialOf(sides, subject), change: changeDigest(sides, subject) })),
  }));
}

export const describeTrial = ({ architecture, nodeClass, pool }: Trial): string =>
  `${architecture}, class ${nodeClass}${pool ? `, pool ${pool}` : ''}`;
