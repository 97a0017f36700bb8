// Where a user's class loses something that the cluster's nodes should have.
import { omit, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { kubeletDisagreements, OPENSHIFT_KUBELET } from '../../core/karpenter/kubelet.ts';
import { isReservedTag } from '../../core/karpenter/node-class.ts';
import type { ClusterFacts } from '../cluster.ts';
import { bindingTags } from '../guest/class-specs.ts';
import { itemsAt, warningAt, type Fault } from './fault.ts';
import { ROOT_DEVICE } from './volumes.ts';

const orRaiseEdition = (inherits: boolean): string =>
  inherits ? '' : ', or set nodes.edition: 3, which replaces the nodes';

export interface ClassInCluster {
  /** The spec as the user wrote it, and as it is rendered. */
  readonly own: JsonObject;
  readonly rendered: JsonObject;
  /** The kubelet configuration that its nodes boot with. */
  readonly kubelet?: JsonObject;
  readonly hasMachineConfigs: boolean;
  readonly isDefault: boolean;
  readonly inherits: boolean;
}

function rootVolumeFaults({ rendered, inherits }: ClassInCluster): Fault[] {
  const devices = itemsAt(rendered, ['blockDeviceMappings']);
  const root = devices.find(({ item }) => valueAt(item, ['deviceName']) === ROOT_DEVICE);
  if (valueAt(root?.item, ['ebs', 'encrypted']) !== undefined) return [];
  if (root)
    return [
      warningAt(
        'lost-default',
        root.path,
        'This entry takes the place of the default one, so the root volume is no longer encrypted. Set ebs.encrypted, or nodes.edition: 3. Either replaces the nodes.',
      ),
    ];
  return [
    warningAt(
      'lost-default',
      ['blockDeviceMappings'],
      `No entry of blockDeviceMappings is for ${ROOT_DEVICE}, so the root volume has the AMI's own small size, unencrypted. Add one${orRaiseEdition(inherits)}.`,
    ),
  ];
}

function clusterTagFaults({ own, rendered, inherits }: ClassInCluster, cluster: ClusterFacts): Fault[] {
  const differing = (spec: JsonObject, tags: StringMap): string[] =>
    Object.keys(tags).filter((key) => valueAt(spec, ['tags', key]) !== tags[key]);
  const binding = bindingTags(cluster);
  const missing = Object.keys(omit(cluster.resourceTags, isReservedTag)).filter(
    (key) => valueAt(rendered, ['tags', key]) === undefined,
  );
  if (missing.length || differing(rendered, binding).length)
    return [
      warningAt(
        'lost-default',
        ['tags'],
        `Its instances lack tags from the cluster's resourceTags. Add them${orRaiseEdition(inherits)}.`,
      ),
    ];
  const overruled = differing(own, binding).filter((key) => valueAt(own, ['tags', key]) !== undefined);
  return overruled.map((key) =>
    warningAt(
      'lost-default',
      ['tags', key],
      "The cluster's resourceTags have another value, which wins. Remove this tag, or give that one overridePolicy: Allow.",
    ),
  );
}

function kubeletFaults(
  { rendered, kubelet, isDefault, inherits }: ClassInCluster,
  { platform }: ClusterFacts,
): Fault[] {
  const untrue = kubeletDisagreements(rendered.kubelet, kubelet);
  if (untrue.length) {
    const remedy =
      platform.type === 'hosted'
        ? `Move it to nodes.kubelet${orRaiseEdition(inherits)}.`
        : "Make sure that the worker pool's KubeletConfig says the same.";
    return [
      warningAt(
        'kubelet-mismatch',
        ['kubelet'],
        `${listSome(untrue)} changes only what Karpenter believes, and not the nodes' kubelet. ${remedy}`,
      ),
    ];
  }
  // What a default class leaves out is the edition's choice, and not the user's.
  if (isDefault || valueAt(rendered, ['kubelet', 'maxPods']) !== undefined) return [];
  return [
    warningAt(
      'kubelet-mismatch',
      ['kubelet'],
      `Without kubelet.maxPods Karpenter assumes the pod limits of EKS, and buys too many nodes. Set it to what the nodes have (${OPENSHIFT_KUBELET.maxPods} by default)${orRaiseEdition(inherits)}.`,
    ),
  ];
}

function securityGroupFaults(
  { own, isDefault, inherits }: ClassInCluster,
  { infraID, platform }: ClusterFacts,
): Fault[] {
  const terms = own.securityGroupSelectorTerms;
  // The name and the tags of the cluster's own group all hold the infraID.
  const signs = [infraID, (platform.type === 'hosted' && platform.securityGroup) || infraID];
  if (!terms || !(isDefault || inherits) || signs.some((sign) => JSON.stringify(terms).includes(sign))) return [];
  const term = platform.type === 'hosted' ? '{name: "${CLUSTER_NAME}-default-sg"}' : "for the workers' groups";
  return [
    warningAt(
      'lost-default',
      ['securityGroupSelectorTerms'],
      `This list replaces the default one, so nodes may lose the cluster's own security group. Add a term ${term}.`,
    ),
  ];
}

export const lostDefaults = (nodeClass: ClassInCluster, cluster: ClusterFacts): Fault[] => [
  ...rootVolumeFaults(nodeClass),
  ...clusterTagFaults(nodeClass, cluster),
  ...kubeletFaults(nodeClass, cluster),
  ...securityGroupFaults(nodeClass, cluster),
];
