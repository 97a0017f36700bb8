// Threads and the cache of earlier renders change no byte, and hide no edit.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import * as assert from 'uvu/assert';
import { openRemote } from '../../clients/git/remote.ts';
import { Repository } from '../../clients/git/repository.ts';
import { fetchRendered, planChanges } from '../../delivery/plan/changes.ts';
import { computeFingerprint } from '../../delivery/plan/fingerprint.ts';
import { renderCluster, renderFleet } from '../../delivery/render/fleet.ts';
import { renderOnThreads, workersFor } from '../../delivery/render/threads.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { IN_TERMINAL, ROOT, run, scratch } from '../rig/process.ts';
import { BIN, cli, readTree, writeFiles } from '../support/fleet.ts';
import { git, Repo } from '../support/git.ts';
import { clusterFile, plainFleet, realisticFleet } from '../support/large-fleets.ts';
import { renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('shortcuts for large fleets', ['git', 'soak']);
const WORKER = pathToFileURL(join(ROOT, 'lib/render-worker.js'));
const C7 = 'clusters/local/clusters/c7';

test('a worker is started only where there is a core and enough work for it', () => {
  const cases = [
    [499, 8],
    [500, 8],
    [10_000, 1],
    [10_000, 2],
    [10_000, 64],
  ];
  assert.equal(
    cases.map(([clusters, cores]) => workersFor(clusters, cores)),
    [0, 1, 0, 1, 3],
  );
});

test("a worker's units are this thread's, in order, with patches and two releases mixed", () => {
  const { clusters, gitops } = loadFleet(realisticFleet(15));
  const expected = clusters.map((cluster) => renderCluster(cluster, gitops));
  // Enough that the worker starts before they run out.
  const tasks = Array.from({ length: 15_000 }, (_, i) => ({
    cluster: clusters[i % 15],
    render: () => ({ ...renderCluster(clusters[i % 15], gitops), here: true }),
  }));
  const fromWorker = new Set();
  let i = 0;
  for (const { here, ...unit } of renderOnThreads(tasks, { script: WORKER, workers: 1, gitops })) {
    assert.equal(unit, expected[i % 15]);
    if (!here) fromWorker.add(unit.dir);
    if (fromWorker.size === 15) break;
    i++;
  }
  assert.is(fromWorker.size, 15);
});

test("the first cluster's error is the one thrown, and a worker that dies loses nothing", () => {
  const { clusters } = loadFleet(plainFleet(1));
  const tasks = ['a', 'b', 'fails first', 'fails later'].map((dir) => ({
    cluster: clusters[0],
    render() {
      if (dir.startsWith('fails')) throw new Error(dir);
      return { dir };
    },
  }));
  const seen = [];
  assert.throws(() => {
    for (const { dir } of renderOnThreads(tasks, { script: new URL('missing.js', WORKER), workers: 1 })) seen.push(dir);
  }, /fails first/);
  assert.equal(seen, ['a', 'b']);
});

test('workers that start before the fleet is read change no byte, and keep no run from ending', async () => {
  const [dir, out] = [plainFleet(600), scratch()];
  const synth = () => cli(['synth', dir, '--out', out], { env: { HCP_KARPENTER_CACHE: 'off' } });
  assert.is((await synth()).code, 0);
  assert.ok(isDeepStrictEqual(readTree(out), renderDir(dir)));

  writeFiles({ 'clusters/c7.yaml': 'kind: [HostedCluster' }, dir);
  const { code, stderr } = await synth();
  assert.is(code, 2);
  assert.match(stderr, 'clusters/c7.yaml');
});

test('a line more in fleet.yaml misses the cache for no cluster, patched or not', async () => {
  const [dir, out, cache] = [realisticFleet(100), scratch(), scratch()];
  const rendersSoFar = async () => {
    await cli(['synth', dir, '--out', out], { env: { HCP_KARPENTER_CACHE: cache } });
    return JSON.parse(readFileSync(join(cache, 'renders.json'), 'utf8')).length;
  };
  assert.is(await rendersSoFar(), 100);
  writeFiles({ 'fleet.yaml': `# A comment.\n${readFileSync(join(dir, 'fleet.yaml'), 'utf8')}` }, dir);
  assert.is(await rendersSoFar(), 100);
});

test('with a cache, synth still finds every edit by hand and every change of the fleet', async () => {
  const [dir, out, cache] = [realisticFleet(100), scratch(), scratch()];
  const synth = async (HCP_KARPENTER_CACHE = cache) => {
    const { stdout } = await cli(['synth', dir, '--out', out, '--json'], { env: { HCP_KARPENTER_CACHE } });
    return JSON.parse(stdout).changes.map(({ path }) => path);
  };
  await synth();
  const memo = join(cache, 'renders.json');
  assert.is(JSON.parse(readFileSync(memo, 'utf8')).length, 100);

  const crds = join(out, C7, 'guest/crds.yaml');
  writeFileSync(crds, readFileSync(crds, 'utf8').replace('served: true', 'served: TRUE'));
  rmSync(join(out, 'clusters/local/clusters/c8/management/alerts.yaml'));
  writeFiles(clusterFile(9, 'new'), dir);
  assert.equal([...new Set((await synth()).map((path) => path.split('/')[3]))], ['c7', 'c8', 'c9']);
  assert.ok(isDeepStrictEqual(readTree(out), renderDir(dir)));
  assert.is(JSON.parse(readFileSync(memo, 'utf8')).length, 101);

  writeFileSync(join(dir, 'fleet.yaml'), readFileSync(join(dir, 'fleet.yaml'), 'utf8').replace('argocd', 'flux'));
  assert.ok((await synth()).includes('bootstrap/local/flux/clusters.c7.yaml'));
  writeFileSync(memo, '[["cut');
  assert.equal(await synth(), []);
  assert.equal(await synth(join(memo, 'not-a-directory')), []);
  assert.equal(await synth('off'), []);
  assert.not(existsSync('off'));
});

test('a plan renders only the clusters that the branch does not hold as they are remembered', async () => {
  const [dir, repo, clone] = [plainFleet(10), await Repo.local(), scratch()];
  await cli(['publish', dir, '--repo', repo.url]);
  await git('/', 'clone', '-q', '--branch=rendered', repo.url, clone);
  appendFileSync(join(clone, C7, 'guest/access.yaml'), '# by hand\n');
  await git(clone, 'commit', '-qam', 'Edit by hand');
  await git(clone, 'push', '-q');

  const rendered = [];
  const fleet = {
    ...renderFleet(loadFleet(dir)),
    recall: (cluster) => computeFingerprint(cluster.render()),
    renderAll: (clusters) => clusters.map((cluster) => rendered.push(cluster.entry.id) && cluster.render()),
  };
  const changes = await Repository.use(openRemote({ repo: repo.url, timeoutSeconds: 60 }), async (repository) =>
    planChanges((await fetchRendered(repository, 'rendered', '')).tree, fleet, { path: '', scope: () => true }),
  );
  assert.equal(rendered, ['clusters/c7']);
  assert.equal(
    changes.flatMap(({ edits }) => edits.map(([path]) => path)),
    [`${C7}/guest/access.yaml`],
  );
});

test('synth, diff and publish count the clusters on a terminal, and only there', ['python3', 'stress'], async () => {
  const [dir, { url }] = [plainFleet(1000), await Repo.local()];
  for (const args of [
    ['synth', dir, '--out', scratch()],
    ['diff', dir, '--repo', url],
    ['publish', dir, '--repo', url],
  ]) {
    const [program, ...rest] = [...IN_TERMINAL, process.execPath, BIN, ...args];
    assert.match((await run(program, rest)).stdout, /\r(Rendering|Comparing) \d+\/1000/, args[0]);
  }
  assert.is((await cli(['synth', dir, '--out', scratch()])).stderr, '');
});

test.run();
