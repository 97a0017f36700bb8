import * as assert from 'uvu/assert';
import { isoTime } from '../../../../core/base/clock.ts';
import { parseConsent } from '../../../../delivery/plan/guards.ts';
import { forecastOf } from '../../../../delivery/rollout/forecast.ts';
import { Stopwatch } from '../../../../delivery/rollout/stopwatch.ts';
import {
  fleet,
  fleetDir,
  hostedCluster,
  infrastructure,
  lifecycle,
  merged,
  nodePool,
  objectsIn,
  release,
} from '../../../support/fleet.ts';
import { PaperRollout } from '../../../support/paper-rollout.ts';
import { problemsOf, render } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('the steps of a rollout');
const inRing = (name, ring) => hostedCluster(name, { metadata: { labels: { ring } } });
const CLUSTERS = [
  inRing('a', 'canary'),
  inRing('b', 'stable'),
  inRing('c', 'stable'),
  inRing('d', 'stable'),
  inRing('e', 'other'),
];
const DEBUG = { karpenter: { logLevel: 'debug' } };
const OLDER = { nodes: { release: release('4.18.1') } };
const BROKEN = {
  ready: false,
  reason: 'NoAvailablePod',
  message: 'No pod.',
  conditions: [
    { type: 'Ready', status: 'False' },
    { type: 'KarpenterAvailable', status: 'False', reason: 'NoAvailablePod', remedy: 'Look.' },
  ],
};

function documents(
  settings,
  { canary, stable, overrides, ...rollout } = {},
  others = [...CLUSTERS, nodePool('general')],
) {
  const rings = [
    { name: 'canary', match: { labels: { ring: 'canary' } }, ...canary },
    { name: 'stable', match: { selector: 'ring in (canary,stable)' }, batchSize: 2, ...stable },
  ];
  return [fleet(settings, { overrides, rollout: { rings, ...rollout } }), ...others];
}

const rolloutTo = (...args) => new PaperRollout(documents({}), documents(...args));

/** A rollout whose canary has been published, and has applied that. */
async function afterCanary(...args) {
  const rollout = rolloutTo(...args);
  await rollout.next();
  rollout.sync();
  return rollout;
}

test('go ring by ring and batch by batch, probe a change once, and leave exactly the rendered fleet', async () => {
  const rollout = rolloutTo(OLDER);
  assert.equal(await rollout.steps(), [
    'Ring canary: probe a',
    'Ring canary: change a',
    'Ring stable: change b, c',
    'Ring stable: change d',
    'Ring rest: change e',
    'Finish the rollout',
  ]);
  assert.equal(rollout.files, render(...documents(OLDER)));
});

test('probe each distinct change, every cluster or none, as the settings say, and nothing that keeps its nodes', async () => {
  const probes = async (...args) =>
    (await rolloutTo(...args).steps()).flatMap((step) => /probe (.*)/.exec(step)?.[1] ?? []).join('');
  const overrides = [{ match: { name: 'c' }, settings: { nodes: { kubelet: { maxPods: 300 } } } }];
  const ownProfile = { nodes: { instanceProfile: '${CLUSTER_NAME}-new' } };
  assert.equal(
    [
      await probes(OLDER, { overrides }),
      await probes(ownProfile),
      await probes(OLDER, { probe: 'every' }),
      await probes(OLDER, { probe: 'never' }),
      await probes(DEBUG),
    ],
    ['ac', 'a', 'abcde', '', ''],
  );
});

