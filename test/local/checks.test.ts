// The team's own checks, against a real Prometheus and real programs.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import * as assert from 'uvu/assert';
import { jobFor } from '../../delivery/publish/job.ts';
import { createChecker } from '../../delivery/rollout/run/checks.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { until } from '../rig/process.ts';
import { startPrometheus } from '../rig/prometheus.ts';
import { cli, fleet, fleetDir, hostedCluster } from '../support/fleet.ts';
import { defer } from '../support/cleanup.ts';
import { Repo } from '../support/git.ts';
import { answerJson, serve } from '../support/proxy.ts';
import { problemsOf } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite("a team's checks");

const withCheck = (check) => [
  fleet({}, { rollout: { checks: [{ name: 'own', ...check }] } }),
  hostedCluster('a.b', { spec: { infraID: 'a-x1' } }),
];

/** One look at a check, for the cluster a.b and build 7. */
async function look(check) {
  const dir = fleetDir(...withCheck(check));
  const job = jobFor(loadFleet(dir), { repo: 'https://git.example/fleet.git', token: 'git-secret' });
  const cluster = { key: 'local/clusters/a.b', ring: 'all', entry: job.fleet.clusters[0].entry };
  const { result, detail } = await createChecker(job, dir).run(cluster, 'own', 7);
  return { dir, says: `${result}${detail && `: ${detail}`}` };
}

function setEnvironment(variables) {
  Object.assign(process.env, variables);
  defer(() => Object.keys(variables).forEach((name) => delete process.env[name]));
}

test(
  'a query passes within its bounds, fails outside them, and gives no evidence otherwise',
  ['prometheus'],
  async () => {
    const series = [
      'errors{infra="a-x1",cluster="clusters/a.b"} 0.5',
      'errors{infra="other",cluster="clusters/aXb"} 9',
    ];
    const { url } = await startPrometheus(() => `${series.join('\n')}\n`);
    const own = 'errors{infra="${CLUSTER_NAME}"}';
    const cases = [
      [own, { max: 0.5 }, /^passed/],
      [own, { max: 0.4 }, /^failed: The value is 0.5, above 0.4/],
      [`scalar(${own})`, { min: 1 }, /^failed: The value is 0.5, below 1/],
      ['errors', { min: 0, max: 1 }, /^failed: The value is 9/],
      // The dot in the name matches only a dot, in each kind of string.
      ...['"', "'", '`'].map((quote) => [`errors{cluster=~${quote}\${CLUSTER}${quote}}`, { max: 1 }, /^passed/]),
      [`${own} / 0`, { max: 1 }, /^failed: The value is Infinity/],
      [`${own} * 0 / 0`, { max: 1 }, /^unknown: The value is NaN/],
      ['erors', { max: 1 }, /^unknown: The query gives no data/],
      ['errors[1m]', { max: 10 }, /^unknown: The query has to give an instant vector/],
      ['sum(', { max: 1 }, /^unknown: The server answers HTTP 400: .*parse error/],
    ];
    for (const [query, bounds, expected] of cases)
      assert.match((await look({ prometheus: { url: `${url}/`, query, ...bounds } })).says, expected, query);
  },
);

test('a partial answer, silence and a refusal are no evidence, and the token goes to the server alone', async () => {
  setEnvironment({ THANOS_TOKEN: 'thanos-secret' });
  const requests = [];
  const data = { resultType: 'vector', result: [{ value: [0, '9'] }] };
  const { url } = await serve(async (request, response) => {
    requests.push(`${request.headers.authorization} ${await text(request)}`);
    if (request.url.startsWith('/partial'))
      answerJson(response, 200, { status: 'success', data, warnings: ['A store is down.'] });
    if (request.url.startsWith('/echo'))
      answerJson(response, 403, { error: `${request.headers.authorization} is refused` });
  });
  const ask = async (path, tokenEnv = 'THANOS_TOKEN') =>
    (await look({ timeoutSeconds: 1, prometheus: { url: url + path, query: 'up', max: 1, tokenEnv } })).says;
  assert.match(await ask('/partial'), /^unknown: The answer may be partial/);
  assert.match(requests[0], /^Bearer thanos-secret .*partial_response=false/);
  assert.is(await ask('/echo'), 'unknown: The server answers HTTP 403: "Bearer *** is refused"');
  assert.match(await ask('/silent'), /^unknown/);
  assert.is(await ask('/partial', 'UNSET_TOKEN'), 'unknown: The variable UNSET_TOKEN is not set.');
});

