// A token rotation with 2,000 claims, beside the double of Karpenter.
import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { ref } from '../../test/rig/api.ts';
import { until } from '../../test/rig/process.ts';
import { startServers } from '../../test/rig/servers.ts';
import { running } from '../../test/support/hosted.ts';
import { Karpenter } from '../../test/support/karpenter.ts';
import { allowRequests, claimInstance, clientRequest, issued, submit } from '../../test/support/kubelet.ts';
import { interleaved, median, quantile, row, seconds, timed, within } from './measure.ts';
import { addNodes, NODES } from './nodes.ts';

if (!process.env.RIG_CLUSTERS) await startServers();
const cluster = await running();
const { guest } = cluster;
await cluster.agent.stop();
const karpenter = await Karpenter.start(cluster);
await karpenter.stop();
const annotations = await addNodes(guest);
await karpenter.resume();
await allowRequests(guest);
const node = await claimInstance(cluster);
await guest.patch(node.claim, { metadata: { annotations } });
const approval = () => timed(async () => issued(guest, await submit(guest, clientRequest(node))));
const approvals = { quiet: [], rotating: [] };

/** A rotation writes each claim twice. */
async function bareWrites() {
  for (const value of ['1', null])
    await inParallel(NODES, 8, (name) =>
      guest.patch(ref('NodeClaim', name), { metadata: { annotations: { 'example.com/mark': value } } }),
    );
}

async function rotation() {
  const agent = await cluster.startAgent({ node: 'node24', args: ['--check-interval', '1'] });
  await until('the agent', () => agent.metric('ready'));
  approvals.quiet.push(await median(5, approval));
  const ms = await timed(async () => {
    await cluster.rotate();
    const patches = () => agent.metric('claim_patches_total');
    await until('the rotation to be under way', async () => (await patches()) > 100);
    approvals.rotating.push(await median(5, approval));
    await until('the rotation to end', async () => (await patches()) >= 2 * (NODES.length + 1), 300);
  });
  await agent.stop();
  return ms;
}

const times = await interleaved(3, { bare: () => timed(bareWrites), rotation });
assert.equal([...karpenter.everDrifted], []);
within('A rotation of 2,000 claims', times.rotation, 'the bare writes', times.bare, 2);
const [quiet, rotating] = Object.values(approvals).map((each) => quantile(each, 0.5));
row(
  'A certificate during that rotation',
  seconds(rotating),
  `before it: ${seconds(quiet)}`,
  '',
  'under 1 s more',
  rotating < quiet + 1000,
);
