// How quickly the agent acts, and whether its memory grows as it does.
import { ref } from '../../test/rig/api.ts';
import { startServers } from '../../test/rig/servers.ts';
import { ec2 } from '../../test/support/aws.ts';
import { nodeClass } from '../../test/support/fleet.ts';
import { ignition, running } from '../../test/support/hosted.ts';
import { allowRequests, claimInstance, clientRequest, prepare } from '../../test/support/kubelet.ts';
import { mebibytes, quantile, row, timed } from './measure.ts';

const SAMPLES = 500;
if (!process.env.RIG_CLUSTERS) await startServers();

const resident = (agent) => agent.metric('process_resident_memory_bytes');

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
const cluster = await running({ agent: { node: 'node24', args: AS_DEPLOYED } });
const { guest, agent: first } = cluster;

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
const agent = await cluster.startAgent({ node: 'node24', args: ['--check-interval', '0.02'] });
for (let i = 0; i < 2 * SAMPLES; i++) {
  patches.push(await timed(() => guest.patch(spare, { spec: { userData: ignition('spare') } })));
  await rotateOnce();
  if (i % 20 === 0) memory.push(await resident(agent));
}
nextClass.stop();
const write = quantile(patches, 0.99);
latency('Secret changed to class patched', rotations, (ms) => `one write: ${ms(patches)}`, write, 5 * write);
const [early, late] = [memory.slice(20, 25), memory.slice(45)].map((each) => quantile(each, 0.5));
row(
  'Agent memory after 1,000 rotations',
  mebibytes(late),
  `after 500: ${mebibytes(early)}`,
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