test('a command gets the cluster, ring and build, no shell and none of our secrets, and has a time limit', async () => {
  setEnvironment({ GIT_TOKEN: 'git-secret', WRITE_TOKEN: 'git-secret', GIT_SIGNING_KEY: 'key-secret', OWN: 'kept' });
  const { dir } = await look({ command: ['sh', '-c', 'env > seen; echo "$1" >> seen', '-', '$OWN; false'] });
  const seen = readFileSync(join(dir, 'seen'), 'utf8').split('\n');
  for (const line of ['CLUSTER=clusters/a.b', 'CLUSTER_NAME=a-x1', 'RING=all', 'BUILD=7', 'OWN=kept', '$OWN; false'])
    assert.ok(seen.includes(line), line);
  assert.not.match(seen.join(), '-secret');
  const results = await Promise.all(
    [['true'], ['false'], ['sh', '-c', 'exit 3'], ['./missing']].map((command) => look({ command })),
  );
  assert.equal(
    results.map(({ says }) => says.split(':')[0]),
    ['passed', 'failed', 'unknown', 'unknown'],
  );
  const slow = await look({ timeoutSeconds: 1, command: ['sh', '-c', 'sleep 600 & echo $! > child; wait'] });
  assert.is(slow.says, 'unknown: sh did not end within 1 s.');
  const child = readFileSync(join(slow.dir, 'child'), 'utf8').trim();
  await until(
    'its child to end',
    () => !existsSync(`/proc/${child}`) || readFileSync(`/proc/${child}/stat`, 'utf8').includes(') Z'),
  );
});

test('diff, validate and --plan run no check', ['git'], async () => {
  const repo = await Repo.local();
  const [own, cluster] = withCheck({ command: ['touch', 'ran'] });
  await repo.publish([own, cluster]);
  const dir = fleetDir(
    { ...own, spec: { ...own.spec, defaults: { ...own.spec.defaults, labels: { a: 'b' } } } },
    cluster,
  );
  const env = { KUBECONFIG: join(dir, 'none') };
  await Promise.all([cli(['validate', dir]), cli(['diff', dir, '--repo', repo.url])]);
  assert.match((await cli(['rollout', dir, '--plan', '--repo', repo.url], { env })).stdout, 'then the checks own');
  assert.not.ok(existsSync(join(dir, 'ran')));
});

test('a check that could never work, or would put a secret into Git, is an error', () => {
  const query = { url: 'https://thanos.example.com', query: 'up', max: 1 };
  const cases = [
    [{}, 'Give either prometheus or command'],
    [{ command: [] }, 'Give a program'],
    [{ prometheus: { ...query, max: undefined } }, 'Give min, max or both'],
    [{ prometheus: { ...query, min: 2 } }, 'min is above max'],
    [{ prometheus: { ...query, url: 'https://me:secret@thanos.example.com' } }, 'A login does not belong in Git'],
    [{ prometheus: { ...query, tokenEnv: 'GIT_TOKEN' } }, 'That is a secret for Git'],
    [{ prometheus: { ...query, query: 'up{cluster="${NAME}"}' } }, 'only the variables'],
  ];
  for (const [check, expected] of cases)
    assert.match(problemsOf(fleetDir(...withCheck(JSON.parse(JSON.stringify(check)))))[0]?.message, expected);
});

test.run();
