import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { ROOT, until } from '../rig/process.ts';
import { clusters, SERVER_PROGRAMS } from '../rig/servers.ts';
import { CAPI_VERSIONS, managementCrds } from '../rig/upstream.ts';
import { defer } from '../support/cleanup.ts';
import { merged, objectsIn, readTree } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('the rendered manifests', [...SERVER_PROGRAMS, 'soak']);

const MODES = {
  agent: {
    nodes: { architectures: ['amd64', 'arm64'], kubelet: { maxPods: 250 } },
    labels: { 'example.com/cost': 'nodes' },
    imagePullSecrets: ['mirror'],
    karpenter: { replicas: 2, env: { GOGC: 50 }, settings: { isolatedVPC: true } },
    proxy: { httpsProxy: 'http://proxy.example.com:3128' },
  },
  tokenMinter: {
    karpenter: { credentials: 'tokenMinter' },
    images: { controlPlaneOperator: 'registry.example.com/cpo:1' },
  },
};

for (const [mode, settings] of Object.entries(MODES))
  test(`in the mode ${mode} they apply, and their pods pass Pod Security restricted with no fixed user`, async () => {
    const cluster = await synced({ settings, kubectl: true });
    const { management } = cluster;
    await management.apply({
      ...ref('PriorityClass', 'hypershift-control-plane', 'scheduling.k8s.io/v1'),
      value: 100_000_000,
    });
    const deployments = objectsIn(cluster.tree, '/management/').filter(({ kind }) => kind === 'Deployment');
    assert.is(deployments.length, 2);
    for (const { metadata, spec } of deployments) {
      const tryPod = (changes) =>
        management.create(
          { ...cluster.here('Pod', metadata.name), spec: { ...spec.template.spec, ...changes } },
          'dryRun=All',
        );
      assert.not.match(JSON.stringify(await until('the pod to be admitted', tryPod)), 'runAsUser');
      await rejects(tryPod({ securityContext: {} }), 'violates PodSecurity');
    }
  });

for (const [date, capi] of Object.entries(CAPI_VERSIONS))
  test(`with HyperShift's CRDs of ${date} they apply, and the agent reads Cluster API ${capi}`, async () => {
    // The guest's server plays the management cluster here, so that the shared one keeps its CRDs.
    const { guest } = clusters();
    const crds = managementCrds(date);
    defer(() =>
      Promise.all(
        crds.map((crd) =>
          guest
            .purge(crd.spec.names.kind, `${crd.spec.group}/${crd.spec.versions.find(({ storage }) => storage).name}`)
            .then(() => guest.remove(crd))
            .then(() => guest.gone(crd)),
        ),
      ),
    );
    await guest.establish(crds);
    const cluster = await synced({
      capi,
      kubectl: true,
      servers: { management: guest, guest },
      settings: { nodes: { architectures: ['amd64', 'arm64'] } },
    });
    await cluster.machines(AMIS.arm64, undefined, '-arm64');
    await cluster.startAgent();
    await cluster.ready();
    await cluster.release(AMIS.next);
    assert.equal((await cluster.follows()).spec.amiSelectorTerms, [{ id: AMIS.next }, { id: AMIS.arm64 }]);
    await guest.patch(cluster.capiCluster, { metadata: { finalizers: ['example.com/hold'] } });
    await guest.remove(cluster.capiCluster);
    await cluster.condition('TeardownHealthy', 'TeardownComplete');
  });

test('the alerts apply', async () => {
  const { management } = clusters();
  const rendered = objectsIn(readTree(join(ROOT, 'dist')), 'shop/management/alerts').one('PrometheusRule');
  // Other files share this server, and one of them has a cluster of the same name.
  const namespace = await management.create({ ...ref('Namespace'), metadata: { generateName: 'alerts-' } });
  const rule = merged(rendered, { metadata: { namespace: namespace.metadata.name } });
  assert.equal((await management.create(rule, 'dryRun=All&fieldValidation=Strict')).spec, rule.spec);
});

test.run();
