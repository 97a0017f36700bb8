// Runs the commands of docs/production.md, with real agents and a real Prometheus.
import { load } from 'js-yaml';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { bashArgs, ROOT, run, scratch, until } from '../rig/process.ts';
import { startPrometheus } from '../rig/prometheus.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { BIN, fleetDir, merged } from '../support/fleet.ts';
import { RingedFleet } from '../support/ringed-fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('the page on production', [...SERVER_PROGRAMS, 'git', 'prometheus', 'soak']);

const page = readFileSync(join(ROOT, 'docs/production.md'), 'utf8');
const blocks = (language) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\\n([^\`]*)\`\`\``, 'g'))].map(([, text]) => text);

test('its commands do what it says, and its check rolls a bad change back', async () => {
  const fleet = await RingedFleet.start(['dev', 'staging', 'production'], { rollout: {} });
  const [dev] = fleet.clusters;
  let isFailing = () => false;
  let errors = 0;
  const { url, query } = await startPrometheus(() =>
    fleet.clusters
      .map(
        ({ infraID }) =>
          `http_errors_total{cluster="${infraID}"} ${infraID === dev.infraID && isFailing() ? ++errors : 0}\n`,
      )
      .join(''),
  );
  await until('a rate', async () => (await query('rate(http_errors_total[5m])')).length === 3);
  // Only the server and the times differ from the page.
  const { spec } = load(
    blocks('yaml')[0].replace('https://thanos.example.com', url).replaceAll('30m', '1').replace('[5m]', '[2s]'),
  );
  const ask = async (line, soakSeconds = 1) => {
    const [own, ...others] = fleet.fleet();
    const cwd = scratch();
    symlinkSync(
      fleetDir(merged(own, { spec: merged(spec, { rollout: { soakSeconds, timeoutSeconds: 20 } }) }), ...others),
      join(cwd, 'fleet'),
    );
    const env = {
      KUBECONFIG: fleet.management.kubeconfig(),
      THANOS_TOKEN: 'thanos-secret',
      GIT_AUTHOR_NAME: 'platform-team',
      GITHUB_ACTOR: '',
    };
    const { code, stdout, stderr } = await run(
      'bash',
      bashArgs(line.replace('hcp-karpenter', `'${process.execPath}' '${BIN}'`)),
      { cwd, env },
    );
    return `${code} ${stdout}${stderr}`;
  };
  fleet.settings = { karpenter: { logLevel: 'debug' } };
  const expected = [
    /^0 [^]*Ring production, batch 1 of 1, once it is approved/,
    /^0 Waiting for the approval of build 2 for the ring production/,
    /^0 BUILD +WHEN +DEV +STAGING +PRODUCTION.*\n2 .* passed +passed +waiting/,
    /^0 Build 2 in the ring production:[^]*debug[^]*platform-team has approved build 2/,
    /^0 The rollout is complete/,
    /^0 The rollout is paused/,
    /^0 Held [^]*confirmed by 1 agent/,
    /^1 [^]*ROLLOUT \(paused\)[^]*Checkout errors, cause unknown\nTo go on, run hcp-karpenter rollout DIR --resume/,
    /^0 Resumed/,
    /^0 The rollout goes on/,
  ];
  const lines = blocks('sh').flatMap((block) => block.trim().split('\n'));
  assert.is(lines.length, expected.length);
  for (const [i, line] of lines.entries()) assert.match(await ask(line), expected[i]);

  fleet.settings = { karpenter: { logLevel: 'error' } };
  // The bootstrap records the rollout's settings, of which the soak differs below.
  const ofClusters = async () =>
    Object.entries(await fleet.repo.tree()).filter(([path]) => path.startsWith('clusters/'));
  const before = await ofClusters();
  assert.match(await ask('hcp-karpenter rollout fleet --max-seconds 3', 600), /^0 Waiting/);
  isFailing = () => true;
  assert.match(
    await ask('hcp-karpenter rollout fleet', 600),
    new RegExp(`^1 [^]*${dev.id}: The check errors fails: The value is [\\d.]+, above 0.01`),
  );
  assert.match(await ask('hcp-karpenter report fleet --format markdown'), /^1 [^]*The check errors fails[^]*retry/);
  assert.equal(
    [await ofClusters(), JSON.stringify(await fleet.repo.ledger()).includes('thanos-secret')],
    [before, false],
  );
});

test.run();
