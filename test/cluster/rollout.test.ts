// `rollout` with real agents. test/unit/delivery/rollout has its decisions.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { startGitea } from '../rig/gitea.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { instanceState } from '../support/aws.ts';
import { cliJson, fleetDir, merged, nodePool } from '../support/fleet.ts';
import { git, Repo } from '../support/git.ts';
import { breakAWorkload } from '../support/guarded-release.ts';
import { render } from '../support/render.ts';
import { GOOD_RELEASE, releaseTwice, RingedFleet } from '../support/ringed-fleet.ts';
import { rejects, seeded, suite } from '../support/suite.ts';

const test = suite('a rollout', [...SERVER_PROGRAMS, 'git']);
const ARGO_CD = ['argocd', 'redis-server', 'kustomize', 'isolation'];

test(
  'stops a bad release at one node, and takes a good one to the end, through Argo CD',
  [...ARGO_CD, 'soak'],
  async () => {
    const { subjects } = await releaseTwice(() => {});
    assert.equal(
      subjects
        .slice(1)
        .filter((subject) => /probe clusters|change|Halt|Finish/.test(subject))
        .map((subject) => subject.replace(/clusters\/r\w+-/g, '')),
      [
        'Ring canary: probe 1',
        'Halt the rollout',
        'Ring canary: probe 1',
        'Ring canary: change 1',
        'Ring rest: change 2',
        'Ring rest: change 3',
        'Finish the rollout',
      ],
    );
  },
);

test('and does the same while it and the agents are killed at random', [...ARGO_CD, 'stress'], async () => {
  const { kills, subjects } = await releaseTwice(() => {}, seeded());
  assert.ok(kills >= 6, `${kills} kills`);
  assert.is(subjects.filter((subject) => /probe clusters|change/.test(subject)).length, 5);
});

test(
  'a release that breaks a workload costs one node in the whole fleet, and a good one replaces each node once',
  [...ARGO_CD, 'soak'],
  () => breakAWorkload(() => {}),
);

test('and that too while the rollout and the agents are killed at random', [...ARGO_CD, 'stress'], async () => {
  assert.ok((await breakAWorkload(() => {}, seeded())) >= 6);
});

test('probes each architecture with a tainted claim of no pool, before anything real changes; two runs take each step once', async () => {
  const fleet = await RingedFleet.start(['canary']);
  const [cluster] = fleet.clusters;
  fleet.settings = { nodes: { architectures: ['amd64', 'arm64'] } };
  await fleet.run();
  const requirements = [
    { key: 'karpenter.k8s.aws/instance-category', operator: 'In', values: ['c', 'm'], minValues: 2 },
  ];
  fleet.documents = [nodePool('general', { spec: { template: { spec: { requirements } } } })];
  fleet.settings = merged(fleet.settings, { nodes: { release: GOOD_RELEASE } });
  const plan = await fleet.run('--plan');
  assert.equal(plan.batches[0].probes[0].trials, [
    'amd64, class default, pool general',
    'arm64, class default, pool general',
  ]);

  const held = (await cluster.nodeClass()).spec;
  const jobs = [await fleet.begin(), await fleet.begin()];
  await until('the second node', () => fleet.launches().length === 2);
  assert.equal([(await cluster.nodeClass()).spec, cluster.karpenter.everDrifted.size], [held, 0]);
  assert.equal(
    (await Promise.all(jobs.map((job) => job.result()))).map(({ outcome }) => outcome),
    ['completed', 'completed'],
  );

  const [{ claim, nodeClass }, arm] = fleet.launches();
  assert.equal(
    [
      claim.spec.taints,
      claim.metadata.ownerReferences,
      claim.spec.requirements[0],
      arm.claim.spec.requirements.find(({ key }) => key === 'kubernetes.io/arch').values,
    ],
    [
      [{ key: 'hcp-karpenter.dev/probe', effect: 'NoSchedule' }],
      undefined,
      merged(requirements[0], { minValues: undefined }),
      ['arm64'],
    ],
  );
  const configOf = ({ spec }) => /VersionHash","value":"(\w+)/.exec(spec.userData)[1];
  assert.equal(
    [configOf(nodeClass) === configOf({ spec: held }), configOf(nodeClass)],
    [false, configOf(await cluster.nodeClass())],
  );
  assert.equal((await fleet.subjects()).filter((subject) => /probe clusters|change|Finish/.test(subject)).slice(-3), [
    `Ring canary: probe ${cluster.id}`,
    `Ring canary: change ${cluster.id}`,
    'Finish the rollout',
  ]);
  await fleet.isClean();
});

test('withdraws a probe that cannot launch at once, stays halted until --retry, and lets a probe expire without an agent', async () => {
  const fleet = await RingedFleet.start(['canary']);
  const [cluster] = fleet.clusters;
  fleet.settings = { nodes: { release: GOOD_RELEASE } };
  cluster.cloud.fault = 'refuse';
  assert.match((await fleet.run()).message, /step Launch. EC2 refuses it. Unauthorized.*Remedy: Check the class/);
  await rejects(fleet.repo.publish(fleet.fleet()), 'would get a change that has failed');
  const again = await fleet.run();
  assert.equal([again.code, again.commits], [1, []]);
  await fleet.isClean();
  await cluster.ready();

  cluster.cloud.fault = 'never Ready';
  fleet.rollout.timeoutSeconds = 8;
  const job = await fleet.begin('--retry');
  await until('the node', async () => (await cluster.status()).probe.step === 'NodeReady');
  await Promise.all([job.stop(), cluster.agent.stop()]);
  await until(
    'the instance to be terminated',
    async () => (await instanceState(fleet.launches()[0].id)) === 'terminated',
  );
  await cluster.startAgent();
  assert.match((await fleet.run()).message, /step NodeReady. Its Node is not Ready/);
  assert.is(fleet.launches().length, 1);
});

