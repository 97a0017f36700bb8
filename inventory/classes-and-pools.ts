import { canonical, omit, valueAt, type JsonObject } from '../base/json.ts';
import type { Manifest } from '../base/manifest.ts';
import { byText } from '../base/text.ts';
import { clusterTag, DISCOVERY_TAG, INTERNAL_ELB_TAG } from '../contract/names.ts';
import { DEFAULT_CLASS } from '../contract/node-class.ts';
import { schemaOf, type Crd } from '../karpenter/crds.ts';
import { kubelet } from '../karpenter/instance.ts';
import { isReservedTag } from '../karpenter/node-class.ts';
import type { Cluster } from './cluster.ts';
import { CLUSTER_NAME } from './fields.ts';
import { mergeNodeSpec } from './settings.ts';
import { targeting, type Targeted } from './targeting.ts';
import { validate } from './validate.ts';

type ClusterSoFar = Omit<Cluster, 'nodeClasses' | 'nodePools'>;
export interface ClassesAndPools {
  readonly classes: Targeted<Manifest>[];
  readonly pools: Targeted<Manifest>[];
}

/** Puts the infraID wherever a user wrote `${CLUSTER_NAME}`. Without one, gives back the same value. */
export function withClusterName<T>(value: T, infraID: string): T {
  const text = JSON.stringify(value);
  return text.includes(CLUSTER_NAME) ? (JSON.parse(text.replaceAll(CLUSTER_NAME, infraID)) as T) : value;
}

function hostedPlacement(infraID: string): JsonObject {
  const discovery = { tags: { [DISCOVERY_TAG]: infraID } };
  return {
    instanceProfile: `${infraID}-worker`,
    subnetSelectorTerms: [discovery, { tags: { [INTERNAL_ELB_TAG]: '1', [clusterTag(infraID)]: '*' } }],
    securityGroupSelectorTerms: [discovery, { name: `${infraID}-default-sg` }],
  };
}

/** The kubelet settings that Karpenter's scheduler must know of too. */
export function schedulingKubelet(config: JsonObject = {}): JsonObject | undefined {
  const known = omit(config, (key) => valueAt(kubelet.properties, [key]) === undefined);
  return Object.keys(known).length ? known : undefined;
}

// Karpenter hashes all of this but the selectors: a change here replaces every user's nodes.
function defaultSpec({ infraID, platform, resourceTags, settings }: ClusterSoFar): JsonObject {
  const tags = omit(resourceTags, isReservedTag);
  const root = {
    deviceName: '/dev/xvda',
    rootVolume: true,
    ebs: { volumeSize: '120Gi', volumeType: 'gp3', encrypted: true },
  };
  return mergeNodeSpec(platform.type === 'hosted' ? hostedPlacement(infraID) : {}, {
    role: settings.nodes.role,
    instanceProfile: settings.nodes.instanceProfile,
    blockDeviceMappings: [root],
    kubelet: schedulingKubelet(settings.nodes.kubelet),
    tags: Object.keys(tags).length ? tags : undefined,
  });
}

/** The CRDs that each document has been checked against. Most clusters share theirs, so one check serves many. */
const checked = new WeakMap<Targeted<Manifest>, Set<readonly Crd[]>>();

function checkSchema(document: Targeted<Manifest>, cluster: ClusterSoFar): void {
  const seen = checked.get(document) ?? new Set();
  if (seen.has(cluster.crds)) return;
  checked.set(document, seen.add(cluster.crds));
  const { kind, spec = {} } = withClusterName(document.content, cluster.infraID);
  const isDefault = kind === 'EC2NodeClass' && document.name === DEFAULT_CLASS;
  const whole = isDefault ? mergeNodeSpec(hostedPlacement(cluster.infraID), spec) : spec;
  const schema = schemaOf(cluster.crds, kind)?.properties?.spec ?? {};
  const { version } = cluster.settings.karpenter;
  for (const { path, value, message } of validate(schema, whole, ['spec'])) {
    document.origin.error(path, value, message.replace('Unknown key.', `Karpenter ${version} has no such key.`));
  }
}

function checkPool(pool: Targeted<Manifest>, classes: readonly Manifest[], cluster: ClusterSoFar): void {
  const at = ['spec', 'template', 'spec', 'nodeClassRef'];
  for (const [key, expected] of Object.entries({ group: 'karpenter.k8s.aws', kind: 'EC2NodeClass' })) {
    const value = valueAt(pool.content, [...at, key]);
    if (typeof value === 'string' && value !== expected)
      pool.origin.error([...at, key], value, `This must be ${expected}.`);
  }
  const name = valueAt(pool.content, [...at, 'name']);
  const names = classes.map((each) => each.metadata.name);
  if (typeof name === 'string' && !names.includes(name)) {
    pool.origin.error(
      [...at, 'name'],
      name,
      `Cluster ${cluster.id} gets no EC2NodeClass of this name. Add one that picks it, or use: ${names.join(', ')}.`,
    );
  }
}

/** The classes and pools of one cluster, checked against its CRDs. */
export function classesAndPoolsFor(
  cluster: ClusterSoFar,
  all: ClassesAndPools,
): { nodeClasses: Manifest[]; nodePools: Manifest[] } {
  const sortedFor = (from: Targeted<Manifest>[]): Targeted<Manifest>[] =>
    targeting(from, cluster).sort((a, b) => byText(a.name, b.name));
  const classes = sortedFor(all.classes);
  const pools = sortedFor(all.pools);
  for (const each of [...classes, ...pools]) checkSchema(each, cluster);
  const content = (each: Targeted<Manifest>): Manifest => withClusterName(each.content, cluster.infraID);
  const own = classes.filter((each) => each.name === DEFAULT_CLASS).map(content)[0];
  const defaultClass = canonical({
    apiVersion: 'karpenter.k8s.aws/v1',
    kind: 'EC2NodeClass',
    metadata: own?.metadata ?? { name: DEFAULT_CLASS },
    spec: mergeNodeSpec(defaultSpec(cluster), own?.spec ?? {}),
  });
  const nodeClasses = [defaultClass, ...classes.filter((each) => each.name !== DEFAULT_CLASS).map(content)];
  for (const pool of pools) checkPool(pool, nodeClasses, cluster);
  return { nodeClasses, nodePools: pools.map(content) };
}
