import { loadAll } from 'js-yaml';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as assert from 'uvu/assert';
import { loadFleet } from '../../inventory/fleet.ts';
import { formatProblem } from '../../inventory/problems.ts';
import { ROOT } from '../rig/process.ts';
import { fleet, fleetDir, hostedCluster, merged } from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('the manual');
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const PAGES = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const anchorsOf = (path) =>
  [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('the README lists every page, and every link leads to a page and a heading', () => {
  assert.equal(
    PAGES.filter((page) => !read('README.md').includes(`(${page})`)),
    [],
  );
  for (const page of ['README.md', 'CHANGELOG.md', ...PAGES])
    for (const [link, file, anchor] of read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      assert.ok(existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor)), `${page}: ${link}`);
    }
});

for (const name of ['gpu', 'spot', 'stateful', 'new-cluster'])
  test(`the examples of ${name}.md make a fleet without a warning`, () => {
    const examples = [...read(`docs/${name}.md`).matchAll(/```yaml\n([^]*?)```/g)].flatMap(([, text]) => loadAll(text));
    const objects = examples.filter(({ kind }) => kind);
    const settings = examples
      .filter(({ kind }) => !kind)
      .reduce((all, spec) => merged(all, { spec }), fleet({ allow: [] }));
    const cluster = hostedCluster('a', { metadata: { labels: { gpu: 'true', tier: 'gold' } } });
    const { warnings, clusters } = loadFleet(fleetDir(settings, cluster, ...objects));
    assert.ok(examples.length);
    assert.equal(
      [warnings.map(formatProblem), clusters[0].nodePools.length],
      [[], objects.filter(({ kind }) => kind === 'NodePool').length],
    );
  });

test.run();
