import { chmodSync, cpSync, existsSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { loadFleet } from '../../inventory/fleet.ts';
import { writeDirectory } from '../../delivery/publish/disk.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';
import { ROOT, run, scratch, start, until } from '../rig/process.ts';
import {
  BIN,
  cli,
  fleet,
  fleetDir,
  hostedCluster,
  manyClusters,
  readTree,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('synth');
const [a, b] = [hostedCluster('a'), hostedCluster('b')];
const synth = (out, documents, ...flags) => cli(['synth', fleetDir(...documents), '--out', out, ...flags]);
const existing = (...documents) => writeFiles(render(...documents), join(scratch(), 'out'));

test('cdk8s synth renders the example fleet to the committed dist/', async () => {
  const cwd = scratch();
  for (const name of ['cdk8s.yaml', 'examples']) cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  symlinkSync(join(ROOT, 'lib'), join(cwd, 'lib'));
  const { code, stderr } = await run(join(ROOT, 'node_modules/.bin/cdk8s'), ['synth', '--no-check-upgrade'], { cwd });
  assert.is(code, 0, stderr);
  for (const out of ['dist', '.cdk8s.out']) assert.equal(readTree(join(cwd, out)), readTree(join(ROOT, 'dist')));
});

test("removes its own stale files and nobody else's, and --check only tells", async () => {
  const foreign = {
    'README.md': 'mine',
    'clusters/local/clusters/b/notes.txt': 'mine',
    'clusters/other/x/y/management/a.yaml': 'mine',
  };
  const out = writeFiles(foreign, existing(fleet(), a, b));
  const before = readTree(out);
  const checked = await synth(out, [fleet(), a], '--check');
  assert.equal([checked.code, readTree(out)], [1, before]);
  assert.match(checked.stdout, 'removed clusters/local/clusters/b/kustomization.yaml');
  assert.is((await synth(out, [fleet(), a])).code, 0);
  assert.equal(readTree(out), { ...render(fleet(), a), ...foreign });
  assert.equal([(await synth(out, [fleet(), a], '--check')).code, readdirSync(join(out, '..'))], [0, ['out']]);
});

test('keeps a file that someone creates while it runs, and the modes of the directories', () => {
  const out = existing(fleet(), a, b);
  const dirs = [out, join(out, 'clusters'), join(out, 'clusters/local/clusters/a')];
  for (const dir of dirs) chmodSync(dir, 0o2770);
  const late = { 'clusters/local/clusters/a/late.txt': 'mine', 'clusters/local/clusters/b/late.txt': 'mine' };
  const documents = [fleet({ karpenter: { logLevel: 'debug' } }), a];
  const steps = writeDirectory(renderFleet(loadFleet(fleetDir(...documents))), out);
  while (!steps.next().done) writeFiles(late, out);
  assert.equal(readTree(out), { ...render(...documents), ...late });
  assert.equal(
    dirs.map((dir) => statSync(dir).mode & 0o7777),
    [0o2770, 0o2770, 0o2770],
  );
});

test('refuses to overwrite a file that it did not write', async () => {
  const files = { 'clusters/local/clusters/a/kustomization.yaml': 'mine' };
  const out = writeFiles(files);
  const { code, stderr } = await synth(out, [fleet(), a]);
  assert.equal([code, /kustomization.yaml is in the way/.test(stderr), readTree(out)], [2, true, files]);
});

test('reports all errors in one run, each with file, document, field, value and remedy, and leaves the output', async () => {
  const out = existing(fleet(), a);
  const bad = hostedCluster('b', { spec: { platform: { aws: { region: 'mars\u001b[2J' } } } });
  const dir = writeFiles({ 'fleet.yaml': yaml(fleet({ monitorin: false })), 'b.yaml': yaml(a, bad), 'c.yaml': 'a: [' });
  const { code, stdout, stderr } = await cli(['synth', dir, '--out', out, '--json']);
  assert.equal(
    [
      code,
      JSON.parse(stdout)
        .problems.map(({ file }) => file)
        .sort(),
      readTree(out),
    ],
    [2, ['b.yaml', 'c.yaml', 'fleet.yaml'], render(fleet(), a)],
  );
  assert.match(
    stderr,
    /error: b.yaml:\d+: document 2 \(HostedCluster b\): spec.platform.aws.region = "mars\\u001b\[2J"\n {2}This is not a region.* Write it like eu-west-1/,
  );
  assert.not.match(stderr, '\u001b');
});

test('bad arguments give exit 2 and one line', async () => {
  const cases = [
    [['synth', 'nowhere', '--out', scratch()], /not a directory/],
    [['synth', scratch(), '--out', scratch()], /no fleet.yaml/],
    [['synth', fleetDir(fleet())], /--out/],
    [['agent'], /--namespace/],
    [['agent', '--namespace', 'a'], /no kubeconfig/],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await cli(args);
    assert.equal([code, cause.test(stderr), stderr.trim().split('\n').length], [2, true, 1], stderr);
  }
});

test('a kill while it writes leaves the old output whole, and the next run clears up', async () => {
  const out = existing(fleet(), a);
  const job = start(process.execPath, [BIN, 'synth', fleetDir(fleet(), ...manyClusters(1500)), '--out', out]);
  await until('the first files', () =>
    readdirSync(join(out, '..')).some((name) => name !== 'out' && existsSync(join(out, '..', name, 'clusters'))),
  );
  assert.equal([(await job.stop()).code, readTree(out)], ['SIGKILL', render(fleet(), a)]);
  await synth(out, [fleet(), b]);
  assert.equal([readTree(out), readdirSync(join(out, '..'))], [render(fleet(), b), ['out']]);
});

test('so does a write that finds no room', async () => {
  const out = existing(fleet(), a);
  // The kernel cuts the write of the CRDs short at this limit, as it does on a full disk.
  const { code, stderr } = await run('sh', [
    '-c',
    'ulimit -f 40; exec "$@"',
    'sh',
    process.execPath,
    BIN,
    'synth',
    fleetDir(fleet(), a, b),
    '--out',
    out,
  ]);
  assert.match(stderr, /^error: Cannot write .*EFBIG/);
  assert.equal([code, readTree(out), readdirSync(join(out, '..'))], [2, render(fleet(), a), ['out']]);
});

test.run();