test('a probe only adds to its cluster, and a failed one says its step and is withdrawn', async () => {
  const rollout = rolloutTo(OLDER);
  const before = rollout.files;
  await rollout.next();
  assert.equal(
    Object.keys(rollout.files)
      .filter((path) => rollout.files[path] !== before[path])
      .map((path) => path.split('/').at(-1))
      .sort(),
    ['hcp-karpenter-rollout.json', 'hcp-karpenter.json', 'kustomization.yaml', 'probe.yaml'],
  );
  assert.is(objectsIn(rollout.files, 'probe.yaml').one('NodePool').spec.release.image, release('4.18.1'));
  rollout.reportProbe({ result: 'Failed', step: 'Registration', message: 'No Node.', remedy: 'Look.', removed: false });
  assert.match(await rollout.next(), 'to be removed');
  rollout.sights.a.probe.removed = true;
  assert.is(
    await rollout.next(),
    'halt: The probe in clusters/a (amd64, class default, pool general) stopped at the step Registration. No Node. It launched i-1. Remedy: Look.',
  );
  assert.equal(
    [merged(rollout.files, { 'hcp-karpenter-rollout.json': undefined }), rollout.record.halted.final],
    [before, true],
  );
});

test('the result of another probe does not count, nor does Ready at an older revision', async () => {
  const probing = rolloutTo(OLDER);
  await probing.next();
  probing.reportProbe({ result: 'Passed', id: 'earlier' });
  assert.match(await probing.next(), 'to begin the probe');

  const rollout = rolloutTo(DEBUG);
  await rollout.next();
  assert.is(await rollout.next(), 'wait: clusters/a to be Ready at the new revision');
  await rollout.clock.advance(1_800_000);
  assert.match(await rollout.next(), /^halt: .*\n {2}clusters\/a: OutOfSync/);
});

test('a cluster that stops being Ready halts it after a grace, also once its ring has passed', async () => {
  const rollout = await afterCanary(DEBUG);
  await rollout.next();
  rollout.sync();
  rollout.sights.a = BROKEN;
  assert.match(await rollout.next(), /^wait/);
  await rollout.clock.advance(60_000);
  assert.match(
    await rollout.next(),
    /^halt: Ring canary.*\n {2}clusters\/a: KarpenterAvailable is False \(NoAvailablePod\): No pod. Remedy: Look.$/,
  );
});

test('maxUnhealthy counts across the batches of a ring', async () => {
  const rollout = await afterCanary(DEBUG, { stable: { maxUnhealthy: 1 } });
  const breakAndGoOn = async (name) => {
    rollout.sync();
    rollout.sights[name] = BROKEN;
    await rollout.next();
    await rollout.clock.advance(60_000);
    return rollout.next();
  };
  await rollout.next();
  assert.is(await breakAndGoOn('b'), 'Ring stable: change d');
  assert.match(await breakAndGoOn('d'), /^halt: Ring stable has 2 clusters/);
});

test('a cluster that was unhealthy before comes last and holds nothing up, but a ring needs a witness', async () => {
  const rollout = rolloutTo(DEBUG);
  rollout.sights.b = BROKEN;
  assert.equal((await rollout.steps()).slice(1, 3), ['Ring stable: change c, d', 'Ring stable: change b']);

  const blind = rolloutTo(DEBUG);
  blind.sights.a = BROKEN;
  assert.match((await blind.steps()).at(-1), 'wait: a cluster of ring canary');
  await blind.clock.advance(1_800_000);
  assert.match(await blind.next(), 'nothing shows that the change works');
});

test('a management cluster that does not answer is not health, whatever maxUnhealthy allows', async () => {
  const rollout = await afterCanary(DEBUG, { maxUnhealthy: 9 });
  rollout.sights.a = { error: 'Cannot reach it.' };
  assert.is(await rollout.next(), 'wait: the management cluster local to answer');
  await rollout.clock.advance(1_800_000);
  assert.match(await rollout.next(), /^halt: .*does not answer.*Cannot reach it/);
});

test('the soak outlasts a restart, begins anew when Ready does, and --until stops after it', async () => {
  const rollout = await afterCanary(DEBUG, { canary: { soakSeconds: 600 } });
  await rollout.clock.advance(599_000);
  rollout.stopwatch = new Stopwatch(rollout.clock);
  assert.is(await rollout.next('canary'), 'wait: the soak of ring canary');
  await rollout.clock.advance(1000);
  assert.is(await rollout.next('canary'), 'pause: stable');
  rollout.sights.a = {
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: isoTime(rollout.clock.now() - 1000) }],
  };
  assert.is(await rollout.next(), 'wait: the soak of ring canary');
});

