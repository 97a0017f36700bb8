// A cluster's fixed NodePools as one file of Karpenter pools and classes.
import { groupBy } from '../../core/base/collections.ts';
import { canonical, digest, mergeJson, type JsonObject } from '../../core/base/json.ts';
import { oneLine } from '../../core/base/text.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { ANNOTATIONS, BOOT_POOL_LABEL } from '../../core/contract/names.ts';
import type { FixedPool } from './fixed-pool.ts';
import { Remarks } from './remarks.ts';
import type { FixedCluster } from './sources.ts';
import { toClass, type ClassParts } from './to-class.ts';
import { toPool } from './to-pool.ts';

interface Commented {
  readonly comment: string;
  readonly document: JsonObject;
}

export interface Conversion {
  readonly parts: readonly Commented[];
  /** By the name of each fixed NodePool: the Karpenter pool that takes its place. */
  readonly successors: Readonly<Record<string, string>>;
  readonly remarks: Remarks;
}

const ZONE_SUFFIX = /-[a-z]{2}(-[a-z]+)+-\d+[a-z]$/;

function withoutZone({ spec, requiresIMDSv2 }: FixedPool): string {
  const aws = { ...spec.platform.aws, subnet: undefined };
  return digest(canonical({ ...spec, platform: { aws }, replicas: undefined, autoScaling: undefined, requiresIMDSv2 }));
}

function chooseName({ name }: FixedPool, taken: Set<string>): string {
  const [short = '', whole = ''] = [name.replace(ZONE_SUFFIX, ''), name].map((each) =>
    each.toLowerCase().slice(0, 53).replace(/\W+$/, ''),
  );
  const chosen = [short, whole].find((each) => !taken.has(each)) ?? `${whole}-${digest(name).slice(0, 6)}`;
  taken.add(chosen);
  return chosen;
}

/** `clusterName` is the name that picks this cluster alone. */
export function convertCluster(fixed: FixedCluster, clusterName: string, exactTypes: boolean): Conversion {
  const remarks = new Remarks();
  const taken = new Set(fixed.takenNames);
  const classNames = new Map<string, string>();
  const successors: Record<string, string> = {};
  const parts: Commented[] = [];
  const head = (name: string, annotations?: JsonObject): JsonObject => ({
    name,
    annotations: { [ANNOTATIONS.clusters]: clusterName, ...annotations },
  });
  function addClass(name: string, own: ClassParts): string {
    const known = classNames.get(digest(own));
    if (known) return known;
    classNames.set(digest(own), name);
    const document = {
      apiVersion: 'karpenter.k8s.aws/v1',
      kind: 'EC2NodeClass',
      metadata: head(name, own.annotations),
      spec: own.spec,
    };
    parts.push({
      comment:
        "Where and how the nodes boot. It keeps HyperShift's hop limit of 2, so that pods reach the metadata service.",
      document,
    });
    return name;
  }
  for (const pools of groupBy(fixed.pools, withoutZone).values()) {
    const name = chooseName(pools[0], taken);
    const spec = toPool(pools, fixed.cluster, exactTypes, remarks)(addClass(name, toClass(pools, fixed, remarks)));
    for (const pool of pools) successors[pool.name] = name;
    const comment = `In place of ${pools.map((pool) => pool.name).join(', ')}. The limit is all their nodes, and room to replace some.`;
    parts.push({ comment, document: { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: head(name), spec } });
  }
  remarks.note(
    true,
    `The label ${BOOT_POOL_LABEL} will not have a fixed pool's name. doctor names the pods that select it.`,
  );
  remarks.note(true, 'Karpenter removes nodes that pods do not need, and replaces each node after 30 days.');
  return { parts, successors, remarks };
}

/** `waived` are the checks to waive in each document, by its index. */
export const formatConversion = ({ parts }: Conversion, waived: readonly (readonly string[])[] = []): string =>
  parts
    .map(({ comment, document }, index) => {
      const annotations = { [ANNOTATIONS.allow]: waived[index]?.join() || undefined };
      return `# ${oneLine(comment, 1000)}\n${toYaml([canonical(mergeJson(document, { metadata: { annotations } }))])}`;
    })
    .join('---\n');
