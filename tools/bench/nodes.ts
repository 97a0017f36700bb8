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

const WORKLOADS = 500;

async function addWorkload(guest, name, spec) {
  const labels = { app: name, 'pod-template-hash': '7d4b9c6f58' };
  const { apiVersion, kind, metadata } = await guest.apply({
    ...ref('ReplicaSet', `default/${name}`, 'apps/v1'),
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  const ownerReferences = [{ apiVersion, kind, name, uid: metadata.uid, controller: true }];
  return { generateName: `${name}-`, namespace: 'default', labels, ownerReferences };
}

/** Gives each node this many pods, of 500 workloads. One pod in 49 never gets Ready. */
export async function addPods(guest, each) {
  const env = Array.from({ length: 20 }, (_, i) => ({ name: `SETTING_${i}`, value: 'x'.repeat(40) }));
  const spec = { containers: [{ name: 'app', image: 'registry.example.com/app:1', env }] };
  await guest.apply(ref('ServiceAccount', 'default/default'));
  const workloads = [];
  for (let i = 0; i < WORKLOADS; i++) workloads.push(await addWorkload(guest, `web-${i}`, spec));
  const nodeNames = (await guest.list(ref('Node'))).flatMap((node) => Array(each).fill(node.metadata.name));
  await inParallel([...nodeNames.entries()], 16, async ([i, nodeName]) => {
    const pod = await guest.create({ ...ref('Pod'), metadata: workloads[i % WORKLOADS], spec: { ...spec, nodeName } });
    if (i % 49) await guest.setStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
  });
}
