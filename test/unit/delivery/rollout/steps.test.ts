// The steps of a rollout when all goes well, and what its settings and flags do to them.
import * as assert from 'uvu/assert';
import { assumeReady, forecastRollout } from '../../../../delivery/rollout/run/forecast.ts';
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
import { LEDGER, PaperRollout } from '../../../support/paper-rollout.ts';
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
    'Ring stable: change b',
    'Ring stable: change c, d',
    'Ring rest: change e',
    'Finish the rollout',
  ]);
  assert.equal([outcome, withoutLedger(paper.files)], ['completed', render(...documents(NEW))]);
  const revisionOf = (name) => JSON.parse(paper.textOf(name, 'hcp-karpenter.json')).revision;
  assert.equal(
    Object.values(paper.ledger.clusters).map(({ stops }) => stops.at(-1).revision),
    [...'abcde'].map(revisionOf),
  );
  assert.match(paper.history[2].message, '- NodePool <name>-karpenter: spec.release.image: 4.18.3 → 4.18.2');
  assert.equal((await paper.run()).steps, []);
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
  assert.equal([steps, outcome], [['Ring canary: change a'], 'halted']);
  assert.match(message, /not rolled back.\n {2}clusters\/a: OutOfSync/);
  paper.isEngineDown = false;
  paper.sync();
  assert.is((await paper.run()).outcome, 'completed');
});

test('--only needs --urgent for a change that replaces nodes, which skips the soak and not the probe', async () => {
  const paper = toward(NEW, { soakSeconds: 3600 });
  assert.match((await paper.run({ only: 'clusters/e' })).message, 'Pass --urgent too');
  const { outcome, steps } = await paper.run({ only: 'clusters/e', urgent: true, maxSeconds: 0 });
  assert.equal([outcome, steps], ['completed', ['Ring rest: probe e', 'Ring rest: change e', 'e passed']]);
  assert.match(paper.textOf('e', 'management/rollout.yaml'), 'urgent: r-');
  await paper.run();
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
    [['Remove e'], render(...documents({}, {}, 'abcd'))],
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
  const alone = (defaults) => documents(defaults, { rings: [] }, 'a');
  const moved = (state) => alone({ managementCluster: 'other', state });
  assert.match((await new PaperRollout(alone({})).aim(moved()).run()).message, 'Roll out state: detached first');
  const paper = new PaperRollout(alone({ state: 'detached' })).aim(moved());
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
  for (const name of 'bc')
    paper.rows[name] = function () {
      return {
        replacement: this.having('8192').includes(name)
          ? { changedAt: 'now', state: 'Finished', proved: true }
          : undefined,
      };
    };
  const { loader, state } = await paper.load();
  const live = await forecastRollout(loader, state, ({ entry }) => paper.observe(entry).row);
  const offline = await forecastRollout(loader, { ...state, observe: assumeReady(state.ledger) }, () => undefined);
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

test('the plan says until when a batch waits for its window, and that it needs approval', async () => {
  const replacement = { windows: [{ days: ['Sat'], start: '02:00', duration: '4h', timeZone: 'UTC' }] };
  const rollout = { rings: [RINGS[0], { ...RINGS[1], approval: true }] };
  const paper = new PaperRollout(documents({ replacement }, rollout)).aim(documents({ replacement, ...NEW }, rollout));
  const { loader, state } = await paper.load();
  const { batches, halted } = await forecastRollout(loader, state, () => undefined);
  assert.equal(
    [batches.slice(0, 3).map(({ notBefore, needsApproval }) => [notBefore, needsApproval]), halted],
    [
      [
        ['2026-01-10T02:00:00.000Z', undefined],
        [undefined, true],
        [undefined, undefined],
      ],
      undefined,
    ],
  );
});

test.run();
