import * as assert from 'uvu/assert';
import { planLimits } from '../../../sync/limits/shares.ts';
import { seeded, suite } from '../../support/suite.ts';

const test = suite("the shares of a cluster's limit");
const nodes = (length, cpu = 4) => Array.from({ length }, () => ({ cpu }));
const pool = (name, changes) => ({ name, own: {}, claims: [], hasDrift: false, isSteady: true, ...changes });
const plan = (limits, pools, favoured) => Object.fromEntries(planLimits(limits, pools, favoured));

const CASES = {
  'each pool has its usage and an equal part of the headroom': [
    [pool('a', { claims: nodes(4) }), pool('b', { claims: nodes(2) })],
    { a: { cpu: 36 }, b: { cpu: 28 } },
  ],
  "what one pool's owner does not allow goes to the others": [
    [pool('a', { own: { cpu: 8 } }), pool('b')],
    { a: { cpu: 8 }, b: { cpu: 56 } },
  ],
  'above the limit a pool keeps its usage, so that replacement goes on': [
    [pool('a', { claims: nodes(20) })],
    { a: { cpu: 80 } },
  ],
  'the limit does not follow a replacement up': [
    [pool('a', { claims: nodes(17), set: { cpu: 64 }, isSteady: false })],
    { a: { cpu: 64 } },
  ],
  'nothing is raised while a claim has no size': [
    [pool('a', { claims: [{}], set: { cpu: 10 } }), pool('b')],
    { a: { cpu: 10 }, b: { cpu: 0 } },
  ],
  'a static pool is limited by its nodes': [[pool('a', { replicas: 30, claims: nodes(2) })], { a: { nodes: 16 } }],
};
for (const [name, [pools, expected]] of Object.entries(CASES))
  test(name, () => assert.equal(plan({ cpu: 64 }, pools), expected));

test('the pool that pods wait for gets all the headroom', () =>
  assert.equal(plan({ cpu: 64 }, [pool('a'), pool('b')], 'b'), { a: { cpu: 0 }, b: { cpu: 64 } }));

test('a limit of nodes is also one of pods, which Karpenter counts within a batch', () =>
  assert.equal(plan({ nodes: 3 }, [pool('a', { maxPods: 250 })]), { a: { nodes: 3, pods: 750 } }));

test("the pools together never get more than the headroom, nor one of them more than its owner's limit", () => {
  const random = seeded();
  const upTo = (most) => Math.floor(random() * (most + 1));
  for (let round = 0; round < 500; round++) {
    const cpu = upTo(200);
    const pools = Array.from({ length: 1 + upTo(4) }, (_, index) =>
      pool(`p${index}`, { claims: nodes(upTo(8)), own: random() < 0.5 ? { cpu: upTo(60) } : {} }),
    );
    const limits = plan({ cpu }, pools, `p${upTo(8)}`);
    const used = pools.reduce((sum, { claims }) => sum + 4 * claims.length, 0);
    const lent = pools.reduce((sum, { name, claims }) => sum + Math.max(limits[name].cpu - 4 * claims.length, 0), 0);
    assert.ok(
      lent <= Math.max(cpu - used, 0) && pools.every(({ name, own }) => limits[name].cpu <= (own.cpu ?? Infinity)),
      `round ${round}`,
    );
  }
});

test.run();
