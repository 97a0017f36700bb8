import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { output, scratch } from '../rig/process.ts';
import {
  cli,
  cliJson,
  fleet,
  fleetDir,
  hostedCluster,
  infrastructure,
  lifecycle,
  manyClusters,
  nodePool,
  objectsIn,
  readTree,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { git, Repo } from '../support/git.ts';
import { VERSION } from '../../core/contract/names.ts';
import { render } from '../support/render.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('publish', ['git']);
const [a, b, c] = ['a', 'b', 'c'].map((name) => hostedCluster(name));
const setting = (name, settings) => fleet({}, { overrides: [{ match: { name }, settings }] });
const DEBUG = { karpenter: { logLevel: 'debug' } };

test("creates the branch in an empty repository, under its path, commits nothing twice, and spares others' files", async () => {
  const repo = await Repo.local();
  const spec = fleet({}, { gitops: { branch: 'env/prod', path: 'deep/er' } });
  const under = (...documents) =>
    Object.fromEntries(Object.entries(render(...documents)).map(([path, text]) => [`deep/er/${path}`, text]));
  await repo.publish([spec, a]);
  assert.equal(await repo.tree('env/prod'), under(spec, a));
  const again = await repo.run('publish', [spec, a]);
  assert.equal(
    [again.code, again.stdout, await repo.commits('env/prod')],
    [0, 'No changes: env/prod is up to date, and nothing was committed.\n', 1],
  );

  await repo.publish([spec, a, b], '--branch', 'rendered');
  const foreign = {
    'README.md': 'ours',
    'deep/er/clusters/local/clusters/b/OWNERS': 'team',
    'deep/er/clusters/local/x/y/z.yaml': 'a: 1',
  };
  await repo.commit({ ...foreign, 'deep/er/clusters/local/clusters/a/guest/crds.yaml': 'edited' });
  await repo.publish([spec, a], '--branch', 'rendered', '--allow-remove', 'clusters/b');
  assert.equal(await repo.tree(), { ...under(spec, a), ...foreign });

  await repo.commit({ 'deep/er/clusters/local/clusters/c/kustomization.yaml': 'theirs' });
  await rejects(repo.publish([spec, a, c], '--branch', 'rendered'), 'is in the way');
});

test('names the clusters in the message, and the source commit and its version in trailers', async () => {
  const repo = await Repo.local();
  await repo.publish([fleet(), a, b]);
  const source = fleetDir(setting('a', DEBUG), a, c);
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'Fleet'],
  ])
    await git(source, ...args);
  await cli(['publish', source, '--repo', repo.url, '--allow-remove', 'clusters/b'], {
    env: { GIT_AUTHOR_NAME: 'CI\ncommitter x' },
  });
  const log = (format) => git(repo.url, 'log', '-1', `--format=${format}`, 'rendered');
  assert.equal(
    [await log('%s'), await log('%an'), await log('%(trailers)')],
    [
      'Change clusters/a; remove clusters/b; add clusters/c',
      'CIcommitter x',
      `Source-Commit: ${await git(source, 'rev-parse', 'HEAD')}\nRollout-Ledger: hcp-karpenter-rollout.json\nRendered-By: hcp-karpenter ${VERSION}`,
    ],
  );
});

test('refuses to remove or move a cluster until the branch has it as draining', async () => {
  const repo = await Repo.local();
  const edge = [infrastructure('edge'), lifecycle()];
  await repo.publish([fleet(), a, b, ...edge]);
  const attempts = [
    ['clusters/b', [fleet(), a, ...edge]],
    ['clusters/b', [fleet(), a, hostedCluster('b', { metadata: { annotations: undefined } }), ...edge]],
    ['clusters/b', [setting('b', { managementCluster: 'other', state: 'draining' }), a, b, ...edge]],
    ['openshift-karpenter/edge', [fleet(), a, b, edge[0]]],
  ];
  for (const [id, documents] of attempts)
    await rejects(repo.publish(documents, '--allow-remove', 'clusters/a'), `Exit 2: Refusing to remove or move ${id}:`);
  assert.is(await repo.commits(), 1);
  await repo.publish([setting('b', { state: 'draining' }), a, b, ...edge], '--allow-node-removal', 'clusters/b');
  await rejects(repo.publish([fleet(), a, ...edge]), /Refusing to remove clusters\/b, since .*--no-require-drained/);
  await repo.publish([fleet(), a, ...edge], '--no-require-drained');
  assert.equal(await repo.tree(), render(fleet(), a, ...edge));
});

