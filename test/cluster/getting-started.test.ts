// Runs the commands of docs/getting-started.md and docs/ci.md, with an Argo CD that has only the rights that OpenShift GitOps gives it.
import { load } from 'js-yaml';
import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { startArgoCd } from '../rig/argocd.ts';
import { serveGit } from '../rig/git-server.ts';
import { bashArgs, output, ROOT, until } from '../rig/process.ts';
import { anotherServer, SERVER_PROGRAMS } from '../rig/servers.ts';
import { standIn } from '../rig/upstream.ts';
import { AWS_KEYS } from '../support/aws.ts';
import { defer } from '../support/cleanup.ts';
import { issueBootDataForPools } from '../support/cloud.ts';
import { Controller } from '../support/controller.ts';
import { provideNetwork } from '../support/doctor.ts';
import { BIN, hostedCluster, merged, titles, writeFiles, yaml } from '../support/fleet.ts';
import { Hosted, REQUIRED_SPEC } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { suite } from '../support/suite.ts';

const test = suite('getting started', [...SERVER_PROGRAMS, 'git', 'argocd', 'redis-server', 'kustomize', 'isolation']);
const NAMESPACE = 'openshift-gitops';
const ACCOUNT_NAME = 'openshift-gitops-argocd-application-controller';
const blocksOf = (page) =>
  [...readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/^```sh\n([^]*?)^```/gm)].map(([, block]) => block);

/** The programs that would reach beyond this machine. Each checks or keeps the file that it is given. */
const STAND_INS = {
  npm: 'true',
  podman: 'test "$1" = push || test -f "$4/Containerfile"',
  aws: 'echo "$8" | grep -q AWS::IAM::Role',
  gh: 'cat > "secret-$3"',
};

/** It reads everything, writes what configures a cluster, and has its own namespace. Gives its token. */
async function installOpenShiftGitOps(management) {
  const all = ['*'];
  const subjects = [{ kind: 'ServiceAccount', namespace: NAMESPACE, name: ACCOUNT_NAME }];
  const bind = async (kind, id, rules) => {
    await management.create({ ...ref(kind, id), rules });
    await management.create({
      ...ref(`${kind}Binding`, id),
      subjects,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: 'gitops' },
    });
  };
  await management.create(ref('Namespace', NAMESPACE));
  await management.create(ref('ServiceAccount', `${NAMESPACE}/${ACCOUNT_NAME}`));
  await bind('Role', `${NAMESPACE}/gitops`, [{ apiGroups: all, resources: all, verbs: all }]);
  await bind('ClusterRole', 'gitops', [
    { apiGroups: all, resources: all, verbs: ['get', 'list', 'watch'] },
    { nonResourceURLs: all, verbs: ['get', 'list'] },
    {
      apiGroups: [''],
      resources: ['namespaces', 'persistentvolumeclaims', 'persistentvolumes', 'configmaps'],
      verbs: all,
    },
    // OpenShift GitOps also gives every verb on roles. That is left out, to show that the bootstrap's rights are enough.
    { apiGroups: ['storage.k8s.io'], resources: all, verbs: all },
  ]);

  // Its operator copies extraConfig into Argo CD's ConfigMap.
  const instance = ref('ArgoCD', `${NAMESPACE}/${NAMESPACE}`, 'argoproj.io/v1beta1');
  await management.establish([standIn(instance.apiVersion, instance.kind)]);
  await management.create(instance);
  const operator = new Controller(management, ref('ArgoCD', `${NAMESPACE}/`, instance.apiVersion), ({ spec }) =>
    management.patch(ref('ConfigMap', `${NAMESPACE}/argocd-cm`), { data: spec?.extraConfig }),
  );
  defer(() => operator.stop());
  return management.token(`${NAMESPACE}/${ACCOUNT_NAME}`);
}

async function followThePage() {
  const [management, guest] = await Promise.all([anotherServer('management'), anotherServer('guest')]);
  const shop = new Hosted({
    name: 'shop',
    servers: { management, guest },
    cluster: { metadata: { annotations: undefined } },
  });
  const { url } = await (await serveGit()).repository();
  defer(
    await startArgoCd(
      management,
      { url, password: 'any' },
      { namespace: NAMESPACE, token: await installOpenShiftGitOps(management) },
    ),
  );
  await Promise.all([shop.createControlPlane(), provideNetwork(shop)]);
  await management.create(merged(shop.source, { spec: merged(REQUIRED_SPEC, shop.source.spec) }));
  await shop.writeKubeconfig();
  issueBootDataForPools(shop);

  const bin = writeFiles(
    Object.fromEntries(Object.entries(STAND_INS).map(([name, script]) => [name, `#!/bin/sh\n${script}`])),
  );
  for (const name of Object.keys(STAND_INS)) chmodSync(join(bin, name), 0o755);
  const cwd = join(writeFiles({ 'work/package.json': '{}', 'shop.kubeconfig': guest.kubeconfigText() }), 'work');
  await guest.apply(ref('ServiceAccount', 'default/default'));
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  symlinkSync(ROOT, join(cwd, 'node_modules/hcp-karpenter'));
  symlinkSync(BIN, join(cwd, 'node_modules/.bin/hcp-karpenter'));
  const env = {
    ...AWS_KEYS,
    PATH: `${bin}:${process.env.PATH}`,
    KUBECONFIG: management.kubeconfig(),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  };
  const shell = (script) => output('bash', bashArgs(script, '-e'), { cwd, env });

  // The kubelet's part.
  const agentStarted = until(
    "the agent's pod",
    () => management.get(shop.here('Deployment', 'hcp-karpenter-operator')),
    200,
  ).then(() => shop.startAgent());
  const commands = blocksOf('getting-started.md').flatMap((block) => block.replaceAll('\\\n', '').trim().split('\n'));
  assert.ok(commands.length <= 10, `${commands.length} commands`);
  for (const command of commands)
    assert.not.match(
      await shell(`set -o pipefail; exec 2>&1; ${command.replace('https://git.example.com/platform/fleet.git', url)}`),
      /warning: /,
      command,
    );
  for (const block of blocksOf('ci.md')) await shell(block);
  await agentStarted;
  return {
    shop,
    cwd,
    shell,
    application: async (name = 'shop') =>
      (await management.list(ref('Application', `${NAMESPACE}/`))).find(({ metadata }) => metadata.name.includes(name)),
  };
}