test('waitForNodes gives Karpenter time to find the drift, and then waits until it is over', async () => {
  const rollout = await afterCanary(OLDER, { probe: 'never', waitForNodes: true });
  const after = async (ms, nodesCurrentSince) => {
    await rollout.clock.advance(ms);
    rollout.sights.a = { nodesCurrentSince };
    return (await rollout.next()).slice(0, 4);
  };
  assert.equal(
    [await after(0, '2025-01-01T00:00:00Z'), await after(60_000), await after(0, isoTime(rollout.clock.now()))],
    ['wait', 'wait', 'Ring'],
  );
});

test('a newer commit takes over the batch that has not passed, although it does not change it', async () => {
  const rollout = await afterCanary(DEBUG);
  rollout.sights.a = BROKEN;
  rollout.aim(documents(DEBUG, { overrides: [{ match: { name: 'e' }, settings: { monitoring: false } }] }));
  assert.equal(await rollout.steps(), [
    'Ring canary: check what an earlier rollout changed',
    'wait: clusters/a to be Ready at the new revision',
  ]);
});

test('a cluster that has left is drained as state: draining would, and goes only once that is proved', async () => {
  for (const others of [[CLUSTERS[0]], [infrastructure('edge'), lifecycle()]]) {
    const rollout = new PaperRollout([fleet(), ...others], [fleet()]);
    assert.match((await rollout.steps()).join(), /^Ring all: drain \S+,wait: \S+ to be drained$/);
    const draining = render(fleet({ state: 'draining' }), ...others);
    assert.equal(objectsIn(rollout.files, '/management/').slice(), objectsIn(draining, '/management/').slice());
    rollout.sights.a = rollout.sights.edge = {
      reason: 'Drained',
      conditions: [{ type: 'TeardownHealthy', reason: 'TeardownComplete' }],
    };
    assert.match(await rollout.next(), /^Ring all: remove/);
  }
});

test('a renamed pool needs consent and a probe of its heir, and the plan counts the nodes of tenants too', async () => {
  const rollout = rolloutTo({ nodes: { role: 'new' } }, {}, [...CLUSTERS, nodePool('renamed')]);
  rollout.sights.a = {
    pools: [
      { name: 'general', nodeClass: 'default', nodes: 3 },
      { name: 'theirs', nodeClass: 'default', nodes: 2 },
      { name: 'apart', nodeClass: 'own', nodes: 7 },
    ],
  };
  const forecast = async (...selectors) =>
    forecastOf(await rollout.bearings(), rollout.policy, rollout.look, parseConsent(selectors));
  const { batches, nodes, refusals } = await forecast('ring=stable', '');
  assert.equal(
    [batches[0].probes[0].trials, nodes, batches[1].clusters[0].nodes],
    [['amd64, class default, pool renamed'], { replaced: 2, mayBeReplaced: 0, removed: 3, vcpus: 0 }, undefined],
  );
  assert.match(
    refusals.join(),
    /removes nodes of clusters\/a \(guest NodePool general: retired[^)]*\), clusters\/e \([^)]*\)\. To agree/,
  );
  assert.equal((await forecast('*')).refusals, []);
});

test('rings are checked when the fleet is read', () => {
  const messages = (rings) =>
    problemsOf(fleetDir(fleet({}, { rollout: { rings } }), CLUSTERS[0]))
      .map(({ message }) => message)
      .join();
  const match = { name: 'a' };
  assert.match(
    messages([
      { name: 'one', match },
      { name: 'one', match },
    ]),
    'a name of its own',
  );
  assert.match(messages([{ name: 'rest', match }]), 'Choose another name');
  assert.match(messages([{ name: 'one', match: { labels: { ring: 'canery' } } }]), 'matches no cluster');
});

test.run();