test('refuses to drop the engine of clusters that are active, which would prune them all', async () => {
  const repo = await Repo.local();
  const using = (engines) => [fleet({}, { gitops: { repoURL: 'https://git.example.com/fleet.git', ...engines } }), a];
  await repo.publish(using({ flux: {}, argocd: {} }));
  for (const engines of [{ flux: {} }, { argocd: {} }, {}])
    await rejects(repo.publish(using(engines)), 'Refusing to drop or move the Argo CD or Flux objects of clusters/a');
  assert.ok((await repo.publish(using({}), '--allow-remove', 'clusters/a')).changed);
});

test('two management clusters may each have a cluster of one name, and enabled: false goes through the guard', async () => {
  const repo = await Repo.local();
  const on = (name) =>
    hostedCluster('prod', {
      metadata: {
        annotations: { 'hcp-karpenter.dev/management-cluster': name, 'hcp-karpenter.dev/allow': 'shared-role' },
      },
      spec: { infraID: `prod-${name}` },
    });
  const both = [on('east'), on('west'), a];
  const subjects = ({ changes }) =>
    changes.map(({ subject }) => subject).filter((each) => !each.startsWith('bootstrap'));
  assert.equal(subjects(await repo.publish([fleet(), ...both])), [
    'clusters/a',
    'east/clusters/prod',
    'west/clusters/prod',
  ]);
  assert.equal(subjects(await repo.publish([fleet(DEBUG), ...both], '--only', 'west/clusters/prod')), [
    'west/clusters/prod',
  ]);

  const disabled = [setting('west/clusters/prod', { enabled: false }), ...both];
  await rejects(repo.publish(disabled), 'Refusing to remove or move west/clusters/prod');
  await rejects(
    repo.publish(disabled, '--allow-remove', 'clusters/prod'),
    'Write east/clusters/prod or west/clusters/prod',
  );
  await rejects(repo.publish(disabled, '--allow-remove', 'east/clusters/prod'), 'Refusing');
  await repo.publish(disabled, '--allow-remove', 'west/clusters/prod');
  assert.is(objectsIn(await repo.tree(), 'clusters/west/').length, 0);
});

test('--only changes its ring and no other cluster', async () => {
  const [repo, clusters] = [await Repo.local(), manyClusters(6)];
  await repo.publish([fleet(), ...clusters]);
  const { changes } = await repo.publish([fleet(DEBUG), ...clusters.toSpliced(2, 1)], '--only', 'ring=r0');
  assert.equal(
    changes.map(({ subject }) => subject),
    ['clusters/c0', 'clusters/c5'],
  );
  assert.equal(
    await repo.tree(),
    render(fleet({}, { overrides: [{ match: { labels: { ring: 'r0' } }, settings: DEBUG }] }), ...clusters),
  );
});

test('signs with each kind of SSH key, as git verify-commit wants it', ['ssh-keygen'], async () => {
  for (const [type, passphrase] of [
    ['ed25519', ''],
    ['rsa', ''],
    ['ecdsa', 'a long phrase'],
  ]) {
    const [repo, dir] = [await Repo.local(), scratch()];
    await output('ssh-keygen', ['-q', '-a', '2', '-t', type, '-N', passphrase, '-f', join(dir, 'key')]);
    const { key, 'key.pub': publicKey } = readTree(dir);
    if (passphrase) await rejects(repo.publish([fleet(), a], '--sign', join(dir, 'key')), 'GIT_SIGNING_PASSPHRASE');
    repo.env = { GIT_SIGNING_KEY: key, GIT_SIGNING_PASSPHRASE: passphrase || undefined };
    const { commit } = await repo.publish([fleet(), a], '--sign');
    writeFiles({ signers: `* ${publicKey}` }, dir);
    await git(repo.url, '-c', `gpg.ssh.allowedSignersFile=${join(dir, 'signers')}`, 'verify-commit', commit);
    assert.match(await git(repo.url, 'cat-file', 'commit', commit), 'BEGIN SSH SIGNATURE');
  }
});

