// What the bootstrap lets Argo CD do, on top of reading everything, which its own installation gives it.
import { dirname } from 'node:path';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { anotherServer, SERVER_PROGRAMS } from '../rig/servers.ts';
import { kustomized } from '../support/cluster.ts';
import { fleet, hostedCluster, infrastructure, lifecycle, merged, objectsIn } from '../support/fleet.ts';
import { render } from '../support/render.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite("Argo CD's rights", SERVER_PROGRAMS);
const gitops = {
  repoURL: 'https://git.example.com/fleet.git',
  argocd: { namespace: 'default', serviceAccount: 'argo' },
};
const karpenter = {
  replicas: 2,
  featureGates: { NodeOverlay: true, CapacityBuffer: true },
  settings: { ignoreDRARequests: false },
};

/** The server as Argo CD, with the rights that this tree's bootstrap gives. */
async function asArgoCd(server, tree) {
  const [role, binding] = objectsIn(tree, 'argocd/access');
  const reader = {
    ...ref('ClusterRole', 'argo-reads'),
    rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }],
  };
  const readerBinding = merged(binding, { metadata: reader.metadata, roleRef: { name: 'argo-reads' } });
  for (const object of [role, reader, readerBinding, binding]) await server.apply(object);
  const argo = server.as('system:serviceaccount:default:argo', 'system:authenticated');
  await until('the rights', () => argo.create({ ...ref('ConfigMap', 'default/try') }, 'dryRun=All'));
  return argo;
}

test('they are enough for every object of a hosted and a standalone cluster, and grant nothing further', async () => {
  const server = await anotherServer('management');
  const hosted = [fleet({ karpenter, adopt: true }, { gitops }), hostedCluster('a')];
  const standalone = [fleet({ karpenter }, { gitops }), infrastructure('edge'), lifecycle()];
  for (const name of ['clusters', 'clusters-a', 'openshift-machine-api']) await server.apply(ref('Namespace', name));
  for (const documents of [hosted, standalone]) {
    const tree = render(...documents);
    const argo = await asArgoCd(server, tree);
    const objects = kustomized(tree, dirname(Object.keys(tree).find((path) => path.endsWith('/kustomization.yaml'))));
    // Rights that were just changed take a moment to hold.
    for (const object of objects) await until(`${object.kind} ${object.metadata.name}`, () => argo.apply(object), 10);
    await argo.remove(objects.find(({ kind }) => kind === 'Secret'));

    const role = objects.find(({ kind }) => kind === 'Role');
    const binding = objects.find(({ kind }) => kind === 'RoleBinding');
    await rejects(
      argo.apply({ ...role, rules: [{ apiGroups: [''], resources: ['pods/exec'], verbs: ['create'] }] }),
      'not currently held',
    );
    await rejects(
      argo.create(
        merged(binding, { metadata: { name: 'more' }, roleRef: { kind: 'ClusterRole', name: 'cluster-admin' } }),
      ),
      'not currently held',
    );
    await rejects(argo.apply(ref('Secret', 'clusters-a/pull-secret')), '403');
  }
});

test.run();
