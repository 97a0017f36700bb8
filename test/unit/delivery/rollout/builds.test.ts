// What a rollout makes of real files: builds, brakes, a lost ledger, and the ledgers of earlier releases.
import * as assert from 'uvu/assert';
import { sealFault } from '../../../../core/contract/bundle.ts';
import { VERSION } from '../../../../core/contract/names.ts';
import { parseLedger } from '../../../../core/contract/stored/ledger.ts';
import { prepareHoldNotices } from '../../../../delivery/publish/hold-notices.ts';
import { diffOf } from '../../../support/branch.ts';
import {
  fleet,
  fleetDir,
  hostedCluster,
  merged,
  nodePool,
  objectsIn,
  readTree,
  release,
} from '../../../support/fleet.ts';
import { failing, LEDGER, PaperRollout } from '../../../support/paper-rollout.ts';
import { releasedPath } from '../../../support/released.ts';
import { render, withoutLedger } from '../../../support/render.ts';
import { rejects, suite } from '../../../support/suite.ts';

const test = suite("a rollout's builds");
const BAD = { nodes: { release: release('4.18.2') } };
const HAS_BAD = ':4.18.2';
const HAS_DEBUG = 'value: debug';
const DEBUG = { karpenter: { logLevel: 'debug' } };
const RINGS = [
  { name: 'canary', match: { name: 'a' } },
  { name: 'early', match: { name: 'b' } },
];

const documents = (defaults, { rollout, names = 'abc', pools = [nodePool('general')], infraID } = {}) => [
  fleet(defaults, { rollout: { rings: RINGS, ...rollout } }),
  ...[...names].map((name) => hostedCluster(name, name === 'a' && infraID ? { spec: { infraID } } : {})),
  ...pools,
];
const toward = (defaults, options) => new PaperRollout(documents({}, options)).aim(documents(defaults, options));

/** Has a cluster fail for as long as its files hold a text. */
function breaks(paper, name, text = HAS_BAD) {
  paper.rows[name] = () => (paper.having(text).includes(name) ? failing() : {});
  return paper;
}

test('rollback restores every byte, says which revision that is for, and keeps the release from publish too', async () => {
  const paper = toward(BAD);
  const before = paper.files;
  await paper.run({ until: 'canary' });
  const { outcome, steps } = await paper.rollBack();
  assert.equal([outcome, steps, withoutLedger(paper.files)], ['rolledBack', ['Roll back a', 'a went back'], before]);
  assert.match(paper.history.at(-2).files['clusters/local/clusters/a/management/rollout.yaml'], 'rollback: r-');
  await rejects(paper.publish({ only: 'clusters/c' }), 'would get a change that has failed');
  await rejects(paper.aim(documents({}, { names: 'abcd' })).publish(), 'would get a change that has failed');
  assert.equal([(await paper.aim(documents(BAD)).retry()).outcome, paper.having(HAS_BAD)], ['completed', 'abc']);
});

test('rollback undoes a publish, and a publish that was merged as a pull request', async () => {
  const paper = toward(DEBUG);
  const before = paper.files;
  await paper.publish();
  assert.equal(
    [(await paper.run()).steps, (await paper.rollBack()).steps[0], withoutLedger(paper.files)],
    [[], 'Roll back a, b and 1 more', before],
  );
  await paper.aim(documents()).run();
  paper.edit(render(...documents(BAD)));
  paper.sync();
  await paper.rollBack();
  assert.equal(withoutLedger(paper.files), before);
});

test('a canary that got a release by publish --only, and broke, keeps it from the others', async () => {
  const paper = breaks(toward(BAD), 'a');
  await paper.publish({ only: 'clusters/a' });
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', 'a']);
});

test('a canary that a pull request has broken keeps its release from the others, also on a branch that has never had a ledger', async () => {
  const paper = breaks(toward(BAD), 'a');
  paper.edit(Object.fromEntries(Object.entries(render(...documents(BAD))).filter(([path]) => path.includes('/a/'))));
  paper.sync();
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', 'a']);
  paper.rows = {};
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['completed', 'abc']);
});

test("a failed change stays away although a cluster's infraID is a word of its files", async () => {
  for (const infraID of ['release', 'debug', 'name']) {
    const paper = breaks(toward({ ...BAD, ...DEBUG }, { infraID }), 'a');
    assert.equal([(await paper.run()).outcome, (await paper.run()).steps, paper.having(HAS_BAD)], ['halted', [], '']);
  }
});