test('says what to do about a git:// URL, a missing repository and a bad shard', async () => {
  const cases = [
    [['--repo', 'git://127.0.0.1/platform/fleet.git'], 'HTTPS or SSH'],
    [['--repo', join(scratch(), 'none')], 'git init --bare'],
    [['--repo', scratch()], 'git repository'],
    [[], 'pass --repo'],
    [['--shard', '0/4'], 'from 1 to N'],
  ];
  for (const [flags, remedy] of cases) {
    const { code, stderr } = await cli(['publish', fleetDir(fleet(), a), ...flags]);
    assert.equal([code, stderr.includes(remedy)], [2, true], stderr);
  }
});

test('refuses an older source commit over a newer one, also behind a commit by hand, unless told otherwise', async () => {
  const repo = await Repo.local();
  const dir = scratch();
  await git(dir, 'init', '-q');
  for (const logLevel of ['error', 'debug']) {
    writeFiles({ 'fleet.yaml': yaml(fleet({ karpenter: { logLevel } }), hostedCluster('a')) }, dir);
    await git(dir, 'add', '-A');
    await git(dir, 'commit', '-qm', logLevel);
  }
  const publish = (...flags) => cliJson(['publish', dir, '--repo', repo.url, ...flags]);
  await publish();
  await repo.commit({ 'README.md': 'By hand' });
  await git(dir, 'checkout', '-q', 'HEAD~');
  assert.match((await publish()).error, 'would roll the fleet back');
  assert.match((await cliJson(['rollout', dir, '--repo', repo.url])).error, 'would roll the fleet back');
  assert.ok((await publish('--allow-older-source')).changed);
});

test('--keep-nodes refuses what replaces or removes nodes, and nothing else', async () => {
  const repo = await Repo.local();
  const rest = [hostedCluster('a'), nodePool('general')];
  await repo.publish([fleet(), ...rest]);
  await rejects(
    repo.publish([fleet({ nodes: { role: 'new' } }), ...rest], '--keep-nodes'),
    /clusters\/a \(replaced, because of guest EC2NodeClass/,
  );
  await rejects(repo.publish([fleet(), rest[0]], '--keep-nodes'), /\(retired, because of guest NodePool general/);
  assert.ok((await repo.publish([fleet({ monitoring: false }), ...rest], '--keep-nodes')).changed);
});

test('removes nodes only of the clusters that the consent picks, and says what happens to them', async () => {
  const repo = await Repo.local();
  await repo.publish([fleet(), a, b, nodePool('general')]);
  await rejects(
    repo.publish([fleet(), a, b], '--allow-node-removal', 'clusters/a'),
    /Exit 2: .*removes nodes of clusters\/b \(guest NodePool general/,
  );
  const { code, stdout } = await repo.run('publish', [fleet(), a, b], '--allow-node-removal', '*');
  assert.equal([code, await repo.commits()], [0, 2]);
  assert.match(stdout, /^Nodes will be removed in clusters\/a, clusters\/b\n.*NodePool general/);
});

test('a flag that narrows a command down is refused when it is empty', async () => {
  const dir = fleetDir(fleet(), a);
  for (const args of [
    ['publish', dir, '--only', ''],
    ['status', '-l', ' '],
    ['aws', 'tag', dir, '--cluster', ''],
  ]) {
    const { code, stderr } = await cli(args);
    assert.equal([code, stderr.includes('It is empty')], [2, true], stderr);
  }
});

test.run();
