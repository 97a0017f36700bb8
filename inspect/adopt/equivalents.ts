// The settings and documents with which a fleet gives a cluster what AutoNode gave it.
import { Failure } from '../../core/base/errors.ts';
import { canonical, isObject, omit, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { ANNOTATIONS, DISCOVERY_TAG, isReservedKey } from '../../core/contract/names.ts';
import { ARCHITECTURES, DEFAULT_CLASS, isOwnedField, type Architecture } from '../../core/contract/node-class.ts';
import { BOOT_ANNOTATIONS } from '../../inventory/guest/boot-annotations.ts';
import { isLiveAnnotation } from '../../inventory/guest/documents.ts';
import { AUTO_NODE_ROLE } from '../../inventory/hosted.ts';
import { ARCHITECTURE_LABEL } from '../../core/karpenter/requirements.ts';
import { NODE_CLASSES, NODE_POOLS, type Resource } from '../../clients/kube/resources.ts';
import type { AutoNodeClass, AutoNodeCluster } from './auto-node.ts';

/** AutoNode gives a class one AMI for each architecture of the release, with amd64 first. */
function listArchitectures({ classes, claims }: AutoNodeCluster): Architecture[] {
  const inUse = claims.map(({ metadata }) => metadata.labels?.[ARCHITECTURE_LABEL]);
  const hasBoth = classes.some(({ generated }) => valueAt(generated, ['spec', 'amiSelectorTerms', 1]));
  const found = ARCHITECTURES.filter((each) => hasBoth || inUse.includes(each));
  return found.length ? found : ['amd64'];
}

const findDefaultClass = ({ classes }: AutoNodeCluster): AutoNodeClass | undefined =>
  classes.find(({ own }) => own.metadata.name === DEFAULT_CLASS);

/** `roleARN` is the user's, for a cluster whose `spec.autoNode` has gone already. */
export function adoptionSettings(cluster: AutoNodeCluster, roleARN?: string): JsonObject {
  const role = roleARN ?? valueAt(cluster.hosted.object, AUTO_NODE_ROLE);
  const { instanceProfile, role: nodeRole } = findDefaultClass(cluster)?.generated.spec ?? {};
  return canonical({
    adopt: true,
    karpenter: role ? { roleARN: role } : undefined,
    nodes: { architectures: listArchitectures(cluster), instanceProfile, role: nodeRole },
  });
}

/** `own`, with a null for each field that only `inherited` has. AutoNode's classes take nothing from the default one. */
function withoutInherited(own: JsonObject, inherited: JsonObject): JsonObject {
  const masks = Object.entries(inherited).map(([key, value]): [string, unknown] => {
    const mine = valueAt(own, [key]);
    return [key, isObject(mine) && isObject(value) ? withoutInherited(mine, value) : (mine ?? null)];
  });
  return { ...own, ...Object.fromEntries(masks) };
}

/** A class without a version follows its cluster, unless it would inherit the default class's release. */
function pinnedRelease({ own }: AutoNodeClass, first?: AutoNodeClass): string | undefined {
  if (!own.spec?.version && !first?.own.spec?.version) return undefined;
  if (own.status?.releaseImage) return own.status.releaseImage;
  throw new Failure(
    `The OpenshiftEC2NodeClass ${own.metadata.name} has no status.releaseImage yet. Wait until AutoNode has resolved its version.`,
  );
}

function buildBootAnnotations(nodeClass: AutoNodeClass, first?: AutoNodeClass): JsonObject {
  const kubelet = withoutInherited(nodeClass.own.spec?.kubelet ?? {}, first?.own.spec?.kubelet ?? {});
  return {
    [BOOT_ANNOTATIONS.kubelet]: Object.keys(kubelet).length ? toYaml([kubelet]) : undefined,
    [BOOT_ANNOTATIONS.release]: pinnedRelease(nodeClass, first),
  };
}

function toDocument(
  { apiVersion, kind }: Resource,
  { metadata }: Manifest,
  annotations: JsonObject,
  spec?: JsonObject,
): JsonObject {
  const kept = omit(metadata.annotations ?? {}, (key) => isLiveAnnotation(key) || isReservedKey(key));
  const labels = omit(metadata.labels ?? {}, isReservedKey);
  const own = {
    name: metadata.name,
    labels: Object.keys(labels).length ? labels : undefined,
    annotations: { ...kept, ...annotations },
  };
  return { apiVersion, kind, metadata: canonical(own), spec: canonical(spec) };
}

/**
 * The generated class's spec, less what the agent owns. HyperShift takes the discovery tag off the cluster's security group
 * when AutoNode is turned off, so a class that finds the group by that tag also gets its name.
 */
export function lastingSpec({ generated }: AutoNodeClass, { hosted }: AutoNodeCluster): JsonObject {
  const spec = omit(generated.spec ?? {}, isOwnedField);
  const infraID = String(valueAt(hosted.object, ['spec', 'infraID']));
  const terms = (spec.securityGroupSelectorTerms ?? []) as unknown[];
  const has = (term: unknown): boolean => terms.some((each) => sameJson(each, term));
  const byName = { name: `${infraID}-default-sg` };
  if (!has({ tags: { [DISCOVERY_TAG]: infraID } }) || has(byName)) return spec;
  return { ...spec, securityGroupSelectorTerms: [...terms, byName] };
}

/** `name` is the selector that picks this cluster alone. */
export function adoptionDocuments(cluster: AutoNodeCluster, name: string, withPools: boolean): JsonObject[] {
  const picked = { [ANNOTATIONS.clusters]: name };
  const classes = cluster.classes.map((each) => {
    // The annotation gives the class its `kubelet`.
    const spec = omit(lastingSpec(each, cluster), (field) => field === 'kubelet');
    return toDocument(
      NODE_CLASSES,
      each.generated,
      { ...picked, ...buildBootAnnotations(each, findDefaultClass(cluster)) },
      spec,
    );
  });
  const pools = withPools ? cluster.pools : [];
  return [
    ...classes,
    ...pools.map((pool) => toDocument(NODE_POOLS, pool, { ...picked, [ANNOTATIONS.adopt]: 'true' }, pool.spec)),
  ];
}
