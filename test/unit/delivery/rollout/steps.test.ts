// The steps of a rollout when all goes well, and what its settings and flags do to them.
import * as assert from 'uvu/assert';
import { assumeReady, forecastRollout } from '../../../../delivery/rollout/forecast.ts';
import {
  fleet,
  hostedCluster,
  infrastructure,
  lifecycle,
  merged,
  nodePool,
  objectsIn,
  release,
} from '../../../support/fleet.ts';
import { failing, LEDGER, PaperRollout } from '../../../support/paper-rollout.ts';
import { render, withoutLedger } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('the steps of a rollout');
const RINGS = [
  { name: 'canary', match: { name: 'a' } },
  { name: 'stable', match: { names: ['b', 'c', 'd'] }, batchSize: 2 },
];
const NEW = { nodes: { release: release('4.18.2') } };
const DEBUG = { karpenter: { logLevel: 'debug' } };

const documents = (defaults, rollout, names = 'abcde', more = [nodePool('general')]) => [
  fleet(defaults, { rollout: { rings: RINGS, soakSeconds: 0, timeoutSeconds: 600, ...rollout } }),
  ...[...names].map((name) => hostedCluster(name)),
  ...more,
];
const toward = (defaults, rollout, names) =>
  new PaperRollout(documents({}, rollout, names)).aim(documents(defaults, rollout, names));

test('go ring by ring and batch by batch, probe a change once, and leave the rendered fleet and a ledger', async () => {
  const paper = toward(NEW);
  const { outcome, steps } = await paper.run();
  assert.equal(steps, [
    'Ring canary: probe a',
    'Ring canary: change a',
    'Ring stable: change b, c',
    'Ring stable: change d',
    'Ring rest: change e',
    'Finish the rollout',
  ]);
  assert.equal([outcome, withoutLedger(paper.files)], ['completed', render(...documents(NEW))]);
  const revisionOf = (name) => JSON.parse(paper.textOf(name, 'hcp-karpenter.json')).revision;
  assert.equal(
    Object.values(paper.ledger.clusters).map(({ proved }) => proved),
    [...'abcde'].map(revisionOf),
  );
  assert.match(paper.history[2].message, '- NodePool <name>-karpenter: spec.release.image: 4.18.3 → 4.18.2');
  assert.equal((await paper.run()).steps, []);
});

test('with no settings, a change goes to one cluster, soaks for a minute, and then to four times as many as have passed', async () => {
  const plain = (defaults) => [
    fleet(defaults),
    ...[...'abcdefghijklmnopqrstuvwxyz'].map((name) => hostedCluster(name)),
  ];
  const paper = new PaperRollout(plain()).aim(plain(DEBUG));
  const began = paper.now;
  await paper.run();
  const batches = Object.values(paper.ledger.clusters).map(({ tried }) => tried.batch);
  assert.equal(
    [[1, 2, 3, 4].map((n) => batches.filter((each) => each === n).length), paper.now - began],
    [[1, 4, 20, 1], 4 * 60_000],
  );
});

test('many short runs make the same commits as one long one', async () => {
  const [long, short] = [0, 1].map(() => toward(NEW, { soakSeconds: 300 }));
  await long.run();
  let runs = 1;
  for (; (await short.run({ maxSeconds: 60 })).outcome === 'waiting'; runs++) short.now += 120_000;
  assert.equal([short.subjects, runs > 4], [long.subjects, true]);
});

test('probe each distinct change, every cluster or none, as the settings say, and nothing that keeps its nodes', async () => {
  const probed = async (paper) =>
    (await paper.run()).steps.flatMap((step) => /probe (\w)/.exec(step)?.[1] ?? []).join('');
  const [own, ...others] = documents(NEW);
  const overrides = [{ match: { name: 'c' }, settings: { nodes: { release: release('4.18.1') } } }];
  const papers = [
    toward({}).aim([merged(own, { spec: { overrides } }), ...others]),
    toward(NEW, { probe: 'every' }),
    toward(NEW, { probe: 'never' }),
    toward(DEBUG),
  ];
  assert.equal(await Promise.all(papers.map(probed)), ['ac', 'abcde', '', '']);
});

test("a probe changes only the rollout's own file, and a failed one says its step and leaves every file as it was", async () => {
  const paper = toward(NEW);
  const before = paper.files;
  await paper.step();
  assert.equal(
    Object.keys(paper.files)
      .filter((path) => paper.files[path] !== before[path])
      .sort(),
    ['clusters/local/clusters/a/management/rollout.yaml', LEDGER],
  );
  paper.probes = () => ({ result: 'Failed', step: 'Registration', message: 'No Node.', remedy: 'Look.' });
  const { outcome, message } = await paper.run();
  assert.match(
    message,
    /probe in clusters\/a \(amd64, class default, pool general\) stopped at the step Registration. No Node. It launched i-1/,
  );
  assert.equal([outcome, withoutLedger(paper.files)], ['halted', before]);
});

