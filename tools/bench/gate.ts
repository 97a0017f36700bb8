// The gate of a rollout, against a real API server that holds a status for every cluster.
import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { CONDITION_TYPES } from '../../core/contract/status.ts';
import { KubeClient } from '../../clients/kube/client.ts';
import { fromFiles } from '../../clients/kube/kubeconfig.ts';
import { fleetStatus } from '../../delivery/observe/rows.ts';
import { listSources } from '../../delivery/observe/sources.ts';
import { ref } from '../../test/rig/api.ts';
import { until } from '../../test/rig/process.ts';
import { anotherServer, startServers } from '../../test/rig/servers.ts';
import { cleanUp } from '../../test/support/cleanup.ts';
import { kustomized } from '../../test/support/cluster.ts';
import { condition } from '../../test/support/controller.ts';
import { Repo } from '../../test/support/git.ts';
import { VERSION } from '../../core/contract/names.ts';
import { plainFleet } from '../../test/support/large-fleets.ts';
import { renderDir } from '../../test/support/render.ts';
import { readerKubeconfig } from '../../test/support/ringed-fleet.ts';
import { command, median, row, seconds, timed } from './measure.ts';

if (!process.env.RIG_CLUSTERS) await startServers();

/** A management cluster on which `size` clusters are Ready at the revision that the fleet directory renders. */
async function readyFleet(size) {
  const management = await anotherServer('management');
  const dir = plainFleet(size);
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

async function measureGate(size) {
  const { management, dir, kubeconfig } = await readyFleet(size);
  const log = management.audit();
  assert.match(
    await command(['rollout', dir, '--repo', (await Repo.local()).url, '--kubeconfig', kubeconfig]),
    'complete',
  );
  const requests = await until('the watches to be logged', () => {
    const own = log().filter(({ user }) => user.username.endsWith(':ci'));
    return own.filter(({ verb }) => verb === 'watch').length >= 4 && own.length;
  });
  const client = new KubeClient(fromFiles([kubeconfig]));
  const ms = await median(5, () =>
    timed(async () => assert.is(fleetStatus(await listSources(client)).filter(({ ready }) => ready).length, size)),
  );
  await cleanUp();
  return { requests, ms };
}

const few = await measureGate(10);
const many = await measureGate(1000);
row(
  'Rollout of 1,000 clusters, API requests',
  many.requests,
  `10 clusters: ${few.requests}`,
  '',
  'no more',
  many.requests <= few.requests,
);
row(
  'Reading 1,000 statuses for a gate',
  seconds(many.ms),
  `10: ${seconds(few.ms)}`,
  '',
  'under 15 s, the limit of a request',
  many.ms < 15_000,
);
