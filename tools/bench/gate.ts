// The gate of a rollout, against a real API server that holds a status for every cluster.
import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { CONDITION_TYPES } from '../../core/contract/status.ts';
import { KubeClient } from '../../clients/kube/client.ts';
import { fromFiles } from '../../clients/kube/kubeconfig.ts';
import { fleetStatus } from '../../delivery/observe/rows.ts';
import { listSources } from '../../delivery/observe/sources.ts';
import { ref } from '../../test/rig/api.ts';
import { start, until } from '../../test/rig/process.ts';
import { anotherServer, startServers } from '../../test/rig/servers.ts';
import { cleanUp } from '../../test/support/cleanup.ts';
import { kustomized } from '../../test/support/cluster.ts';
import { condition } from '../../test/support/controller.ts';
import { BIN, fleet, fleetDir, manyClusters, nodePool } from '../../test/support/fleet.ts';
import { git, Repo } from '../../test/support/git.ts';
import { VERSION } from '../../core/contract/names.ts';
import { renderDir } from '../../test/support/render.ts';
import { readerKubeconfig } from '../../test/support/ringed-fleet.ts';
import { measureReport } from './report.ts';
import { command, mebibytes, median, NODE, row, seconds, timed } from './measure.ts';

if (!process.env.RIG_CLUSTERS) await startServers();

/** A management cluster on which all clusters are Ready at the revision that the fleet directory renders. */
async function readyFleet(dir) {
  const management = await anotherServer('management');
  const tree = renderDir(dir);
  const conditions = ['Ready', ...CONDITION_TYPES].map((type) =>
    condition(type, { message: 'All is as it should be here.' }),
  );
  await inParallel(
    Object.keys(tree).filter((path) => path.endsWith('/kustomization.yaml')),
    8,
    async (path) => {
      const own = Object.fromEntries(
        JSON.parse(tree[path.replace('kustomization.yaml', 'hcp-karpenter.json')]).files.map((file) => [
          file,
          tree[file],
        ]),
      );
      const objects = kustomized(own, path.replace('/kustomization.yaml', '')).filter(
        ({ kind, metadata }) =>
          metadata.name === 'hcp-karpenter-operator' && ['ConfigMap', 'Deployment', 'RoleBinding'].includes(kind),
      );
      const { namespace, annotations } = objects[0].metadata;
      const status = {
        format: 1,
        agentVersion: VERSION,
        revision: annotations['hcp-karpenter.dev/revision'],
        conditions,
        nodes: 3,
        nodeClaims: 3,
        vcpus: 6,
      };
      await management.create(ref('Namespace', namespace));
      for (const object of objects) await management.create(object);
      await management.setStatus(
        objects.find(({ kind }) => kind === 'Deployment'),
        { replicas: 1, readyReplicas: 1, availableReplicas: 1 },
      );
      await management.create({
        ...ref('ConfigMap', `${namespace}/hcp-karpenter-status`),
        data: { 'status.json': JSON.stringify(status) },
      });
    },
  );
  return { management, dir, kubeconfig: await readerKubeconfig(management, tree) };
}

/** Plays the engine and the agents: each cluster that the ledger has as verifying becomes Ready at that revision. */
async function applyBatches(management, repo, isOver) {
  const applied = new Set();
  await until(
    'the rollout to end',
    async () => {
      const { clusters } = JSON.parse(
        await git(repo.url, 'show', 'rendered:hcp-karpenter-rollout.json').catch(() => '{"clusters":{}}'),
      );
      const due = Object.entries(clusters).filter(
        ([key, { progress }]) => progress.phase === 'verifying' && !applied.has(key),
      );
      await inParallel(due, 10, async ([key, { stops }]) => {
        const { revision } = stops.at(-1);
        const namespace = key.split('/').slice(1).join('-');
        const status = await management.get(ref('ConfigMap', `${namespace}/hcp-karpenter-status`));
        await management.patch(ref('ConfigMap', `${namespace}/hcp-karpenter-operator`), {
          metadata: { annotations: { 'hcp-karpenter.dev/revision': revision } },
        });
        await management.patch(status, {
          data: { 'status.json': JSON.stringify({ ...JSON.parse(status.data['status.json']), revision }) },
        });
        applied.add(key);
      });
      return isOver();
    },
    900,
  );
}

const REPORT_USAGE =
  "data:text/javascript,process.on('exit', () => console.error('USAGE', JSON.stringify(process.resourceUsage())))";

async function measureGate(size) {
  const rollout = { batchSize: 10, soakSeconds: 0 };
  const clusters = manyClusters(size);
  const dirWith = (defaults) =>
    fleetDir(fleet(defaults, { rollout, gitops: { repoURL: repo.url } }), ...clusters, nodePool('general'));
  const repo = await Repo.local();
  const { management, dir, kubeconfig } = await readyFleet(dirWith({}));
  await command(['publish', dir]);
  const changed = dirWith({ karpenter: { logLevel: 'debug' } });
  const log = management.audit();
  const job = start(NODE, ['--import', REPORT_USAGE, BIN, 'rollout', changed, '--kubeconfig', kubeconfig]);
  await applyBatches(management, repo, () => job.code !== undefined);
  assert.match(job.stdout, 'complete', job.stderr);
  const usage = JSON.parse(/USAGE (.*)/.exec(job.stderr)[1]);
  const requests = log().filter(({ user }) => user.username.endsWith(':ci')).length;
  const [idleMs, diffMs] = [
    await median(3, () => timed(() => command(['rollout', changed, '--kubeconfig', kubeconfig]))),
    await median(3, () => timed(() => command(['diff', changed]))),
  ];
  const client = new KubeClient(fromFiles([kubeconfig]));
  const ms = await median(5, () =>
    timed(async () => assert.is(fleetStatus(await listSources(client)).filter(({ ready }) => ready).length, size)),
  );
  if (size > 10) await measureReport(changed, kubeconfig);
  await cleanUp();
  return {
    requests,
    ms,
    idleMs,
    diffMs,
    cpuMs: (usage.userCPUTime + usage.systemCPUTime) / 1000,
    bytes: usage.maxRSS * 1024,
  };
}

const few = await measureGate(10);
const many = await measureGate(1000);
row(
  'Rollout of 1,000 clusters in 100 batches, CPU',
  seconds(many.cpuMs),
  `10 clusters: ${seconds(few.cpuMs)}`,
  '',
  'under 60 s',
  many.cpuMs < 60_000,
);
row(
  'The same, memory',
  mebibytes(many.bytes),
  `10 clusters: ${mebibytes(few.bytes)}`,
  '',
  'under 500 MiB',
  many.bytes < 500 * 2 ** 20,
);
row(
  'The same, API requests',
  many.requests,
  `10 clusters: ${few.requests}`,
  '',
  'fewer than one for each cluster',
  many.requests < 1000,
);
row(
  'Rollout of 1,000 clusters with nothing to do',
  seconds(many.idleMs),
  `diff: ${seconds(many.diffMs)}`,
  '',
  'within a tenth',
  many.idleMs <= 1.1 * many.diffMs,
);
row(
  'Reading 1,000 statuses for a gate',
  seconds(many.ms),
  `10: ${seconds(few.ms)}`,
  '',
  'under 15 s, the limit of a request',
  many.ms < 15_000,
);