test('the result of another probe does not count, nor does Ready at an older revision', async () => {
  const paper = toward(NEW);
  paper.probes = () => ({ id: 'earlier', result: 'Passed' });
  assert.equal((await paper.run({ maxSeconds: 120 })).steps, ['Ring canary: probe a']);
  Object.assign(paper, { probes: () => ({ result: 'Passed' }), isEngineDown: true });
  const { steps, outcome, message } = await paper.run();
  assert.equal([steps, outcome, paper.ledger.failures], [['Ring canary: change a'], 'halted', []]);
  assert.match(message, /not rolled back.\n {2}clusters\/a: OutOfSync/);
  paper.isEngineDown = false;
  paper.sync();
  assert.is((await paper.run()).outcome, 'completed');
});

test('the soak begins anew after a break that no run has seen, and one that never ends halts', async () => {
  const paper = toward(DEBUG, { soakSeconds: 300 });
  const readyAgain = () =>
    (paper.rows.a = { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: String(paper.now) }] });
  await paper.run({ maxSeconds: 240 });
  readyAgain();
  assert.equal((await paper.run({ maxSeconds: 240 })).steps, ['Ring canary: soak a']);
  let result;
  do {
    readyAgain();
    result = await paper.run({ maxSeconds: 240 });
  } while (result.outcome === 'waiting');
  assert.equal([result.outcome, paper.having('value: debug')], ['halted', 'a']);
  assert.match(result.message, 'did not stay Ready');
});

test('maxUnhealthy lets a ring go on without a cluster, unless that is the only one to have tried the change', async () => {
  const brokenByChange = (name) => ({
    [name]: function () {
      return this.having('value: debug').includes(name) ? failing() : {};
    },
  });
  const results = [];
  for (const name of 'ba') {
    const paper = Object.assign(toward(DEBUG, { maxUnhealthy: 1 }), { rows: brokenByChange(name) });
    results.push([(await paper.run()).outcome, paper.having('value: debug')]);
  }
  assert.equal(results, [
    ['completed', 'abcde'],
    ['halted', ''],
  ]);
});

test('an unready cluster proves nothing: it gets a change after another has, or by --only', async () => {
  const paper = Object.assign(toward(DEBUG), { rows: { b: failing() } });
  assert.equal((await paper.run()).steps.slice(1, 3), ['Ring stable: change c, d', 'Ring stable: change b']);

  const canary = Object.assign(toward(DEBUG), { rows: { a: failing() } });
  const { outcome, message } = await canary.run();
  assert.equal([outcome, canary.having('value: debug')], ['halted', '']);
  assert.match(message, 'pass --only clusters/a');
  await canary.run({ only: 'clusters/a' });
  assert.is(canary.having('value: debug'), 'a');
});

test('waitForNodes waits for drift to end, and a complete rollout says how many nodes are still old', async () => {
  const drifted = { pools: [{ name: 'general', nodes: 5, drifted: 2 }] };
  const waiting = Object.assign(toward(NEW, { waitForNodes: true }), { rows: { a: drifted } });
  assert.is((await waiting.run({ maxSeconds: 300 })).message, 'the nodes of clusters/a');
  assert.match(
    (await Object.assign(toward(NEW), { rows: { a: drifted } }).run()).message,
    'yet to replace 2 old nodes',
  );
});

test('--until stops after a ring, and --skip puts a cluster off until a later run', async () => {
  const paper = toward(DEBUG);
  assert.equal([(await paper.run({ until: 'canary' })).outcome, paper.having('value: debug')], ['paused', 'a']);
  const { outcome, putOff } = await paper.run({ skip: 'clusters/c' });
  assert.equal([outcome, putOff, paper.having('value: debug')], ['completed', ['clusters/c'], 'abde']);
  assert.equal((await paper.run()).steps, ['Ring stable: change c', 'Finish the rollout']);
});

