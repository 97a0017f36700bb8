// The agent on the image's Node, idle and with 2,000 nodes.
import { readFileSync } from 'node:fs';
import { inParallel } from '../../core/base/parallel.ts';
import { isWrite, ref } from '../../test/rig/api.ts';
import { start, until } from '../../test/rig/process.ts';
import { startServers } from '../../test/rig/servers.ts';
import { defer } from '../../test/support/cleanup.ts';
import { condition } from '../../test/support/controller.ts';
import { nodePool } from '../../test/support/fleet.ts';
import { running } from '../../test/support/hosted.ts';
import { classWebhook } from '../../test/support/tenant.ts';
import { mebibytes, quantile, row, seconds, timed } from './measure.ts';
import { addNodes, addPods, NODES } from './nodes.ts';

const MIB = 2 ** 20;
// The tests shorten this interval. Here it is the agent's default.
const AS_DEPLOYED = { node: 'node24', args: ['--check-interval', '15'] };
if (!process.env.RIG_CLUSTERS) await startServers();

function memoryOf({ pid }) {
  const text = readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8');
  const [resident, proportional] = ['Rss', 'Pss'].map(
    (key) => new RegExp(`^${key}: +(\\d+)`, 'm').exec(text)[1] * 1024,
  );
  return { resident, proportional };
}

const bare = start('node24', ['-e', 'setInterval(() => {}, 1000)']);
defer(() => bare.stop());

function memoryRow(work, agents, allowedMiB) {
  const middle = (key) =>
    quantile(
      agents.map((each) => memoryOf(each)[key]),
      0.5,
    );
  const base = memoryOf(bare).resident;
  const extra = middle('resident') - base;
  const ours = `${mebibytes(middle('resident'))}, proportional ${mebibytes(middle('proportional'))}`;
  row(
    work,
    ours,
    `bare Node: ${mebibytes(base)}`,
    `+${mebibytes(extra)}`,
    `+${allowedMiB} MiB`,
    extra <= allowedMiB * MIB,
  );
  return Math.round(extra / MIB);
}

async function lasts(ms) {
  const end = Date.now() + ms;
  await until('the time to pass', () => Date.now() > end, ms);
}

const cluster = await running();
const { guest, management } = cluster;
await cluster.agent.stop();

async function threeAgents(vcpus) {
  const [agents, times] = [[], []];
  const isUp = async (agent) => (await agent.metric('ready')) === 1 && (await agent.metric('vcpus')) === vcpus;
  const startOne = async () => {
    const agent = await cluster.startAgent(AS_DEPLOYED);
    await until('the agent', () => isUp(agent));
    agents.push(agent);
  };
  for (let i = 0; i < 3; i++) times.push(await timed(startOne));
  return { agents, startMs: quantile(times, 0.5), stop: () => Promise.all(agents.map((each) => each.stop())) };
}

const idle = await threeAgents(0);
await lasts(2000);
const logs = [management.audit(), guest.audit()];
await lasts(60_000);
const writes = logs.flatMap((log) => log().filter(isWrite)).length;
row('Idle agent, writes in 60 s', writes, '', '', 'none', !writes);
const idleMiB = memoryRow('Idle agent', idle.agents, 30);
row('Agent, from start to Ready', seconds(idle.startMs), '', '', 'under 10 s, one probe', idle.startMs < 10_000);
await idle.stop();

// What a tenant can write is not to cost the agent more than 10 MiB.
const ballast = { metadata: { annotations: { ballast: 'x'.repeat(200_000) } } };
for (let i = 0; i < 200; i++) await guest.create(nodePool(`tenant-${i}`, ballast));
const besieged = await threeAgents(0);
await classWebhook(guest, 'x'.repeat(500_000));
await cluster.rotate();
await lasts(60_000);
memoryRow('Agent with 200 pools of 200 KB, and refusals of 500 KB', besieged.agents, idleMiB + 10);
await besieged.stop();
await guest.remove(ref('ValidatingWebhookConfiguration', 'tenant'));
await guest.purge('NodePool');

await addNodes(guest);
const large = await threeAgents(2 * NODES.length);
await lasts(20_000);
memoryRow('Agent with 2,000 nodes', large.agents, 45);
await large.stop();

// Each pod is the size of an ordinary one. The agent is to read only a few nodes' at a time.
await addPods(guest, 25);
const guarding = await threeAgents(2 * NODES.length);
await Promise.all(guarding.agents.slice(1).map((each) => each.stop()));
await cluster.release();
await until(
  'every node to be held',
  async () => (await cluster.follows('default', 300)) && (await cluster.status()).replacement,
  300,
);
await inParallel(await guest.list(ref('NodeClaim')), 16, (claim) =>
  guest.setStatus(claim, { conditions: [condition('Launched'), condition('Drifted')] }),
);
// Until every node has been read once, each pass reads as many as one may.
let [longestMs, passes, lastAt] = [0, 0, Date.now()];
await until(
  'the first node to be let go',
  async () => {
    const seen = await guarding.agents[0].metric('reconciles_total{reconciler="replacement",result="success"}');
    if (seen !== passes) [longestMs, passes, lastAt] = [Math.max(longestMs, Date.now() - lastAt), seen, Date.now()];
    return (await cluster.status()).replacement.wave.length;
  },
  300,
);
row(
  'Guard with 2,000 nodes and 50,000 pods, longest time from one pass to the next',
  seconds(longestMs),
  '',
  '',
  'under 10 s: 5 s of rest, and a pass',
  longestMs < 10_000,
);
const samples = [];
for (let i = 0; i < 120; i++) samples.push(await lasts(1000).then(() => memoryOf(guarding.agents[0]).resident));
// The kernel's own record also has the peaks between two samples, and those from the agent's start.
const most = /^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${guarding.agents[0].pid}/status`, 'utf8'))[1] * 1024;
row(
  'Agent that guards them, over two minutes',
  `${mebibytes(quantile(samples, 0.5))}, at most ${mebibytes(most)}`,
  '',
  '',
  'under 100 MiB',
  most < 100 * MIB,
);
await guarding.stop();
