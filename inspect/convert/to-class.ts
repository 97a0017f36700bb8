// The EC2NodeClass for fixed NodePools that differ only in their subnet.
import { uniqBy } from 'es-toolkit';
import { canonical, isObject, mergeJson, omit, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { clusterTag } from '../../core/contract/names.ts';
import { isReservedTag } from '../../core/karpenter/node-class.ts';
import { ROOT_DEVICE } from '../../inventory/checks/volumes.ts';
import { BOOT_ANNOTATIONS } from '../../inventory/guest/boot-annotations.ts';
import type { AwsResource, FixedPool } from './fixed-pool.ts';
import type { Remarks } from './remarks.ts';
import type { FixedCluster } from './sources.ts';

/** HyperShift's disk for a NodePool without `rootVolume`. */
const IMPLICIT_DISK_GIB = 16;

const TERM_KEYS = new Map([
  ['subnet-id', 'id'],
  ['group-id', 'id'],
  ['group-name', 'name'],
]);

/** A term with an id or a name can have nothing else. */
const findTermKey = ([first, ...others]: readonly { name: string }[]): string | undefined =>
  first && !others.length ? TERM_KEYS.get(first.name) : undefined;

/** EC2 wants all filters, and any value of each. Karpenter wants any term, and all tags of each. */
function toTerms({ id, filters = [] }: AwsResource, what: string, remarks: Remarks): JsonObject[] {
  if (id) return [{ id }];
  const own = findTermKey(filters);
  if (own) return filters.flatMap(({ values }) => values.map((value) => ({ [own]: value })));
  let tagSets: JsonObject[] = [{}];
  for (const { name, values } of filters) {
    const key = /^tag:(.+)/.exec(name)?.[1];
    if (key) tagSets = tagSets.flatMap((tags) => values.map((value) => ({ ...tags, [key]: value })));
    else if (name === 'tag-key')
      tagSets = tagSets.flatMap((tags) => values.map((value) => ({ ...tags, [value]: '*' })));
    else
      remarks.gap(
        true,
        `Karpenter cannot select a ${what} by the filter ${name}, so it is left out and another ${what} may be used. Write the id.`,
      );
  }
  return tagSets.flatMap((tags) => (Object.keys(tags).length ? { tags } : []));
}

function toDisk({ spec }: FixedPool, { cluster }: FixedCluster, remarks: Remarks): JsonObject {
  const { size = IMPLICIT_DISK_GIB, type, iops, encrypted, encryptionKey } = spec.platform.aws.rootVolume ?? {};
  const isRequired = cluster.settings.policy.requireEncryption;
  remarks.note(
    !encrypted && !encryptionKey && (isRequired || encrypted === undefined),
    'The root volume will be encrypted, which it was not asked to be.',
  );
  const ebs = {
    volumeSize: `${size}Gi`,
    volumeType: type || 'gp3',
    iops: iops || undefined,
    encrypted: isRequired || encrypted !== false,
    kmsKeyID: encryptionKey || undefined,
  };
  return { deviceName: ROOT_DEVICE, ebs };
}

/** HyperShift lets pods outside the host's network reach the metadata service, and Karpenter does not. */
function toMetadataOptions({ requiresIMDSv2 }: FixedPool, { cluster }: FixedCluster, remarks: Remarks): JsonObject {
  const isRequired = cluster.settings.policy.requireIMDSv2;
  remarks.note(
    isRequired && !requiresIMDSv2,
    'The nodes will require IMDSv2, as policy.requireIMDSv2 says. Pods that use IMDSv1 get no answer.',
  );
  return { httpPutResponseHopLimit: 2, httpTokens: isRequired || requiresIMDSv2 ? 'required' : 'optional' };
}

/** HyperShift allows one KubeletConfig, and ours has the registration taint, so the fields of a pool's own move into that. */
function toBootAnnotations(
  { spec }: FixedPool,
  { cluster: { platform, settings }, configs }: FixedCluster,
  remarks: Remarks,
): JsonObject {
  const isKubelet = (manifest: unknown): boolean => valueAt(manifest, ['kind']) === 'KubeletConfig';
  const names = spec.config.map(({ name }) => name);
  for (const name of names) {
    const manifests = configs.get(name);
    remarks.gap(
      !manifests,
      `The ConfigMap ${name} could not be read. If it holds a KubeletConfig, no node boots with it. Put it into the fleet directory, and run this again.`,
    );
    remarks.gap(
      manifests?.some(isKubelet) && !manifests.every(isKubelet),
      `Of the ConfigMap ${name} only the KubeletConfig is carried over. Move the rest to a ConfigMap of its own.`,
    );
  }
  const kubelets = names
    .flatMap((name) => configs.get(name) ?? [])
    .filter(isKubelet)
    .map((each) => valueAt(each, ['spec', 'kubeletConfig']));
  const usual = settings.nodes.release ?? (platform.type === 'hosted' && platform.nodeRelease);
  return {
    [BOOT_ANNOTATIONS.release]: spec.release.image === usual ? undefined : spec.release.image,
    [BOOT_ANNOTATIONS.kubelet]: kubelets.length
      ? JSON.stringify(kubelets.filter(isObject).reduce(mergeJson, {}))
      : undefined,
    [BOOT_ANNOTATIONS.config]: names.filter((name) => !configs.get(name)?.some(isKubelet)).join() || undefined,
    [BOOT_ANNOTATIONS.tuningConfig]: spec.tuningConfig.map(({ name }) => name).join() || undefined,
  };
}

function toTags({ spec }: FixedPool, { cluster }: FixedCluster, remarks: Remarks): JsonObject | undefined {
  const own = Object.fromEntries(spec.platform.aws.resourceTags.map(({ key, value }) => [key, value]));
  const isLost = (key: string): boolean => isReservedTag(key) && key !== clusterTag(cluster.infraID);
  for (const key of Object.keys(own))
    remarks.gap(isLost(key), `Karpenter reserves the tag ${key}, so the instances will not have it.`);
  const tags = omit(
    own,
    (key) => isReservedTag(key) || (key in cluster.resourceTags && !cluster.overridableTags?.includes(key)),
  );
  if (cluster.settings.nodes.edition === 1) return { ...(cluster.nodeClasses[0]?.spec?.tags as JsonObject), ...tags };
  return Object.keys(tags).length ? tags : undefined;
}

function toPublicAddress({ cluster, hasPublicAddresses }: FixedCluster, remarks: Remarks): true | undefined {
  const { allowPublicIP } = cluster.settings.policy;
  remarks.gap(
    hasPublicAddresses && !allowPublicIP,
    'The nodes will have no public address, and so need a NAT gateway. Or set policy.allowPublicIP: true, and run this again.',
  );
  return (hasPublicAddresses && allowPublicIP) || undefined;
}

export interface ClassParts {
  readonly annotations: JsonObject;
  readonly spec: JsonObject;
}

/** From edition 2 on a class inherits from `default`, so it says only what differs. */
export function toClass(
  pools: readonly [FixedPool, ...FixedPool[]],
  fixed: FixedCluster,
  remarks: Remarks,
): ClassParts {
  const [first] = pools;
  const { cluster } = fixed;
  const {
    instanceProfile,
    securityGroups,
    placement: { capacityReservation },
  } = first.spec.platform.aws;
  const usual = cluster.nodeClasses[0]?.spec ?? {};
  const subnets = uniqBy(
    pools.flatMap(({ spec }) => toTerms(spec.platform.aws.subnet ?? {}, 'subnet', remarks)),
    (term) => JSON.stringify(term),
  );
  const spec = {
    instanceProfile: instanceProfile || `${cluster.infraID}-worker-profile`,
    subnetSelectorTerms: subnets.length ? subnets : usual.subnetSelectorTerms,
    securityGroupSelectorTerms: [
      usual.securityGroupSelectorTerms ?? [],
      securityGroups.flatMap((each) => toTerms(each, 'security group', remarks)),
    ].flat(),
    blockDeviceMappings: [toDisk(first, fixed, remarks)],
    metadataOptions: toMetadataOptions(first, fixed, remarks),
    associatePublicIPAddress: toPublicAddress(fixed, remarks),
    tags: toTags(first, fixed, remarks),
    capacityReservationSelectorTerms: capacityReservation?.id ? [{ id: capacityReservation.id }] : undefined,
  };
  const inherits = cluster.settings.nodes.edition > 1;
  return canonical({
    annotations: toBootAnnotations(first, fixed, remarks),
    spec: omit<unknown>(spec, (key) => inherits && sameJson(valueAt(spec, [key]), usual[key])),
  });
}