test('rolls a failed batch back with the condition and its remedy, and keeps publish out before and after', async () => {
  const fleet = await RingedFleet.start(['canary']);
  const [cluster] = fleet.clusters;
  fleet.rollout = { ...fleet.rollout, probe: 'never', soakSeconds: 600, timeoutSeconds: 8 };
  const before = render(...fleet.fleet());

  fleet.settings = { nodes: { release: GOOD_RELEASE } };
  const job = await fleet.begin();
  await until('the soak', () => job.stderr.includes('the soak of ring canary'));
  await rejects(fleet.repo.publish([...fleet.fleet(), nodePool('other')]), '--end-rollout');
  await cluster.surroundings.change({ pods: { 'hcp-karpenter': 'down' } });
  await until('the rollback', () => job.stderr.includes('roll back'));
  await cluster.surroundings.change();
  const { code, message } = await job.result();
  assert.is(code, 1);
  assert.match(
    message,
    new RegExp(`${cluster.id}: KarpenterAvailable is False \\(NoAvailablePod\\).*Remedy: See: kubectl[^]*--retry`),
  );
  await until('the way back to end', async () => (await fleet.run()).commits.length === 0);
  assert.equal(await fleet.repo.tree(), before);
  await rejects(fleet.repo.publish(fleet.fleet()), 'rollout --retry');
});

test('rollback undoes a complete rollout, and its plan changes nothing', async () => {
  const fleet = await RingedFleet.start(['canary']);
  const before = await fleet.repo.tree();
  fleet.settings = { karpenter: { logLevel: 'debug' } };
  assert.is((await fleet.run()).outcome, 'completed');
  const rollback = (...flags) =>
    cliJson(['rollback', fleetDir(...fleet.fleet()), '--kubeconfig', fleet.kubeconfig, ...flags], {
      env: fleet.repo.env,
    });
  const commits = await fleet.repo.commits();
  assert.equal(
    [(await rollback('--plan')).clusters.changed, await fleet.repo.commits()],
    [[fleet.clusters[0].id], commits],
  );
  const { code, outcome } = await rollback();
  assert.equal([code, outcome, await fleet.repo.tree()], [0, 'rolledBack', before]);

  // The ledger is found again in the history of a real repository.
  const clone = await fleet.repo.clone();
  await git(clone, 'rm', '-q', 'hcp-karpenter-rollout.json');
  await git(clone, 'commit', '-qm', 'Tidy up');
  await git(clone, 'push', '-q');
  assert.match((await fleet.run()).message, 'rolled back by hand');
});

test('drains a cluster that has left the fleet, and removes it, but only with consent', async () => {
  const fleet = await RingedFleet.start(['canary']);
  const [cluster] = fleet.clusters;
  fleet.members = [];
  const refused = await fleet.run();
  assert.equal([refused.code, (await fleet.subjects()).length], [2, 1]);
  assert.match(refused.error, `removes nodes of ${cluster.id}`);
  const { outcome, log } = await fleet.run('--allow-node-removal', 'ring=canary');
  assert.is(outcome, 'completed', log);
  assert.equal((await fleet.subjects()).slice(1), [`Ring canary: drain ${cluster.id}`, `Remove ${cluster.id}`]);
  assert.equal(await cluster.guest.list(ref('NodeClaim')), []);
});

test('on a protected branch, each step waits for its merge', ['gitea', 'soak'], async () => {
  const gitea = await startGitea();
  const { url, api } = await gitea.repository();
  const fleet = await RingedFleet.start(['canary'], { repo: new Repo(url, gitea.token) });
  await api('POST', 'branch_protections', { rule_name: 'rendered' });
  fleet.settings = { nodes: { release: GOOD_RELEASE } };
  const closed = await fleet.begin('--pull-request');
  await until('the pull request', () => api('PATCH', 'pulls/1', { state: 'closed' }));
  assert.match((await closed.result()).message, 'closed without a merge');

  const job = await fleet.begin('--pull-request-if-protected');
  const merge = (number) =>
    until('the merge', () => api('POST', `pulls/${number}/merge`, { Do: 'squash' }).then(() => true));
  const proposes = (run, number) =>
    until(
      `pull request ${number}`,
      () => run.stderr.includes(`pulls/${number} to be merged`) || run.code !== undefined,
    );
  let number = 2;
  for (await proposes(job, number); job.code === undefined; await proposes(job, ++number)) {
    assert.equal([(await fleet.subjects()).length, fleet.launches().length], [number - 1, number > 2 ? 1 : 0]);
    await merge(number);
  }
  assert.equal([(await job.result()).outcome, await fleet.repo.tree()], ['completed', render(...fleet.fleet())]);

  // A rollback has a pull request of its own, which the next run neither overwrites nor overtakes.
  const args = [
    'rollback',
    fleetDir(...fleet.fleet()),
    '--kubeconfig',
    fleet.kubeconfig,
    '--pull-request',
    '--max-seconds',
    '1',
  ];
  assert.is((await cliJson(args, { env: fleet.repo.env })).outcome, 'waiting');
  fleet.settings = merged(fleet.settings, { karpenter: { logLevel: 'debug' } });
  assert.match((await fleet.run('--pull-request')).message, 'to be merged or closed');
  await merge(number);
  assert.not.match(JSON.stringify(await fleet.repo.tree()), GOOD_RELEASE);
});

test.run();
