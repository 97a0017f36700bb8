import { validate as lintDockerfile } from 'dockerfile-utils';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as assert from 'uvu/assert';
import { bashArgs, output, ROOT, run, scratch } from '../rig/process.ts';
import { startRegistry } from '../rig/registry.ts';
import { readTree, writeFiles } from '../support/fleet.ts';
import { git } from '../support/git.ts';
import { suite } from '../support/suite.ts';

const test = suite('the package');

const APP = `
import { App } from 'cdk8s';
import { GuestChart, loadFleet, ManagementChart, type Cluster } from 'hcp-karpenter';

const app = new App({ outdir: 'own' });
const cluster: Cluster = loadFleet('fleet').clusters[0];
const chart = new ManagementChart(app, 'management', { cluster, guest: new GuestChart(new App(), 'guest', { cluster }) });
chart.agent.deployment.metadata.addLabel('team', 'platform');
// @ts-expect-error The settings have their types, although no schema library is installed.
export const state: 'other' = cluster.settings.state;
// @ts-expect-error A chart needs its cluster.
export const wrong = () => new GuestChart(app, 'wrong', {});
app.synth();
`;

function copyOfCheckout(...without) {
  const dir = scratch('checkout');
  const left = ['.git', 'node_modules', '.cdk8s.out', '.compiled', ...without];
  cpSync(ROOT, dir, { recursive: true, filter: (path) => !left.includes(relative(ROOT, path)) });
  return dir;
}

/** `install` is a script, which gets the package's address in SPEC. */
async function installAndUse(spec, install = 'npm install "$SPEC"') {
  const cwd = writeFiles({ 'package.json': '{"type":"module"}', 'app.ts': APP });
  const inherited = Object.keys(process.env).filter((name) => /^npm_/i.test(name));
  const config = {
    registry: await startRegistry(),
    cache: scratch(),
    userconfig: '/dev/null',
    audit: 'false',
    fund: 'false',
    update_notifier: 'false',
    fetch_retries: '0',
  };
  const env = Object.fromEntries([
    ...inherited.map((name) => [name, undefined]),
    ...Object.entries(config).map(([key, value]) => [`npm_config_${key}`, value]),
  ]);
  await output('bash', bashArgs(install, '-e'), { cwd, env: { ...env, SPEC: spec } });
  cpSync(join(ROOT, 'examples/fleet'), join(cwd, 'fleet'), { recursive: true });
  await output('npx', ['--no', 'hcp-karpenter', 'synth', 'fleet', '--out', 'dist'], { cwd, env });
  assert.equal(readTree(join(cwd, 'dist')), readTree(join(ROOT, 'dist')));
  await output(join(ROOT, 'node_modules/.bin/tsc'), ['app.ts', '--strict', '--module', 'nodenext'], { cwd });
  await output(process.execPath, ['app.js'], { cwd });
  assert.match(readTree(join(cwd, 'own'))['management.k8s.yaml'], 'name: hcp-karpenter-guest');
  const installed = readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'));
  assert.equal(installed, ['cdk8s', 'cdk8s-plus-28', 'constructs', 'hcp-karpenter']);
  const lib = readTree(join(cwd, 'node_modules/hcp-karpenter/lib'));
  assert.match(lib['THIRD-PARTY-NOTICES.txt'], /^isomorphic-git [\d.]+ \(MIT\)\n\n[^]*Permission is hereby granted/m);
  const debug = await run('npx', ['--no', 'hcp-karpenter', 'synth', 'nowhere', '--out', 'x'], {
    cwd,
    env: { ...env, HCP_KARPENTER_DEBUG: '1' },
  });
  assert.match(debug.stderr, /inventory\/files\.ts:\d+/);
  assert.equal(readdirSync(join(cwd, 'node_modules/hcp-karpenter')), [
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'docs',
    'lib',
    'package.json',
  ]);
}

test('installed from npm pack, the command and the typed library work', async () => {
  const cwd = copyOfCheckout();
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  await installAndUse(
    join(cwd, (await output('npm', ['pack', '--silent', '--ignore-scripts'], { cwd })).split('\n').at(-1)),
  );
});

test(
  "installed from a Git URL by npm 12, with the manual's command, they work too",
  ['git', 'npm12', 'stress'],
  async () => {
    const dir = copyOfCheckout('lib');
    for (const args of [
      ['init', '-q'],
      ['add', '-A'],
      ['commit', '-qm', 'Release'],
    ])
      await git(dir, ...args);
    const [documented] = /^.*\.npmrc\n.*git\+URL$/m.exec(readFileSync(join(ROOT, 'docs/getting-started.md'), 'utf8'));
    const install = documented
      .replace('git+URL', '"$SPEC"')
      .replace('npm init -y && ', '')
      .replace('npm install', 'npm12 install');
    // The workflows run npm ci, which refuses a Git dependency just the same.
    await installAndUse(`git+file://${dir}`, `npm12 install "$SPEC" && exit 1\n${install}\nnpm12 ci`);
  },
);

test("the Containerfile, and the package's copy of its last stage, pass a linter", () => {
  const [whole, shipped] = ['Containerfile', 'lib/image/Containerfile'].map((file) =>
    readFileSync(join(ROOT, file), 'utf8'),
  );
  assert.equal(
    [whole, shipped].flatMap((text) => lintDockerfile(text)),
    [],
  );
  assert.ok(lintDockerfile(shipped.replace('USER', 'UESR')).length);
  assert.match(shipped, /^ARG NODE_IMAGE=\S+node:24\S*\nFROM \S+\nCOPY \. \/opt/);
});

test("the repository's own workflows pass actionlint", ['actionlint', 'shellcheck'], async () => {
  const cwd = writeFiles(readTree(join(ROOT, '.github/workflows')), join(scratch(), '.github/workflows'));
  const { code, stdout } = await run('actionlint', ['ci.yml', 'release.yml'], { cwd });
  assert.is(code, 0, stdout);
});

test.run();
