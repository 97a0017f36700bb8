// Removes AutoNode's hold on a guest, and makes the objects that the fleet has too the agent's own.
import { isObject, mergeJson, omit } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { AUTO_NODE_BINDING, AUTO_NODE_POLICY, isAutoNodeOwner } from '../../core/contract/auto-node.ts';
import { ANNOTATIONS, LABELS, PRODUCT } from '../../core/contract/names.ts';
import { unlessMissing, type KubeClient } from '../../clients/kube/client.ts';
import {
  CRDS,
  NODE_CLASSES,
  NODE_POOLS,
  POLICIES,
  POLICY_BINDINGS,
  type Metadata,
  type Resource,
} from '../../clients/kube/resources.ts';
import { BOOT_MANAGER, isTenantsPool, formatTitle, tracked } from '../../clients/guest/ownership.ts';
import { supersedeOpenshiftClasses } from './superseded.ts';

/** Not the bundle's field manager, which would make every object that it touches look like one of the fleet's. */
const OPTIONS = { manager: BOOT_MANAGER };

/**
 * Gives the spec's fields to the bundle's field manager. Otherwise a field that is later taken out of Git would stay,
 * since its earlier manager would still hold it.
 */
function withSpecOurs({ managedFields = [] }: Metadata, apiVersion: string): object[] {
  const spec = managedFields
    .map(({ fieldsV1 }) => fieldsV1?.['f:spec'])
    .filter(isObject)
    .reduce(mergeJson, {});
  const others = managedFields.map((entry) => ({
    ...entry,
    fieldsV1: omit(entry.fieldsV1 ?? {}, (key) => key === 'f:spec'),
  }));
  const ours = {
    manager: PRODUCT,
    operation: 'Apply',
    apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:spec': spec },
  };
  return [...others.filter(({ manager, fieldsV1 }) => manager !== PRODUCT && Object.keys(fieldsV1).length), ours];
}

const asOurs = ({ kind, apiVersion }: Resource, metadata: Metadata): object => ({
  annotations: { [ANNOTATIONS.created]: formatTitle(kind, metadata) },
  managedFields: withSpecOurs(metadata, apiVersion),
});

const namesOfKind = (manifests: readonly Manifest[], { kind }: Resource): string[] =>
  manifests.filter((each) => each.kind === kind).map(({ metadata }) => metadata.name);

/** The label lets the bundle change them. Like every CRD, they are never deleted. */
async function takeCrds(client: KubeClient, manifests: readonly Manifest[]): Promise<void> {
  for (const name of namesOfKind(manifests, CRDS)) {
    const crd = await client.get(CRDS, name);
    if (crd && crd.metadata.labels?.[LABELS.managedBy] !== PRODUCT)
      await client.merge(CRDS, crd.metadata, { metadata: { labels: { [LABELS.managedBy]: PRODUCT } } }, OPTIONS);
  }
}

/** A class that the fleet lacks stays the tenant's. */
async function takeClasses(client: KubeClient, manifests: readonly Manifest[]): Promise<void> {
  for (const { metadata } of (await unlessMissing(client.list(NODE_CLASSES))) ?? []) {
    if (!metadata.ownerReferences?.some(isAutoNodeOwner)) continue;
    const ownerReferences = metadata.ownerReferences.filter((owner) => !isAutoNodeOwner(owner));
    const ours = namesOfKind(manifests, NODE_CLASSES).includes(metadata.name) ? asOurs(NODE_CLASSES, metadata) : {};
    await client.merge(NODE_CLASSES, metadata, { metadata: { ownerReferences, ...ours } }, OPTIONS);
  }
}

async function takePools(client: KubeClient, manifests: readonly Manifest[]): Promise<void> {
  const named = manifests.filter(({ metadata }) => metadata.annotations?.[ANNOTATIONS.adopt] === 'true');
  for (const name of namesOfKind(named, NODE_POOLS)) {
    const pool = await client.get(NODE_POOLS, name);
    if (pool && isTenantsPool(tracked(pool)))
      await client.merge(NODE_POOLS, pool.metadata, { metadata: asOurs(NODE_POOLS, pool.metadata) }, OPTIONS);
  }
}

/** Every step reads the server, and does nothing if it has been done. */
export async function takeOver(client: KubeClient, manifests: readonly Manifest[], now: number): Promise<void> {
  // The owner references go before the owners' finalizers. Those may be all that holds up a deletion, after which
  // garbage collection would take the class.
  await takeClasses(client, manifests);
  await supersedeOpenshiftClasses(client, now);
  await takeCrds(client, manifests);
  await takePools(client, manifests);
  for (const [resource, name] of [
    [POLICY_BINDINGS, AUTO_NODE_BINDING],
    [POLICIES, AUTO_NODE_POLICY],
  ] as const) {
    const live = await client.get(resource, name);
    if (live) await client.delete(resource, live.metadata);
  }
}
