import { lstatSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { loadFleet } from '../../inventory/fleet.ts';
import { ref } from '../rig/api.ts';
import { scratch } from '../rig/process.ts';
import { clusters, SERVER_PROGRAMS } from '../rig/servers.ts';
import {
  cli,
  cliJson,
  fleet,
  fleetDir,
  hostedCluster,
  merged,
  objectsIn,
  readTree,
  release,
  ROLE,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { REQUIRED_SPEC } from '../support/hosted.ts';
import { render, renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('import', SERVER_PROGRAMS);

async function live(namespace, ...names) {
  const { management } = clusters();
  await management.apply(ref('Namespace', namespace));
  const noise = { annotations: { 'example.com/noise': 'changes often' } };
  const objects = [];
  for (const name of names)
    objects.push(
      await management.create(
        merged(hostedCluster(name, { metadata: { namespace, labels: { name }, ...noise } }), { spec: REQUIRED_SPEC }),
      ),
    );
  const dir = fleetDir(fleet());
  const run = async (...flags) => {
    const result = await cliJson(['import', dir, '--kubeconfig', management.kubeconfig(), '-n', namespace, ...flags]);
    return [result.code, ...result.clusters.map(({ action }) => action)];
  };
  return { management, objects, dir, run };
}

test('writes only what is read, in a form that renders as the whole object does and that stays put', async () => {
  const { management, objects, dir, run } = await live('first', 'alpha', 'beta');
  assert.equal(await run(), [0, 'added', 'added']);
  const tree = readTree(dir);
  assert.equal(Object.keys(tree), ['clusters/first/alpha.yaml', 'clusters/first/beta.yaml', 'fleet.yaml']);
  assert.not.match(tree['clusters/first/alpha.yaml'], /noise|pullSecret|rolesRef|resourceVersion|managedFields|uid/);
  assert.equal(renderDir(dir), render(fleet(), ...objects));
  await management.patch(objects[0], { metadata: { annotations: { 'example.com/noise': 'again' } } });
  assert.equal([await run(), readTree(dir)], [[0, 'unchanged', 'unchanged'], tree]);
});

test("keeps the user's annotations and file names, and reports a cluster that has gone without deleting it", async () => {
  const { management, objects, dir, run } = await live('second', 'alpha', 'beta');
  const own = { [ROLE]: 'arn:aws:iam::111122223333:role/mine', 'example.com/owner': 'payments' };
  writeFiles(
    {
      'teams/a.yml': yaml(
        hostedCluster('alpha', {
          metadata: { namespace: 'second', annotations: own },
          spec: { release: { image: release('4.17.1') } },
        }),
      ),
    },
    dir,
  );
  assert.equal(await run('-l', 'name=beta'), [0, 'added']);
  await management.remove(objects[1]);
  assert.equal(await run(), [1, 'updated', 'gone']);
  const tree = readTree(dir);
  const { metadata, spec } = objectsIn({ 'a.yaml': tree['teams/a.yml'] }, '').one('HostedCluster');
  assert.equal(
    [metadata.annotations, spec.release.image, 'clusters/second/beta.yaml' in tree],
    [own, release('4.18.3'), true],
  );
});

test("keeps Git's labels and comments and a symbolic link, and follows the labels that came from the cluster", async () => {
  const { management, objects, dir, run } = await live('fourth', 'alpha');
  await run();
  const [link, target] = [join(dir, 'clusters/fourth/alpha.yaml'), join(scratch(), 'alpha.yaml')];
  const edited = readFileSync(link, 'utf8')
    .replace('  labels:\n', '  labels:\n    # Until the audit.\n    ring: canary\n')
    .replace(/(image: .*)/, '$1 # Pinned by us');
  writeFileSync(target, `# The shop.\n${edited}`);
  rmSync(link);
  symlinkSync(target, link);
  const labels = { name: null, ring: 'stable', since: '2026-1-5' };
  await management.patch(objects[0], { metadata: { labels }, spec: { release: { image: release('4.18.4') } } });
  assert.equal([await run(), await run(), lstatSync(link).isSymbolicLink()], [[0, 'updated'], [0, 'unchanged'], true]);
  assert.equal(loadFleet(dir).clusters[0].labels, { ring: 'canary', since: '2026-1-5' });
  assert.match(
    readFileSync(target, 'utf8'),
    /^# The shop\.\n[^]*# Until the audit\.\n +ring: canary\n +since: "2026-1-5"[^]*4\.18\.4-multi # Pinned by us/,
  );
});

test('changes an infraID only when asked', async () => {
  const { dir, run } = await live('fifth', 'alpha');
  const stored = hostedCluster('alpha', { metadata: { namespace: 'fifth' }, spec: { infraID: 'earlier' } });
  const tree = readTree(
    writeFiles(
      { 'a.yaml': yaml(stored), 'b.yaml': yaml(hostedCluster('beta', { metadata: { namespace: 'fifth' } })) },
      dir,
    ),
  );
  assert.equal([await run(), readTree(dir)], [[1, 'conflict'], tree]);
  assert.equal((await run('--replace-infra-id', 'fifth/alpha')).slice(1), ['updated']);
  assert.is(loadFleet(dir).clusters[0].infraID, 'alpha-x1');
});

test("takes the instance profile of the cluster's own NodePools", async () => {
  const { management, dir, run } = await live('sixth', 'alpha');
  const [ours] = objectsIn(
    render(fleet(), hostedCluster('alpha', { metadata: { namespace: 'sixth' } })),
    '/management/',
  ).filter(({ kind }) => kind === 'NodePool');
  await management.create(ours);
  await management.create(
    merged(ours, {
      metadata: { name: 'workers', labels: undefined },
      spec: { platform: { aws: { instanceProfile: 'theirs' } } },
    }),
  );
  await run();
  assert.is(loadFleet(dir).clusters[0].nodeClasses[0].spec.instanceProfile, 'theirs');
});

test('leaves alone a file that holds other documents too', async () => {
  const { dir, run } = await live('third', 'alpha');
  const tree = readTree(
    writeFiles(
      { 'all.yaml': yaml(hostedCluster('alpha', { metadata: { namespace: 'third' } }), ref('Secret', 'third/keep')) },
      dir,
    ),
  );
  assert.equal([await run(), readTree(dir)], [[1, 'kept'], tree]);
});

test('says so when the cluster is no management cluster', async () => {
  const { code, stderr } = await cli(['import', fleetDir(fleet()), '--kubeconfig', clusters().guest.kubeconfig()]);
  assert.equal([code, /has no HostedCluster API/.test(stderr)], [2, true]);
});

test.run();
