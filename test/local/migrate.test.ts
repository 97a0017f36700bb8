import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { scratch } from '../rig/process.ts';
import { cli, cliJson, fleet, fleetDir, hostedCluster, nodeClass, readTree, writeFiles } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { releasedPath, RELEASES } from '../support/released.ts';
import { suite } from '../support/suite.ts';

const test = suite('migrate', ['git']);
const GITHUB = '.github/workflows/hcp-karpenter.yml';
const GITOPS = {
  '0031b71': { branch: 'env/prod', path: 'karpenter/' },
  '89df9d4': { branch: 'rendered', path: '' },
  c01123e: { branch: 'rendered', path: '' },
};
const under = (prefix, files) => Object.fromEntries(Object.entries(files).map(([path, text]) => [prefix + path, text]));
const commentsIn = (text) => text.match(/#.*/g);

/** A user's repository as a release left it, with the fleet in a directory of this name. */
function checkoutOf(release, name = 'fleet') {
  const workflows = readTree(releasedPath('workflows', release));
  const named = (text) => text.replace(/(FLEET: .*)"fleet"/, `$1"${name}"`);
  return writeFiles({
    '.git/HEAD': '',
    [GITHUB]: named(workflows['github.yml']),
    '.gitlab-ci.yml': named(workflows['gitlab.yml']).replaceAll('\n', '\r\n'),
    ...under(`${name}/`, readTree(releasedPath('fleet', release))),
  });
}

async function branchOfRelease(release) {
  const { branch, path } = GITOPS[release];
  return (await Repo.local()).start(under(path, readTree(releasedPath('rendered', release))), branch);
}

async function writtenByInit(name) {
  const cwd = writeFiles({ '.git/HEAD': '' });
  for (const system of ['github', 'gitlab']) await cli(['init', name, '--ci', system], { cwd });
  return readTree(cwd);
}

for (const release of RELEASES)
  test(`from ${release}: publish refuses until migrate has run, and then replaces no node`, async () => {
    const { branch } = GITOPS[release];
    const repo = await branchOfRelease(release);
    const cwd = checkoutOf(release, 'prod');
    const publish = () => cliJson(['publish', 'prod', '--repo', repo.url], { cwd });
    const before = readTree(cwd);
    assert.match((await publish()).error, /nodes: \{ edition: 1 \}|follows karpenter\.version|images\.agent is still/);
    assert.is(await repo.commits(branch), 1);

    assert.is((await cli(['migrate', 'prod', '--repo', repo.url], { cwd })).code, 0);
    const after = readTree(cwd);
    const fresh = await writtenByInit('prod');
    for (const file of [GITHUB, '.gitlab-ci.yml']) assert.is(after[file].replaceAll('\r', ''), fresh[file]);
    assert.is(after['prod/fleet.schema.json'], before['prod/fleet.schema.json'] && fresh['prod/fleet.schema.json']);
    assert.equal(commentsIn(after['prod/fleet.yaml']), commentsIn(before['prod/fleet.yaml']));
    assert.equal(
      [(await cliJson(['migrate', 'prod', '--repo', repo.url], { cwd })).written, readTree(cwd)],
      [[], after],
    );

    const { code, nodeImpacts, error } = await publish();
    assert.equal([code, nodeImpacts, await repo.commits(branch)], [0, [], 2], error);
    const operator = Object.entries(await repo.tree(branch)).find(([file]) =>
      file.endsWith('shop/management/operator.yaml'),
    );
    assert.match(operator[1], 'hcp-karpenter:0.3.0');
  });

test('leaves an edited workflow as it is, and shows the difference', async () => {
  const cwd = checkoutOf('0031b71');
  const edited = readTree(cwd)[GITHUB].replace('ubuntu-latest', 'our-runner');
  writeFiles({ [GITHUB]: edited }, cwd);
  const { stdout } = await cli(['migrate', 'fleet', '--repo', (await branchOfRelease('0031b71')).url], { cwd });
  assert.is(readTree(cwd)[GITHUB], edited);
  assert.match(stdout, /^- +runs-on: our-runner$/m);
});

test('pins what the branch has, also if the tag is already new', async () => {
  const repo = await branchOfRelease('89df9d4');
  const cwd = checkoutOf('89df9d4');
  writeFiles({ 'fleet/fleet.yaml': readTree(cwd)['fleet/fleet.yaml'].replace(':0.1.0', ':${VERSION}') }, cwd);
  await cli(['migrate', 'fleet', '--repo', repo.url], { cwd });
  const { nodeImpacts, refusals } = await cliJson(['diff', 'fleet', '--repo', repo.url], { cwd });
  assert.equal([nodeImpacts, refusals], [[], []]);
});

test('without a branch that has its clusters it asks for one, and writes nothing', async () => {
  const cwd = checkoutOf('89df9d4');
  const before = readTree(cwd);
  for (const repo of [(await Repo.local()).url, join(cwd, 'absent')]) {
    const { code, error } = await cliJson(['migrate', 'fleet', '--repo', repo], { cwd });
    assert.equal([code, readTree(cwd)], [2, before]);
    assert.match(error, '--repo and --branch');
  }
});

test('needs no branch if the fleet pins both settings', async () => {
  const dir = fleetDir(fleet({ nodes: { edition: 2 }, karpenter: { version: '1.14.1' } }), hostedCluster('a'));
  assert.is((await cli(['migrate', dir])).code, 0);
  assert.match(readTree(dir)['fleet.yaml'], 'agent:${VERSION}');
});

test('exits 1 with the errors that only a person can mend', async () => {
  const dir = fleetDir(fleet({}, { overrides: [{ match: { labels: {} }, settings: {} }] }), hostedCluster('a'));
  const { code, errors } = await cliJson(['migrate', dir]);
  assert.equal([code, errors.map(({ field }) => field)], [1, ['spec.overrides[0].match.labels']]);
});

test('synth does not let a default move a cluster that the output directory has', async () => {
  const out = writeFiles(readTree(releasedPath('rendered')), join(scratch(), 'out'));
  const { code, error } = await cliJson(['synth', releasedPath('fleet'), '--out', out]);
  assert.equal([code, readTree(out)], [2, readTree(releasedPath('rendered'))]);
  assert.match(error, 'nodes: { edition: 1 }');
});

test('a class that breaks a default of the policy is an error, until migrate writes the setting that keeps it', async () => {
  const pinned = fleet({ nodes: { edition: 3 }, karpenter: { version: '1.14.1' } });
  const dir = fleetDir(pinned, hostedCluster('a'), nodeClass('public', { spec: { associatePublicIPAddress: true } }));
  assert.match((await cli(['validate', dir])).stderr, /associatePublicIPAddress to false.*against-policy/s);
  const { stdout, stderr } = await cli(['migrate', dir]);
  assert.match(stdout + stderr, 'allowPublicIP');
  const migrated = readTree(dir);
  assert.match(migrated['fleet.yaml'], /allowPublicIP"?: true/);
  assert.not.match(migrated['fleet.yaml'], 'requireEncryption');
  await cli(['migrate', dir]);
  assert.equal([(await cli(['validate', dir])).code, readTree(dir)], [0, migrated]);
});

test.run();
