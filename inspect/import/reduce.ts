// A live HostedCluster, cut down to the fields that a fleet reads.
import { canonical, omit, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { versionInTag } from '../../core/contract/release.ts';
import { isReadAnnotation, readSecurityGroup, readSpec } from '../../inventory/hosted.ts';
import { recordedVersions, releaseBeforeUpgrade } from '../../inventory/release-history.ts';
import { HOSTED_CLUSTERS } from '../../clients/kube/resources.ts';
import { mergeLabels } from './labels.ts';
import type { LiveCluster } from './live-clusters.ts';

/** The versions are kept only where they say more than the spec: during an upgrade, and for a release without a version tag. */
function reducedVersions(live: JsonObject): JsonObject | undefined {
  const completed = releaseBeforeUpgrade(live);
  const desired = valueAt(live, ['spec', 'release', 'image']);
  const controlPlane = (valueAt(live, ['spec', 'controlPlaneRelease', 'image']) ?? desired) as string;
  const version = versionInTag(controlPlane) ? undefined : recordedVersions(live).get(controlPlane);
  const history: JsonObject[] = [];
  if (version) history.push({ image: controlPlane, version });
  if (completed) history.push({ state: 'Completed', image: completed, version: recordedVersions(live).get(completed) });
  return history.length ? { history } : undefined;
}

/** What a fleet directory has of the cluster already. */
export interface Held {
  readonly value?: JsonObject;
  /** The labels that the live cluster had at the last import. */
  readonly recordedLabels: StringMap;
}

const mapAt = (value: unknown, key: string): StringMap => (valueAt(value, ['metadata', key]) ?? {}) as StringMap;
const unlessEmpty = (map: JsonObject): JsonObject | undefined => (Object.keys(canonical(map)).length ? map : undefined);

/** Annotations in the stored file are kept, since the user may have added them, except for HyperShift's own, which follow the live object. */
export function reduced(
  { object, labels, instanceProfile }: LiveCluster,
  held: Held,
  managementCluster?: string,
): JsonObject {
  const { name, namespace, annotations = {} } = object.metadata;
  const own = omit(
    mapAt(held.value, 'annotations'),
    (key) => isReadAnnotation(key) && key.includes('hypershift.openshift.io/'),
  );
  const merged = {
    [ANNOTATIONS.instanceProfile]: instanceProfile,
    ...omit(annotations, (key) => !isReadAnnotation(key)),
    ...own,
    ...(managementCluster && { [ANNOTATIONS.managementCluster]: managementCluster }),
  };
  const securityGroup = readSecurityGroup(object);
  return canonical({
    apiVersion: HOSTED_CLUSTERS.apiVersion,
    kind: HOSTED_CLUSTERS.kind,
    metadata: {
      name,
      namespace,
      labels: unlessEmpty(mergeLabels(labels, mapAt(held.value, 'labels'), held.recordedLabels)),
      annotations: unlessEmpty(merged),
    },
    spec: { ...readSpec(object), autoNode: valueAt(object, ['spec', 'autoNode']) },
    status: unlessEmpty({
      version: reducedVersions(object),
      platform: securityGroup && { aws: { defaultWorkerSecurityGroupID: securityGroup } },
    }),
  });
}
