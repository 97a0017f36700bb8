import { inParallel } from '../../core/base/parallel.ts';
import { ref } from '../../test/rig/api.ts';
import { merged } from '../../test/support/fleet.ts';
import { HASH, newClaim, VERSION } from '../../test/support/karpenter.ts';

export const NODES = Array.from({ length: 2000 }, (_, i) => `node-${i}`);

// As large as on a real cluster, where a Node lists its images and both carry some thirty labels.
const labels = {
  'karpenter.sh/nodepool': 'general',
  ...Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`example.com/label-${i}`, `value-${i}`])),
};
const images = Array.from({ length: 30 }, (_, i) => ({
  names: [`registry.example.com/image-${i}@sha256:${'a'.repeat(64)}`],
  sizeBytes: 1e8,
}));

/** Adds the Nodes, each with a claim that has the default class's hash. Gives the annotations of such a claim. */
export async function addNodes(guest) {
  const stamps = (await guest.get(ref('EC2NodeClass', 'default'))).metadata.annotations ?? {};
  const annotations = { [HASH]: stamps[HASH], [VERSION]: stamps[VERSION] };
  await inParallel(NODES, 8, async (name) => {
    await guest.create(merged(ref('Node', name), { metadata: { labels }, status: { images } }));
    await guest.setStatus(await guest.create(newClaim(name, { labels, annotations })), {
      nodeName: name,
      providerID: `aws:///us-east-1a/i-${name.slice(5).padStart(17, '0')}`,
      capacity: { cpu: '2' },
    });
  });
  return annotations;
}

/** Gives each node this many pods of a ReplicaSet. */
export async function addPods(guest, each) {
  const labels = { app: 'web' };
  const env = Array.from({ length: 20 }, (_, i) => ({ name: `SETTING_${i}`, value: 'x'.repeat(40) }));
  const spec = { containers: [{ name: 'app', image: 'registry.example.com/app:1', env }] };
  await guest.apply(ref('ServiceAccount', 'default/default'));
  const { apiVersion, kind, metadata } = await guest.apply({
    ...ref('ReplicaSet', 'default/web', 'apps/v1'),
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  const nodeNames = (await guest.list(ref('Node'))).flatMap((node) => Array(each).fill(node.metadata.name));
  await inParallel(nodeNames, 16, (nodeName) =>
    guest.create({
      ...ref('Pod'),
      metadata: { generateName: 'web-', namespace: 'default', labels, ownerReferences },
      spec: { ...spec, nodeName },
    }),
  );
}
