import { inParallel } from '../base/parallel.ts';
import { isWrite, ref } from '../test/rig/api.ts';
import { output, until } from '../test/rig/process.ts';
import { startServers } from '../test/rig/servers.ts';
import { ec2 } from '../test/support/aws.ts';
import { merged, nodeClass } from '../test/support/fleet.ts';
import { ignition, running } from '../test/support/hosted.ts';
import { HASH, newClaim, VERSION } from '../test/support/karpenter.ts';
import { allowRequests, claimInstance, clientRequest, prepare } from '../test/support/kubelet.ts';
import { mebibytes, quantile, row, timed } from './measure.ts';

const MIB = 2 ** 20;
const NODES = ['node20', 'node24'];
const SAMPLES = 1000;
await startServers();

const resident = (agent) => agent.metric('process_resident_memory_bytes');

/** The image has Node 24, so memory is measured there too. */
async function memoryRow(work, node, bytes, limit) {
  const [version, bare] = (
    await output(node, ['-p', '`${parseInt(process.versions.node)} ${process.memoryUsage.rss()}`'])
  ).split(' ');
  row(
    `${work}, Node ${version}`,
    mebibytes(bytes),
    `bare Node: ${mebibytes(bare)}`,
    '',
    `at most ${limit} MiB`,
    bytes <= limit * MIB,
  );
}

async function lasts(ms) {
  const end = Date.now() + ms;
  await until('the time to pass', () => Date.now() > end, ms);
}

/** A function that gives a promise of the next event of a kind that passes a test. */
async function events(api, kind) {
  let waiter;
  const stop = await api.watch(ref(kind), (_, object) => waiter?.test(object) && waiter.resolve());
  return Object.assign((test) => new Promise((resolve) => (waiter = { test, resolve })), { stop });
}

function latency(work, ours, name, theirs, allowed) {
  const ms = (values) => `${quantile(values, 0.99).toFixed(1)} ms`;
  const p99 = quantile(ours, 0.99);
  row(
    `${work}, p99`,
    `${ms(ours)} (median ${quantile(ours, 0.5).toFixed(1)})`,
    name(ms),
    `${(p99 / theirs).toFixed(1)}x`,
    `at most ${allowed.toFixed(1)} ms`,
    p99 <= allowed,
  );
}

// The tests shorten this interval. Here it is the agent's default.
const AS_DEPLOYED = ['--check-interval', '15'];
const cluster = await running({ agent: { node: NODES[0], args: AS_DEPLOYED } });
const { guest, management, agent: first } = cluster;
const second = await cluster.startAgent({ node: NODES[1], args: AS_DEPLOYED });
await until('the second agent', () => second.metric('ready'));
await cluster.condition('BootDataValid', 'Verified');
await lasts(2000);
const logs = [management.audit(), guest.audit()];
await lasts(60_000);
const writes = logs.flatMap((log) => log().filter(isWrite)).length;
row('Idle agent, writes in 60 s', writes, '', '', 'none', !writes);
for (const [i, each] of [first, second].entries())
  await memoryRow('Agent memory, idle', NODES[i], await resident(each), 90);
await second.stop();

// The bare write is the same patch on a class that the agent leaves alone, because it is being deleted.
const spare = await guest.create(nodeClass('spare', { metadata: { finalizers: ['example.com/hold'] } }));
await guest.remove(spare);
const [nextClass, rotations, patches, memory] = [await events(guest, 'EC2NodeClass'), [], [], []];
function rotateOnce() {
  const followed = nextClass(({ spec }) => spec.userData === cluster.userData);
  return timed(() => Promise.all([cluster.rotate(), followed]));
}
// Each rotation comes just after the fetch that found the one before, and so waits as long as any can.
for (let i = 0; i < 3; i++) rotations.push(await rotateOnce());
await first.stop();
const agent = await cluster.startAgent({ node: NODES[0], args: ['--check-interval', '0.02'] });
for (let i = 0; i < 2 * SAMPLES; i++) {
  patches.push(await timed(() => guest.patch(spare, { spec: { userData: ignition('spare') } })));
  await rotateOnce();
  if (i % 20 === 0) memory.push(await resident(agent));
}
nextClass.stop();
const write = quantile(patches, 0.99);
latency('Secret changed to class patched', rotations, (ms) => `one write: ${ms(patches)}`, write, 5 * write);
const [early, late] = [memory.slice(40, 50), memory.slice(90)].map((each) => quantile(each, 0.5));
row(
  'Agent memory after 2,000 rotations',
  mebibytes(late),
  `after 1,000: ${mebibytes(early)}`,
  `${((late / early - 1) * 100).toFixed(1)}%`,
  'flat, within 5%',
  late / early < 1.05,
);

await allowRequests(guest);
const [nextCsr, approvals, calls] = [await events(guest, 'CertificateSigningRequest'), [], []];
const node = await claimInstance(cluster);
for (let i = 0; i < SAMPLES / 2; i++) {
  calls.push(await timed(() => ec2('DescribeInstances', { Filters: [{ Name: 'instance-id', Values: [node.id] }] })));
  const { requester, csr } = await prepare(guest, clientRequest(node));
  const approved = nextCsr(({ metadata, status }) => metadata.name === `csr-${i}` && status.conditions);
  approvals.push(
    await timed(() => Promise.all([requester.create({ ...csr, metadata: { name: `csr-${i}` } }), approved])),
  );
}
nextCsr.stop();
const call = quantile(calls, 0.99);
latency(
  'CSR created to approved',
  approvals,
  (ms) => `one write and EC2: ${ms(patches)} + ${ms(calls)}`,
  write + call,
  5 * write + call,
);

// As large as on a real cluster, where a Node lists its images and both carry some thirty labels.
const labels = {
  'karpenter.sh/nodepool': 'general',
  ...Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`example.com/label-${i}`, `value-${i}`])),
};
const images = Array.from({ length: 30 }, (_, i) => ({
  names: [`registry.example.com/image-${i}@sha256:${'a'.repeat(64)}`],
  sizeBytes: 1e8,
}));
await inParallel(
  Array.from({ length: 2000 }, (_, i) => `node-${i}`),
  8,
  async (name) => {
    await guest.create(merged(ref('Node', name), { metadata: { labels }, status: { images } }));
    const claim = await guest.create(newClaim(name, { labels, annotations: { [HASH]: '1', [VERSION]: 'v5' } }));
    await guest.setStatus(claim, {
      nodeName: name,
      providerID: `aws:///us-east-1a/i-${name.slice(5).padStart(17, '0')}`,
      capacity: { cpu: '2' },
    });
  },
);
const counted = (each) =>
  until(
    'the nodes to be counted',
    async () => (await each.metric('vcpus')) === 4000 && (await each.metric('ready')) === 1,
  );
await counted(agent);
const grown = await resident(agent);
await agent.stop();
for (const node of NODES) {
  const fresh = await cluster.startAgent({ node, args: AS_DEPLOYED });
  await counted(fresh);
  await fresh.passes('guest');
  await memoryRow(
    'Agent memory, 2,000 Nodes and NodeClaims',
    node,
    Math.max(await resident(fresh), node === NODES[0] ? grown : 0),
    130,
  );
  await fresh.stop();
}
