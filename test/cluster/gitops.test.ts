import { loadAll } from 'js-yaml';
import { dirname, join } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { bootstrapArgoCd } from '../rig/argocd.ts';
import { startGitea } from '../rig/gitea.ts';
import { output, run, scratch, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { cliJson, fleet, fleetDir, manyClusters, nodePool, objectsIn, picking, writeFiles } from '../support/fleet.ts';
import { Hosted } from '../support/hosted.ts';
import { renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('the GitOps engines', SERVER_PROGRAMS);

test(
  'publish to Gitea, Argo CD to the management cluster, the agent to the guest',
  ['gitea', 'argocd', 'redis-server', 'kustomize', 'isolation', 'stress'],
  async () => {
    const [a, b] = [new Hosted(), new Hosted()];
    const { management, guest } = a;
    const gitea = await startGitea();
    const { url } = await gitea.repository();
    const gitops = { repoURL: url, path: 'karpenter', argocd: { retrySeconds: 5 } };
    const publish = async (overrides, documents, ...flags) => {
      const dir = fleetDir(fleet({}, { gitops, overrides }), ...documents);
      const { code, error, commit, changes } = await cliJson(['publish', dir, ...flags], {
        env: { GIT_TOKEN: gitea.token },
      });
      assert.is(code, 0, error);
      return { dir, commit, subjects: changes.map(({ subject }) => subject) };
    };
    const apps = () => management.list(ref('Application', 'argocd/'));
    const appOf = async ({ name }) => (await apps()).find(({ metadata }) => metadata.name.includes(name));
    const syncedAt = (cluster, commit) =>
      until(`${cluster.id} to be synced`, async () => {
        const { status } = await appOf(cluster);
        if (
          status.sync.status === 'Synced' &&
          status.sync.revision === commit &&
          status.operationState.phase === 'Succeeded'
        )
          return true;
        throw new Error(
          JSON.stringify([
            status.sync.status,
            status.conditions,
            status.operationState?.message,
            status.resources?.filter((each) => each.status !== 'Synced'),
          ]),
        );
      });

    const pools = [nodePool('general'), nodePool('batch', picking(a.id))];
    const first = await publish([], [a.source, b.source, ...pools]);
    await Promise.all([a.emptyGuest(), a.createControlPlane()]);
    await bootstrapArgoCd(management, renderDir(first.dir), { url, password: gitea.token });
    await syncedAt(a, first.commit);
    await until('a retry for the missing namespace', async () => (await appOf(b)).status.operationState.retryCount);
    await b.createControlPlane();
    await syncedAt(b, first.commit);

    const states = new Set();
    const stopWatching = await management.watch(ref('Application', 'argocd/'), (_, { status }) =>
      states.add(status.sync.status),
    );
    await Promise.all([a.writeKubeconfig(), a.release(), a.startAgent()]);
    await Promise.all([a.ready(), a.follows(), guest.exists(ref('NodePool', 'batch'))]);
    await a.rotate();
    await a.follows();
    const since = Date.now();
    await until('Argo CD to compare again', async () => Date.parse((await appOf(a)).status.reconciledAt) > since);
    stopWatching();
    assert.equal([...states], ['Synced']);

    const versions = async (cluster) =>
      (
        await Promise.all(
          ['Deployment', 'ConfigMap', 'Secret', 'Role'].map((kind) => management.list(cluster.here(kind))),
        )
      )
        .flat()
        .map(({ metadata }) => metadata.resourceVersion);
    const before = await versions(b);
    const debug = [{ match: { name: a.id }, settings: { karpenter: { logLevel: 'debug' } } }];
    const second = await publish(debug, [a.source, b.source, pools[0]], '--allow-node-removal', a.id);
    assert.equal(second.subjects, [a.id]);
    await Promise.all([syncedAt(a, second.commit), syncedAt(b, second.commit), guest.gone(ref('NodePool', 'batch'))]);
    assert.match(
      JSON.stringify((await management.get(a.here('Deployment', 'hcp-karpenter'))).spec),
      '"LOG_LEVEL","value":"debug"',
    );
    assert.equal(await versions(b), before);

    const role = a.here('Role', 'hcp-karpenter-operator');
    await management.remove(role);
    await management.exists(role);

    await publish(debug, [a.source, pools[0]], '--allow-remove', b.id);
    await until('the Application and its objects to go', async () => !(await appOf(b)) && !(await versions(b)).length);
    assert.is(
      await management.get(ref('NodePool', `clusters/${b.name}-karpenter`, 'hypershift.openshift.io/v1beta1')),
      undefined,
    );
  },
);

test(
  "Flux's objects pass its CRDs, and what flux build makes applies and leaves a clean flux diff",
  ['flux'],
  async () => {
    const cluster = new Hosted();
    const { management } = cluster;
    const installed = loadAll(
      await output('flux', ['install', '--export', '--components=source-controller,kustomize-controller']),
    );
    await Promise.all([
      management.establish(installed.filter((each) => each?.kind === 'CustomResourceDefinition')),
      management.apply(ref('Namespace', 'flux-system')),
      cluster.createControlPlane(),
    ]);
    const gitops = {
      repoURL: 'https://git.example.com/fleet.git',
      flux: { secretRef: 'git', serviceAccountName: 'fleet', verify: { secretRef: 'keys' }, sources: 2 },
    };
    const literal = { spec: { template: { metadata: { annotations: { note: '${NOT_A_VARIABLE}' } } } } };
    const tree = renderDir(fleetDir(fleet({}, { gitops }), cluster.source, nodePool('general', literal)));
    const cwd = writeFiles(tree);
    await management.kubectl(['apply', '--server-side', '--validate=strict', '-f', join(cwd, 'bootstrap/local/flux')]);

    const { metadata, spec } = objectsIn(tree, '/flux/').one('Kustomization');
    const args = (verb) => [
      verb,
      'kustomization',
      metadata.name,
      '--path',
      spec.path,
      '--kubeconfig',
      management.kubeconfig(),
    ];
    const diff = () => run('flux', [...args('diff'), '--progress-bar=false'], { cwd });
    assert.is((await diff()).code, 1);
    const built = await output('flux', args('build'), { cwd });
    assert.match(built, '${NOT_A_VARIABLE}');
    await management.kubectl(['apply', '--server-side', '--field-manager=kustomize-controller', '-f', '-'], {
      input: built,
    });
    const { code, stdout, stderr } = await diff();
    assert.is(code, 0, stdout + stderr);
  },
);

test(
  "each of Flux's sources has the directories of its own Kustomizations, and no other cluster's",
  ['flux'],
  async () => {
    const overrides = [{ match: { labels: { ring: 'r0' } }, settings: { managementCluster: 'other' } }];
    const gitops = { repoURL: 'https://git.example.com/fleet.git', path: 'deep/down', flux: { sources: 2 } };
    const tree = renderDir(fleetDir(fleet({}, { gitops, overrides }), ...manyClusters(10)));
    const cwd = scratch();
    writeFiles(tree, join(cwd, gitops.path));
    const objects = objectsIn(tree, 'bootstrap/local/flux');
    const readers = objects.filter(({ kind }) => kind === 'Kustomization');
    const sources = objects.filter(({ kind }) => kind === 'GitRepository');
    assert.equal([sources.length, readers.length], [3, 8]);
    for (const { metadata, spec } of sources) {
      // The command packs an artifact with the same code as the source controller.
      const archive = join(scratch(), 'artifact.tgz');
      await output(
        'flux',
        [
          'build',
          'artifact',
          '--path',
          '.',
          '--output',
          archive,
          '--ignore-paths',
          spec.ignore.trim().replaceAll('\n', ','),
        ],
        { cwd },
      );
      const files = (await output('tar', ['tzf', archive])).split('\n');
      const isWhole = metadata.name === 'hcp-karpenter';
      assert.equal(
        files
          .filter((path) => path.endsWith('/guest/crds.yaml'))
          .map((path) => `./${dirname(dirname(path))}`)
          .sort(),
        readers
          .filter((each) => isWhole || each.spec.sourceRef.name === metadata.name)
          .map((each) => each.spec.path)
          .sort(),
      );
      assert.equal(
        files.filter((path) => path.endsWith('git-repository.yaml')),
        isWhole ? ['deep/down/bootstrap/local/flux/git-repository.yaml'] : [],
      );
    }
  },
);

test.run();