test('leads to a cluster that is Ready, whose Application is red when it is not', ['soak'], async () => {
  const { shop, cwd, application } = await followThePage();
  const { users } = load(readFileSync(join(cwd, 'secret-MANAGEMENT_KUBECONFIG'), 'utf8'));
  assert.equal(
    users.map(({ name }) => name),
    ['ci'],
  );
  const health = (wanted) => until(wanted, async () => (await application()).status.health.status === wanted);
  await health('Healthy');
  assert.is((await application()).status.sync.status, 'Synced');
  const ballast = await shop.guest.get(ref('Pod', 'default/ballast'));
  assert.ok(await shop.guest.get(ref('NodePool', ballast.spec.nodeSelector['karpenter.sh/nodepool'])));
  await joinNode(shop.guest, await claimInstance(shop));
  await shop.surroundings.change({ leaseStale: true });
  await health('Degraded');
});

test(
  'a namespace may come after the retries have ended; a deleted cluster, and the last of a namespace, leave nothing',
  ['stress'],
  async () => {
    const { shop, cwd, shell, application } = await followThePage();
    const { management } = shop;
    const edit = (change) =>
      writeFiles(
        {
          'fleet/fleet.yaml': yaml(merged(load(readFileSync(join(cwd, 'fleet/fleet.yaml'), 'utf8')), { spec: change })),
        },
        cwd,
      );
    const publish = (flags = '') =>
      shell(
        `npx hcp-karpenter publish fleet ${flags} && npx hcp-karpenter synth fleet --out dist && kubectl apply --server-side -f dist/bootstrap/local/argocd`,
      );
    const leftIn = async (namespace) => {
      const kinds = [
        ...['ConfigMap', 'Role', 'RoleBinding', 'Secret', 'ServiceAccount', 'Deployment'].map((kind) =>
          ref(kind, `${namespace}/`),
        ),
        ref('NodePool', `${namespace}/`, shop.controlPlane.apiVersion),
      ];
      return titles(
        (
          await Promise.all(
            kinds.map((each) => management.list(each, 'labelSelector=app.kubernetes.io/managed-by=hcp-karpenter')),
          )
        ).flat(),
      );
    };

    writeFiles({ 'fleet/late.yaml': yaml(hostedCluster('late', { metadata: { namespace: 'team' } })) }, cwd);
    edit({ gitops: { argocd: { retrySeconds: 20 } } });
    await management.create(ref('Namespace', 'team'));
    await publish();
    const [watched, names] = [new Set(), new Set()];
    defer(
      await management.watch(
        ref('Application', `${NAMESPACE}/`),
        (_, { metadata, spec, status }) =>
          metadata.name.includes('late') && names.add(spec.source.name) && watched.add(status?.operationState?.phase),
      ),
    );
    await until('the sync to give up', () => watched.has('Failed'), 120);
    await management.create(ref('Namespace', 'team-late'));
    await until('the next attempt', () => watched.has('Succeeded'), 120);
    assert.equal([...names].sort(), ['attempt-0', 'attempt-1']);

    // HyperShift deletes the control plane namespace, and Argo CD tries to heal that.
    await management.remove(ref('Namespace', 'team-late'));
    await until('a sync that fails', async () => (await application('late')).status.operationState.retryCount);
    rmSync(join(cwd, 'fleet/late.yaml'));
    await publish('--allow-remove team/late');
    await until('the Application to go', async () => !(await application('late')), 120);
    assert.equal(await leftIn('team'), []);

    // HyperShift makes the HostedCluster the owner of each NodePool, and Argo CD deletes no object that has one.
    const { apiVersion, kind, metadata } = await management.get(shop.source);
    await management.patch(ref('NodePool', 'clusters/shop-karpenter', apiVersion), {
      metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] },
    });
    rmSync(join(cwd, 'fleet/clusters'), { recursive: true });
    // The agent's pod holds its Deployment, and so its Role, until it has ended.
    const deployment = shop.here('Deployment', 'hcp-karpenter-operator');
    await management.patch(deployment, { metadata: { finalizers: ['example.com/pod'] } });
    await shell("npx hcp-karpenter rollout fleet --allow-node-removal '*'");
    await management.gone(shop.here('ConfigMap', 'hcp-karpenter-operator'));
    await shop.agent.stop('SIGTERM');
    await management.patch(deployment, { metadata: { finalizers: null } });
    await until(
      'everything to go',
      async () =>
        !(await application()) && !(await leftIn('clusters')).length && !(await leftIn(shop.namespace)).length,
    );
  },
);

test.run();