test('a change within two items of a list that have the same key is gated, and a mere reordering ends', async () => {
  const taint = (value, effect) => ({ key: 'team', value, effect });
  const withTaints = (...taints) =>
    documents({}, { pools: [nodePool('general', { spec: { template: { spec: { taints } } } })] });
  const [first, second] = [taint('shop', 'NoSchedule'), taint('shop', 'NoExecute')];
  const paper = breaks(new PaperRollout(withTaints(first, second)), 'a', 'value: bad');
  assert.equal(
    [(await paper.aim(withTaints(second, first)).run()).outcome, withoutLedger(paper.files)],
    ['completed', render(...withTaints(second, first))],
  );
  assert.equal(
    [(await paper.aim(withTaints(taint('bad', 'NoExecute'), first)).run()).outcome, paper.having('value: bad')],
    ['halted', ''],
  );
});

test('a freeze and a higher limit reach clusters whose release waits for its window, and a lower limit does not', async () => {
  const windows = [{ days: ['Sat'], start: '02:00', duration: '4h', timeZone: 'UTC' }];
  const freezes = [{ from: '2026-01-09', until: '2026-01-11', timeZone: 'UTC' }];
  const source = (nodes, replacement, limits) =>
    documents({ ...nodes, replacement }, { pools: [nodePool('general', { spec: { limits } })] });
  const paper = new PaperRollout(source({}, { windows }, { cpu: '100', memory: '400Gi' }));
  await paper.aim(source(BAD, { windows }, { cpu: '100', memory: '400Gi' })).run({ maxSeconds: 0 });
  const wanted = source(BAD, { windows, freezes }, { cpu: '200', memory: '300Gi' });
  const { message } = await paper.aim(wanted).run({ maxSeconds: 0 });
  const expected = render(...source({}, { windows, freezes }, { cpu: '200', memory: '400Gi' }));
  for (const file of ['management/operator.yaml', 'guest/node-pools.yaml'])
    assert.is(paper.textOf('c', file), expected[`clusters/local/clusters/c/${file}`]);
  const [{ files, options }] = objectsIn(paper.files, 'c/kustomization.yaml')[0].configMapGenerator;
  const bundle = Object.fromEntries(files.map((file) => [file.slice('guest/'.length), paper.textOf('c', file)]));
  assert.equal(
    [sealFault(options.annotations['hcp-karpenter.dev/files'], bundle), paper.having(HAS_BAD)],
    [undefined, ''],
  );
  assert.match(message, '2026-01-17T02:00');
  assert.equal(
    [(await paper.run({ maxSeconds: 0 })).steps, (await paper.run({ maxSeconds: 2e6 })).outcome],
    [[], 'completed'],
  );
  assert.equal(withoutLedger(paper.files), render(...wanted));

  const { steps } = await paper.aim(source(BAD, { windows }, { cpu: '300', memory: '300Gi' })).run({ maxSeconds: 0 });
  assert.equal(steps, ['Update a, b and 1 more, which needs no gate']);
});

test("an edit by hand is mended through the gates, and someone else's file is left alone", async () => {
  const paper = toward(DEBUG);
  await paper.run();
  const [own, foreign] = ['management/karpenter.yaml', 'NOTES.md'].map((file) => `clusters/local/clusters/b/${file}`);
  paper.edit({ [own]: paper.files[own].replace(HAS_DEBUG, 'value: error'), [foreign]: 'Ours.' });
  assert.equal(
    [(await paper.run()).steps[0], withoutLedger(paper.files)],
    ['Ring early: change b', { ...render(...documents(DEBUG)), [foreign]: 'Ours.' }],
  );
  assert.equal((await paper.run()).steps, []);
});

test('a build that fails in a cluster whose files were edited by hand meanwhile is barred all the same', async () => {
  const paper = breaks(toward(DEBUG), 'a', HAS_DEBUG);
  await paper.run({ maxSeconds: 0 });
  const own = 'clusters/local/clusters/a/management/karpenter.yaml';
  paper.edit({ [own]: paper.files[own].replace('periodSeconds: 10', 'periodSeconds: 9') });
  await paper.run({ maxSeconds: 0 });
  const { outcome, steps } = await paper.run();
  assert.equal([outcome, steps.filter((step) => step.includes('change')), paper.having(HAS_DEBUG)], ['halted', [], '']);
});

test('an edit by hand after an approval keeps no later build from the ring', async () => {
  const rollout = { rings: [RINGS[0], { ...RINGS[1], approval: true }] };
  const approve = () => paper.run({ goal: 'record', act: { type: 'approve', ring: 'early', by: 'someone' } });
  const paper = toward(DEBUG, { rollout });
  await paper.run();
  await approve();
  const own = 'clusters/local/clusters/b/management/karpenter.yaml';
  paper.edit({ [own]: paper.files[own].replace('periodSeconds: 10', 'periodSeconds: 9') });
  assert.match((await paper.aim(documents(BAD, { rollout })).run()).message, 'Waiting for the approval of build');
  await approve();
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['completed', 'abc']);
});