test('--only needs --urgent for a change that replaces nodes, which skips the soak and not the probe', async () => {
  const paper = toward(NEW, { soakSeconds: 3600 });
  assert.match((await paper.run({ only: 'clusters/e' })).message, 'Pass --urgent too');
  const { outcome, steps } = await paper.run({ only: 'clusters/e', urgent: true, maxSeconds: 0 });
  assert.equal([outcome, steps], ['completed', ['Ring rest: probe e', 'Ring rest: change e', 'e passed']]);
  assert.match(paper.history.at(-2).files['clusters/local/clusters/e/management/rollout.yaml'], 'urgent: r-');
  assert.not.match(paper.textOf('e', 'management/rollout.yaml'), 'urgent');
});

test('a cluster that leaves needs consent once, is drained by one file, and is removed when that is proved', async () => {
  const paper = toward({}).aim(documents({}, {}, 'abcd'));
  const before = paper.files;
  assert.equal([(await paper.run({ consent: 'clusters/a' })).outcome, paper.subjects], ['refused', []]);
  paper.rows.e = { reason: 'Draining' };
  assert.equal((await paper.run({ consent: 'clusters/e', maxSeconds: 60 })).steps, ['Ring rest: drain e']);
  assert.equal(
    Object.keys(before).filter((path) => paper.files[path] !== before[path]),
    ['clusters/local/clusters/e/management/rollout.yaml'],
  );
  paper.rows = {};
  assert.equal(
    [(await paper.run()).steps, withoutLedger(paper.files)],
    [['Remove e', 'Finish the rollout'], render(...documents({}, {}, 'abcd'))],
  );
});

test('a cluster that comes back during its drain is active again', async () => {
  const paper = Object.assign(toward({}).aim(documents({}, {}, 'abcd')), { rows: { e: { reason: 'Draining' } } });
  await paper.run({ consent: '*', maxSeconds: 60 });
  paper.rows = {};
  await paper.aim(documents()).run();
  assert.equal(withoutLedger(paper.files), render(...documents()));
});

test('on a standalone cluster the drain brings its own admission policy, or a webhook where there are none', async () => {
  const kinds = async (defaults) => {
    const paper = new PaperRollout([fleet(defaults), infrastructure('edge'), lifecycle(), hostedCluster('a')]);
    await paper.aim([fleet(defaults), hostedCluster('a')]).step({ consent: '*' });
    return objectsIn(paper.files, 'edge/management/rollout.yaml').map(({ kind }) => kind);
  };
  assert.equal(await Promise.all([{}, { admissionPolicies: false }].map(kinds)), [
    ['ConfigMap', 'ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'],
    ['ConfigMap', 'ValidatingWebhookConfiguration'],
  ]);
});

test('a cluster moves only once it is detached', async () => {
  const moved = (state) => documents({ managementCluster: 'other', state }, {}, 'a');
  assert.match((await toward({}, {}, 'a').aim(moved()).run()).message, 'Roll out state: detached first');
  const paper = new PaperRollout(documents({ state: 'detached' }, {}, 'a')).aim(moved());
  paper.rows.a = { ready: false, reason: 'Detaching' };
  assert.is((await paper.run()).outcome, 'halted');
  paper.rows.a = { ready: false, reason: 'Detached' };
  await paper.run();
  assert.equal(
    Object.keys(paper.files).filter((path) => path.endsWith('a/kustomization.yaml')),
    ['clusters/other/clusters/a/kustomization.yaml'],
  );
});

test('the plan has the batches that the rollout then makes, with or without statuses, and counts the nodes of tenants too', async () => {
  const paper = toward({}).aim(
    documents({ nodes: { kubelet: { podPidsLimit: 8192 } } }, {}, 'abcde', [nodePool('renamed')]),
  );
  const pool = (name, nodes) => ({ name, nodeClass: 'default', nodes, drifted: 0, vcpus: 2 * nodes });
  paper.rows.a = { pools: [pool('general', 3), pool('theirs', 2)] };
  const { branch, state } = await paper.load();
  const live = await forecastRollout(state, branch, ({ entry }) => paper.observe(entry).row);
  const offline = await forecastRollout({ ...state, observe: assumeReady(state.clusters) }, branch, () => undefined);
  const batches = (forecast) =>
    forecast.batches.map(
      ({ ring, clusters }) => `Ring ${ring}: change ${clusters.map(({ name }) => name.at(-1)).join(', ')}`,
    );
  const made = (await paper.run({ consent: '*' })).steps.filter((step) => step.includes(': change'));
  assert.equal([batches(live), batches(offline)], [made, made]);
  assert.equal(
    [live.batches[0].probes[0].trials, live.nodes, live.refusals.length],
    [['amd64, class default, pool renamed'], { replaced: 2, mayBeReplaced: 0, removed: 3, vcpus: 10 }, 1],
  );
});

test.run();
