import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as assert from 'uvu/assert';
import { output, ROOT, run, scratch } from '../rig/process.ts';
import { startRegistry } from '../rig/registry.ts';
import { IMAGE, readTree, writeFiles } from '../support/fleet.ts';
import { git } from '../support/git.ts';
import { once, suite } from '../support/suite.ts';

const test = suite('the package');
const cache = once(scratch);
/** Both installations go into one project, so that the dependencies are unpacked once. */
const project = once(scratch);

const APP = `
import { App } from 'cdk8s';
import { GuestChart, loadFleet, ManagementChart, type Cluster } from 'hcp-karpenter';

const app = new App({ outdir: 'own' });
const cluster: Cluster = loadFleet('fleet').clusters[0];
new ManagementChart(app, 'management', { cluster, guest: new GuestChart(new App(), 'guest', { cluster }) });
// @ts-expect-error A chart needs its cluster.
export const wrong = () => new GuestChart(app, 'wrong', {});
app.synth();
`;

function copyOfCheckout(...without) {
  const dir = scratch('checkout');
  const left = ['.git', 'node_modules', '.cdk8s.out', ...without];
  cpSync(ROOT, dir, { recursive: true, filter: (path) => !left.includes(relative(ROOT, path)) });
  return dir;
}

async function installAndUse(spec) {
  const cwd = writeFiles({ 'package.json': '{"type":"module"}', 'app.ts': APP }, project());
  for (const made of ['node_modules/hcp-karpenter', 'dist', 'own'])
    rmSync(join(cwd, made), { recursive: true, force: true });
  const inherited = Object.keys(process.env).filter((name) => /^npm_/i.test(name));
  const config = {
    registry: await startRegistry(),
    cache: cache(),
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
  await output('npm', ['install', spec], { cwd, env });
  cpSync(join(ROOT, 'examples/fleet'), join(cwd, 'fleet'), { recursive: true });
  await output('npx', ['--no', 'hcp-karpenter', 'synth', 'fleet', '--out', 'dist'], { cwd, env });
  assert.equal(readTree(join(cwd, 'dist')), readTree(join(ROOT, 'dist')));
  await output(join(ROOT, 'node_modules/.bin/tsc'), ['app.ts', '--strict', '--module', 'nodenext', '--skipLibCheck'], {
    cwd,
  });
  await output(process.execPath, ['app.js'], { cwd });
  assert.match(readTree(join(cwd, 'own'))['management.k8s.yaml'], 'name: hcp-karpenter-guest');
  assert.equal(readdirSync(join(cwd, 'node_modules/hcp-karpenter')), [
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

test('so they do from a Git URL', ['git'], async () => {
  const dir = copyOfCheckout('lib');
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'Release'],
  ])
    await git(dir, ...args);
  await installAndUse(`git+file://${dir}`);
});

test("the Containerfile runs the bundle that the tests run, on Node 24 and not as root, and has the package's version", async () => {
  const text = readFileSync(join(ROOT, 'Containerfile'), 'utf8');
  assert.match(
    text.slice(text.lastIndexOf('\nFROM ')),
    new RegExp(`COPY --from=build /src/${relative(ROOT, IMAGE)} [^]*^USER [1-9]`, 'm'),
  );
  assert.match(text, /node:24/);
  assert.is(
    await output(process.execPath, [IMAGE, '--version']),
    JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version,
  );
});

test("the repository's own workflow passes actionlint", ['actionlint'], async () => {
  const { code, stdout } = await run('actionlint', [join(ROOT, '.github/workflows/ci.yml')]);
  assert.is(code, 0, stdout);
});

test.run();
