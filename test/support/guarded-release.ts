// The promise of guarded replacement, from a commit to the pods. A test runs it, and so does the demo.
import * as assert from 'uvu/assert';
import { until } from '../rig/process.ts';
import { configOf } from './disruption.ts';
import { merged, release } from './fleet.ts';
import { GOOD_RELEASE, RingedFleet } from './ringed-fleet.ts';

const namesOf = (nodes) => nodes.map(({ metadata }) => metadata.name).sort();

/** `say` gets a line for each step, once it is checked. With `random`, runs and agents are killed. Gives the number of kills. */
export async function breakAWorkload(say, random) {
  const known = { first: undefined, bad: new Set(), isBadOut: false };
  const hasBadRelease = (node) => {
    known.first ??= configOf(node);
    if (known.isBadOut && configOf(node) !== known.first) known.bad.add(configOf(node));
    return known.bad.has(configOf(node));
  };
  const apps = {
    web: { replicas: 5, maxUnavailable: 2, breaksOn: hasBadRelease },
    'always-broken': { replicas: 1, breaksOn: () => true },
  };
  const settings = { replacement: { readySeconds: 4, settleSeconds: 1 } };
  const fleet = await RingedFleet.start(['canary', 'stable'], { argoCd: true, apps, settings });
  const run = () => (random ? fleet.runUnderKills(random) : fleet.runInSteps());
  const nodes = () => Promise.all(fleet.clusters.map(async ({ disruption }) => namesOf(await disruption.nodes())));
  const replaced = () => fleet.clusters.map(({ disruption }) => disruption.replaced);
  const settled = () =>
    Promise.all(
      fleet.clusters.map((each) =>
        each.condition('ReplacementHealthy', 'NotReplacing', 120).then(() => each.disruption.allRunning()),
      ),
    );
  const before = await nodes();
  say(
    'Two clusters in two rings each run a web shop on three nodes, and a workload that has always been broken. Argo CD follows the branch.',
  );

  known.isBadOut = true;
  fleet.settings = merged(settings, { nodes: { release: release('4.18.0') } });
  const bad = await run();
  assert.equal([bad.code, bad.outcome], [1, 'halted'], bad.log + bad.message);
  assert.match(bad.message, /WorkloadRegressed.*ReplicaSet shop\/web/);
  say(`A release is rolled out whose nodes join, and on which the shop's pods crash.\n${bad.log}${bad.message}`);
  await until('the bad node to go', async () => !(await fleet.clusters[0].disruption.nodes()).some(hasBadRelease));
  await settled();
  const after = await nodes();
  assert.equal(
    before.map((own, i) => own.filter((name) => !after[i].includes(name)).length),
    [1, 0],
  );
  assert.equal(
    fleet.clusters.map(({ disruption }) => disruption.workloads.mostDown.web <= 2),
    [true, true],
  );
  say(
    'It cost one node in the whole fleet, and was rolled back unattended. Every other node is still in place, and the shop is whole again.',
  );

  known.isBadOut = false;
  for (const own of replaced()) own.length = 0;
  fleet.settings = merged(settings, { nodes: { release: GOOD_RELEASE } });
  fleet.rollout.timeoutSeconds = 120;
  const good = await run();
  assert.equal([good.code, good.outcome], [0, 'completed'], good.log + good.message);
  await settled();
  assert.equal(
    replaced().map((own) => own.toSorted()),
    after,
  );
  say(
    `A good release replaces every node, each once. The workload that was broken anyway stops nothing.\n${good.log}${good.message}`,
  );
  return bad.kills + good.kills;
}