test('builds that no cluster has or can go back to are dropped, beyond the last 20', async () => {
  const source = (cpu) => [
    fleet({}, { overrides: [{ match: { name: 'a' }, settings: { labels: { n: `n${cpu}` } } }] }),
    hostedCluster('a'),
    hostedCluster('b'),
  ];
  const paper = new PaperRollout(source(0));
  for (let i = 1; i <= 23; i++) await paper.aim(source(i)).publish();
  const numbers = paper.ledger.builds.map(({ number }) => number);
  assert.equal(numbers, [1, ...Array.from({ length: 20 }, (_, i) => i + 5)]);
  assert.equal(
    [...paper.repository.refs.keys()].flatMap((ref) => parseInt(ref.split('/')[3]) || []),
    numbers,
  );
});

test('what a build says of its own changes is believed only by the version that has written it', async () => {
  const probesAfter = async (rewrite) => {
    const paper = toward(BAD);
    await paper.run({ goal: 'record', act: { type: 'pause', reason: 'A look.', by: 'someone' } });
    await paper.run();
    const { open } = paper.repository;
    paper.repository.open = async (id) => {
      const tree = await open(id);
      const text = await tree.text('changes.json');
      return text
        ? tree.edited([['changes.json', rewrite(text.replace(/"probes":\[\[.*?\]\]/g, '"probes":[]'))]])
        : tree;
    };
    await paper.run({ goal: 'record', act: { type: 'resume' } });
    return (await paper.run()).steps.filter((step) => step.includes('probe'));
  };
  assert.equal(await probesAfter((text) => text), []);
  assert.equal(await probesAfter((text) => text.replace(VERSION, '0.0.1')), ['Ring canary: probe a']);
});

test('a branch that has been deleted is not made anew', async () => {
  const paper = toward(BAD);
  paper.repository.fetch = async () => ({ tree: paper.repository.emptyTree });
  const running = await paper.run();
  paper.observations['*'] = { error: 'No route.' };
  const unknown = await paper.run();
  assert.equal([running.outcome, unknown.outcome, paper.subjects], ['refused', 'refused', []]);
  assert.match(running.message, 'The branch lacks clusters/a');
});

for (const [name, text] of Object.entries({ deleted: undefined, damaged: '{"format": 3, "clus' }))
  test(`a ledger that is ${name} is rebuilt from the history, with its halt`, async () => {
    const paper = breaks(toward(BAD), 'a');
    await paper.run();
    const { ledger } = paper;
    paper.edit({ [LEDGER]: text });
    const { outcome, steps } = await paper.run();
    assert.equal([outcome, steps, paper.ledger], ['halted', ["Restore the ledger from the branch's history"], ledger]);
  });

test('a branch that is squashed to a commit without the ledger is refused, until a person starts anew', async () => {
  const paper = breaks(toward(BAD), 'a');
  await paper.run();
  paper.history.splice(0, Infinity, { files: withoutLedger(paper.files), message: 'Squash' });
  await rejects(paper.run(), 'is missing');
  await rejects(paper.publish({ allAtOnce: true }), 'is missing');
  await paper.aim(documents()).publish({ endRollout: true });
  assert.is((await paper.aim(documents(DEBUG)).run()).outcome, 'completed');
});

test('a copy of the repository without the builds is refused in the middle of a rollout, and goes on at rest', async () => {
  const paper = toward(DEBUG);
  await paper.run({ until: 'canary' });
  const refs = new Map(paper.repository.refs);
  paper.repository.refs.clear();
  await rejects(paper.run(), 'push refs/hcp-karpenter/* to it too');
  paper.repository.refs = refs;
  await paper.run();
  paper.repository.refs.clear();
  assert.equal([(await paper.aim(documents(BAD)).run()).outcome, paper.having(HAS_BAD)], ['completed', 'abc']);
});

/** The branch as 0.2.0 left it: `names` have the bad release from its last rollout, and the ledger has these fields. */
function leftByEarlierRelease(names, entries, fields = {}) {
  const paper = toward(BAD, { rollout: { soakSeconds: 600 } });
  const after = render(...documents(BAD));
  const revisionOf = (name) => JSON.parse(after[`clusters/local/clusters/${name}/hcp-karpenter.json`]).revision;
  const tried = (name, batch) => ({
    revision: revisionOf(name),
    change: 'c',
    ring: RINGS[batch - 1].name,
    rollout: 4,
    batch,
    base: '0',
    wasReady: true,
  });
  const clusters = Object.fromEntries(
    Object.entries(entries).map(([name, entry], i) => [
      `local/clusters/${name}`,
      { tried: names.includes(name) ? tried(name, i + 1) : undefined, ...entry },
    ]),
  );
  const changes = { c: { parts: ['x.y'], lines: [], replacesNodes: true } };
  const ledger = {
    format: 2,
    target: 't',
    rollout: 4,
    underWay: true,
    batch: 2,
    probed: [],
    failures: [],
    proofs: {},
    changes,
    clusters,
    ...fields,
  };
  const files = Object.entries(after).filter(([path]) => names.includes(path.split('/')[3]));
  paper.edit({ ...Object.fromEntries(files), [LEDGER]: JSON.stringify(ledger) });
  paper.sync();
  return paper;
}

