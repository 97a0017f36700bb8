import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { startGitea } from '../../test/rig/gitea.ts';
import { scratch } from '../../test/rig/process.ts';
import { writeFiles } from '../../test/support/fleet.ts';
import { git, Repo } from '../../test/support/git.ts';
import { clusterFile, plainFleet, realisticFleet } from '../../test/support/large-fleets.ts';
import { command, faster, interleaved, timed, within } from './measure.ts';

const gitea = await startGitea();
const newRepo = async () => new Repo((await gitea.repository()).url, gitea.token);

async function publish({ dir, repo, cache }, ...flags) {
  assert.match(await command(['publish', dir, '--repo', repo.url, ...flags], { env: repo.env, cache }), 'Pushed');
}

/** `diff` exits 1, which `command` takes for a failure. */
async function diff({ dir, repo, cache }) {
  const said = await command(['diff', dir, '--repo', repo.url], { env: repo.env, cache }).catch(String);
  assert.match(said, 'clusters/c500');
}

/** What a team would write instead of `publish`. It renders with our `synth`, and no cache. */
async function script({ dir, repo }, { first } = {}) {
  const clone = join(scratch(), 'clone');
  await git('/', 'clone', '-q', '--depth=1', ...(first ? [] : ['--branch=rendered']), repo.gitUrl, clone);
  await command(['synth', dir, '--out', clone]);
  await git(clone, 'add', '-A');
  await git(clone, 'commit', '-qm', 'Render');
  await git(clone, 'push', '-q', 'origin', 'HEAD:refs/heads/rendered');
}

async function published(dir) {
  const target = { dir, repo: await newRepo(), cache: scratch() };
  await publish(target);
  return target;
}

let changes = 0;
const afterChange = (target, work) => () => {
  writeFiles(clusterFile(500, `change-${changes++}`), target.dir);
  return timed(() => work(target));
};

const dir = plainFleet(1000);
const intoNewRepo = (work) => async () => {
  const repo = await newRepo();
  return timed(() => work({ dir, repo }));
};
const first = await interleaved(3, {
  ours: intoNewRepo(publish),
  script: intoNewRepo((target) => script(target, { first: true })),
});
faster('First publish of 1,000', first.ours, 'Git script', first.script, 1);

const thousand = await published(dir);
for (const [kind, target] of Object.entries({ plain: thousand, realistic: await published(realisticFleet(1000)) })) {
  const times = await interleaved(3, {
    script: afterChange(target, script),
    publish: afterChange(target, publish),
    diff: afterChange(target, diff),
    uncached: afterChange({ ...target, cache: undefined }, publish),
  });
  faster(`\`diff\`, 1 of 1,000 changed, ${kind}`, times.diff, 'Git script', times.script, 5);
  faster(`\`publish\`, the same`, times.publish, 'Git script', times.script, 5);
  faster(`\`publish\`, the same with an empty cache`, times.uncached, 'Git script', times.script, 3);
}

const publishOnly = (target) => publish(target, '--only', 'clusters/c500');
const only = await interleaved(3, {
  thousand: afterChange(thousand, publishOnly),
  tenThousand: afterChange(await published(plainFleet(10_000)), publishOnly),
});
within('`publish --only` one of 10,000', only.tenThousand, 'of 1,000', only.thousand, 3);
