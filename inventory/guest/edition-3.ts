// What edition 3 adds. All of it is hashed, so a change here replaces the nodes of every user of that edition.
import { canonical, isObject, mergeJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { openShiftMinor, versionInTag } from '../../core/contract/release.ts';
import { OPENSHIFT_KUBELET } from '../../core/karpenter/kubelet.ts';
import { getCapabilities } from '../../core/karpenter/releases.ts';
import { poolRequirements } from '../../core/karpenter/requirements.ts';
import type { BootSettings } from '../cluster.ts';
import type { ClusterSoFar } from './class-specs.ts';

const WORKER_LABEL = 'node-role.kubernetes.io/worker';

/** From this minor on, a hosted node reserves more for the system the larger it is, unless `systemReserved` is given. */
const FIRST_AUTO_SIZING_MINOR = 23;

const applies = ({ settings }: ClusterSoFar): boolean => settings.nodes.edition >= 3;

/** Encrypts every volume that does not say otherwise. */
export function withEncryptedVolumes(nodeClass: Manifest, cluster: ClusterSoFar): Manifest {
  const devices = nodeClass.spec?.blockDeviceMappings;
  if (!applies(cluster) || !Array.isArray(devices)) return nodeClass;
  const blockDeviceMappings = devices.map((device: unknown) =>
    isObject(device) && isObject(device.ebs)
      ? { ...device, ebs: canonical({ encrypted: true, ...device.ebs }) }
      : device,
  );
  return { ...nodeClass, spec: { ...nodeClass.spec, blockDeviceMappings } };
}

/**
 * The kubelet gives every node this label, but Karpenter launches a node for a pod that selects it only if the pool has it
 * too. A pool that was adopted with its nodes goes without, since the label would replace them.
 */
export function withWorkerLabel(pool: Manifest, cluster: ClusterSoFar): Manifest {
  const isAllowed = getCapabilities(cluster.settings.karpenter.version).schema.openKubernetesLabels;
  const isAdopted = !!pool.metadata.annotations?.[ANNOTATIONS.adopt];
  if (!applies(cluster) || !isAllowed || isAdopted || !isObject(valueAt(pool, ['spec', 'template']))) return pool;
  if (poolRequirements(pool.spec).some(({ key }) => key === WORKER_LABEL)) return pool;
  const label = { template: { metadata: { labels: { [WORKER_LABEL]: '' } } } };
  return { ...pool, spec: canonical(mergeJson(label, pool.spec ?? {})) };
}

/** Holds the nodes' reservation at what Karpenter is told, in the releases that would size it by the node. */
export function withFixedReservation(boot: BootSettings, cluster: ClusterSoFar): BootSettings {
  const { platform } = cluster;
  if (!applies(cluster) || platform.type !== 'hosted') return boot;
  const version = boot.release ? versionInTag(boot.release) : platform.nodeVersion;
  // On an older release the same values change nothing, so they are also right for a release whose version is unknown.
  if (version && openShiftMinor(version) < FIRST_AUTO_SIZING_MINOR) return boot;
  const reserved: JsonObject = { systemReserved: OPENSHIFT_KUBELET.systemReserved };
  return { ...boot, kubelet: canonical(mergeJson(reserved, boot.kubelet ?? {})) as BootSettings['kubelet'] };
}