test('a ledger of format 2 goes on in the middle of its soak, and keeps its way back', async () => {
  const soaking = {
    phase: 'soaking',
    since: '2026-01-05T11:55:00Z',
    soakingSince: '2026-01-05T11:55:00Z',
    readyMark: '2025-01-01T00:00:00Z',
  };
  const [forward, back, late] = [0, 1, 2].map(() => leftByEarlierRelease('ab', { a: {}, b: soaking }));
  await forward.run({ maxSeconds: 299 });
  assert.is(forward.having(HAS_BAD), 'ab');
  await forward.run({ maxSeconds: 1 });
  await back.rollBack();
  await breaks(late, 'a').run();
  assert.equal(
    [forward, back, late].map((paper) => paper.having(HAS_BAD)),
    ['abc', '', 'b'],
  );
  assert.equal([forward.ledger.format, withoutLedger(back.files)], [3, back.history[0].files]);
});

test('a ledger of format 2 keeps its failures and its consents', async () => {
  const failures = [
    {
      parts: ['x.y'],
      lines: ['NodePool <name>-karpenter: spec.release.image: 4.18.3 → 4.18.2'],
      message: 'It broke a.',
    },
  ];
  const barred = leftByEarlierRelease('', {}, { failures });
  assert.match((await barred.aim(documents({ ...BAD, ...DEBUG })).run()).message, 'It broke a.');
  await rejects(barred.publish({ allAtOnce: true }), 'It broke a.');
  assert.is((await barred.aim(documents(DEBUG)).run()).outcome, 'completed');

  const halted = leftByEarlierRelease('a', { a: { phase: 'failed' } }, { failures });
  assert.match((await halted.run()).message, 'clusters/a still has the change');
  assert.equal([(await halted.rollBack()).outcome, halted.having(HAS_BAD)], ['rolledBack', '']);

  // The digest that 0.2.0 wrote for "it has left the fleet, and is drained first".
  const leaving = leftByEarlierRelease('', { c: { consent: '58dbe720' } }).aim(documents({}, { names: 'ab' }));
  assert.equal((await leaving.run()).steps.slice(0, 2), ['Ring rest: drain c', 'Remove c']);
});

test('the record of format 1 opens with its batch, and its final halt bars a change of nodes until --retry', async () => {
  const record = JSON.parse(readTree(releasedPath('rendered', '89df9d4'))[LEDGER]);
  const { phase, tried } = parseLedger(JSON.stringify(record)).clusters['local/clusters/canary'];
  assert.equal(
    [phase, tried.revision, tried.base],
    ['applying', record.batch.clusters[0].revision, record.batch.clusters[0].base],
  );
  const paper = toward(BAD);
  paper.edit({ [LEDGER]: JSON.stringify(merged(record, { halted: { final: true } })) });
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', '']);
  assert.is((await paper.retry()).outcome, 'completed');
});

test('diff says when a change will not move and why, and when it begins in a later ring', async () => {
  const paper = breaks(toward(BAD), 'a');
  const notices = async (source) => {
    const { tree } = await paper.repository.fetch();
    const report = await diffOf(paper.files, fleetDir(...source), { findHolds: await prepareHoldNotices(tree, '') });
    const own = report.notices.filter(({ kind }) => kind === 'will-wait' || kind === 'begins-in-later-ring');
    return own.map(({ message, clusters }) => `${clusters.map((name) => name.at(-1)).join('')}: ${message}`).join('\n');
  };
  const onlyFor = (name, settings) => [
    merged(documents()[0], { spec: { overrides: [{ match: { name }, settings }] } }),
    ...documents().slice(1),
  ];
  const freezes = [{ from: '2020-01-01', until: '2999-01-01', timeZone: 'UTC' }];
  assert.is(await notices(documents(BAD)), '');
  assert.match(await notices(onlyFor('b', BAD)), /^b: This change of nodes begins in the ring early/);
  assert.match(
    await notices(documents({ ...BAD, replacement: { freezes } })),
    /^abc: .* the freeze that lasts through 2999-01-01/,
  );
  await paper.run();
  assert.match(
    await notices(documents({ ...BAD, ...DEBUG })),
    /^a: This has what failed.*\nbc: A failure in local.clusters.a is open/,
  );
  assert.is(await notices(onlyFor('c', DEBUG)), '');
});

test.run();
