import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { startGitea } from '../test/rig/gitea.ts';
import { scratch } from '../test/rig/process.ts';
import { hostedCluster, writeFiles, yaml } from '../test/support/fleet.ts';
import { git, Repo } from '../test/support/git.ts';
import { command, faster, largeFleet, quantile, timed } from './measure.ts';

const gitea = await startGitea();
const repo = new Repo((await gitea.repository()).url, gitea.token);
const dir = largeFleet(1000);
const publish = async (...flags) =>
  assert.match(await command(['publish', dir, '--repo', repo.url, ...flags], { env: repo.env }), 'Pushed');

async function script() {
  const clone = join(scratch(), 'clone');
  await git('/', 'clone', '-q', '--depth=1', '--branch=rendered', repo.gitUrl, clone);
  await command(['synth', dir, '--out', clone]);
  for (const args of [
    ['add', '-A'],
    ['commit', '-qm', 'Render'],
    ['push', '-q'],
  ])
    await git(clone, ...args);
}

await publish();
const ways = { script, whole: () => publish(), only: () => publish('--only', 'clusters/c500') };
const times = { script: [], whole: [], only: [] };
for (let round = 0; round < 5; round++)
  for (const [name, work] of Object.entries(ways)) {
    const aws = { resourceTags: [{ key: 'run', value: `${name}-${round}` }] };
    writeFiles({ 'clusters/c500.yaml': yaml(hostedCluster('c500', { spec: { platform: { aws } } })) }, dir);
    times[name].push(await timed(work));
  }
const [baseline, whole, only] = Object.values(times).map((each) => quantile(each, 0.5));
faster('Publish 1 changed cluster of 1,000', whole, 'Git script', baseline, 1);
faster('The same with `--only`', only, 'Git script', baseline, 3);
