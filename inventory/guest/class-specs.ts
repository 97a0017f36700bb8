// A class's spec in each edition. Karpenter hashes all of it but the selectors, so a change to what an edition renders
// replaces every user's nodes: a better default belongs in a new edition.
import { canonical, isObject, mergeJson, omit, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { AUTO_NODE_PROFILE, clusterTag, DISCOVERY_TAG, INTERNAL_ELB_TAG } from '../../core/contract/names.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { schedulingKubelet, trueKubelet } from '../../core/karpenter/kubelet.ts';
import { isReservedTag } from '../../core/karpenter/node-class.ts';
import { ROOT_DEVICE } from '../checks/volumes.ts';
import type { BootSettings, Cluster, ClusterFacts } from '../cluster.ts';
import { mergeNodeSpec } from '../settings.ts';
import type { GuestObject } from './documents.ts';

export type ClusterSoFar = Omit<Cluster, 'nodeClasses' | 'nodePools'>;

export function hostedPlacement(infraID: string): JsonObject {
  const discovery = { tags: { [DISCOVERY_TAG]: infraID } };
  return {
    instanceProfile: `${infraID}-worker`,
    subnetSelectorTerms: [discovery, { tags: { [INTERNAL_ELB_TAG]: '1', [clusterTag(infraID)]: '*' } }],
    securityGroupSelectorTerms: [discovery, { name: `${infraID}-default-sg` }],
  };
}

/** The default class before anything that the user wrote. */
export function builtInSpec({ infraID, platform, resourceTags, settings }: ClusterSoFar): JsonObject {
  const tags = omit(resourceTags, isReservedTag);
  const root = {
    deviceName: ROOT_DEVICE,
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

/** The cluster's tags that a class may not override. */
export const bindingTags = ({ resourceTags, overridableTags = [] }: ClusterFacts): StringMap =>
  omit(resourceTags, (key) => isReservedTag(key) || overridableTags.includes(key));

/** By device name. The user's devices come first, so that a message about one finds its line. */
function mergeDevices(inherited: unknown, own: unknown): unknown {
  if (!Array.isArray(inherited) || !Array.isArray(own) || !own.every(isObject)) return own ?? inherited;
  const namesRoot = own.some((device) => device.rootVolume === true);
  const others = inherited
    .filter(isObject)
    .map((device) => (namesRoot ? omit(device, (key) => key === 'rootVolume') : device));
  const sameDevice =
    (a: JsonObject) =>
    (b: JsonObject): boolean =>
      a.deviceName === b.deviceName;
  return [
    ...own.map((device) => mergeJson(others.find(sameDevice(device)) ?? {}, device)),
    ...others.filter((device) => !own.some(sameDevice(device))),
  ];
}

function inherit(base: JsonObject, own: JsonObject, cluster: ClusterFacts): JsonObject {
  const merged = mergeNodeSpec(base, own);
  return {
    ...merged,
    tags: isObject(merged.tags) ? { ...merged.tags, ...bindingTags(cluster) } : merged.tags,
    blockDeviceMappings: mergeDevices(base.blockDeviceMappings, own.blockDeviceMappings),
    // It takes an id or a name, so merging two could give both.
    placementGroupSelector: own.placementGroupSelector ?? base.placementGroupSelector,
  };
}

/** Whether a class takes what it leaves out from the default class, and its kubelet reaches its nodes. */
export const inherits = ({ settings }: ClusterSoFar, { fromAutoNode }: GuestObject): boolean =>
  settings.nodes.edition >= 2 || !!fromAutoNode;

/** `base` is the default class's spec or, for that class itself, the built-in one. `boot` is what the class's nodes boot with. */
export function classSpec(
  object: GuestObject,
  base: JsonObject,
  boot: BootSettings,
  cluster: ClusterSoFar,
): JsonObject {
  const { platform, settings } = cluster;
  const { metadata, spec: own = {} } = object.manifest;
  if (!inherits(cluster, object)) {
    const annotated = mergeJson(own, { kubelet: schedulingKubelet(canonical(object.boot?.kubelet)) });
    return metadata.name === DEFAULT_CLASS ? mergeNodeSpec(base, annotated) : annotated;
  }
  const instanceProfile =
    object.fromAutoNode && platform.type === 'hosted' ? platform.annotations[AUTO_NODE_PROFILE] : undefined;
  const spec = inherit(base, { instanceProfile, ...own }, cluster);
  // Nothing configures a standalone cluster's kubelet from here, so there the user's word for it stands.
  const config = platform.type === 'hosted' ? boot.kubelet : (spec.kubelet as JsonObject | undefined);
  const kubelet = settings.nodes.edition >= 2 ? trueKubelet(config) : schedulingKubelet(config);
  return { ...spec, kubelet };
}
