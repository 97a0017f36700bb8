import * as assert from 'uvu/assert';
import { loadFleet } from '../../../inventory/fleet.ts';
import { adoptionDocuments, lastingSpec } from '../../../inspect/adopt/equivalents.ts';
import { checkStateReached } from '../../../delivery/observe/drained.ts';
import { fleetStatus } from '../../../delivery/observe/rows.ts';
import { formatText } from '../../../delivery/plan/diff-format.ts';
import { carryStep, handOverState } from '../../../sync/adoption/decide.ts';
import { diffOf } from '../../support/branch.ts';
import { kustomized } from '../../support/cluster.ts';
import { fleet, fleetDir, hostedCluster, nodeClass, objectsIn } from '../../support/fleet.ts';
import { HASH } from '../../support/karpenter.ts';
import { releasedText } from '../../support/released.ts';
import { problemsOf, render } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('a hand-over');
const HOSTED = { object: hostedCluster('a') };

test('is due for leftovers, and with adopt until our Karpenter has been at work; it ends only once that is stored', () => {
  const begun = { startedAt: 'then' };
  const ended = { ...begun, handedOverAt: 'now' };
  assert.equal(
    [
      { leftovers: true, hasAccess: true },
      { adopt: true },
      { adopt: true, hasAccess: true },
      {},
      { adopt: true, adoption: ended, stored: begun },
      { adopt: true, adoption: ended, stored: ended },
      { adoption: begun },
      { leftovers: true, hasAccess: true, isOurs: true },
    ].map(handOverState),
    ['due', 'due', undefined, undefined, 'begun', undefined, 'due', undefined],
  );
});

test('carries the claims of a rotation that the other agent left half done', () => {
  const annotations = {
    [HASH]: 'second',
    'hcp-karpenter.dev/rotation': JSON.stringify({ hashes: ['first', 'zeroth'] }),
  };
  const claims = [{ hash: 'first' }, { hash: 'second' }, { hash: 'zeroth', version: 'v5' }];
  const step = carryStep({ nodeClass: { metadata: { annotations }, spec: {} }, claims, userData: 'ours', amis: [] });
  assert.equal(
    [step.annotations[HASH], JSON.parse(step.annotations['hcp-karpenter.dev/rotation']).hashes],
    [null, ['second', 'first']],
  );
});

test('Git stops the Karpenter of a detached cluster, whether or not its agent runs', () => {
  const objects = objectsIn(render(fleet({ state: 'detached' }), hostedCluster('a')), '/management/');
  assert.is(objects.one('Deployment', 'hcp-karpenter').spec.replicas, 0);
});

test('status does not call a cluster detached before its agent does, nor may it be removed on that word', () => {
  const { data, metadata } = kustomized(
    render(fleet({ state: 'detached' }), hostedCluster('a')),
    'clusters/local/clusters/a',
  ).find((each) => each.data?.['config.json']);
  const statuses = [{ metadata, data: { 'status.json': releasedText('status-ready.json') } }];
  const [row] = fleetStatus({
    configs: [{ metadata, data }],
    statuses,
    agents: [{ metadata, status: { availableReplicas: 1 } }],
  });
  assert.equal([row.ready, row.reason, !!checkStateReached('detached', row)], [false, 'RevisionPending', true]);
});

test('diff says whose nodes are left without a Karpenter, and the guard lets a detached cluster go or move', async () => {
  const [active, detached] = [{}, { state: 'detached' }].map((settings) => render(fleet(settings), hostedCluster('a')));
  const verdict = async (from, ...documents) => {
    const report = await diffOf(from, fleetDir(...documents));
    return [
      formatText(report, false).includes('left running without a Karpenter in clusters/a'),
      report.unsafeRemovals.length,
    ];
  };
  const moved = [fleet({ managementCluster: 'other', adopt: true }), hostedCluster('a')];
  assert.equal(
    [
      await verdict(active, fleet({ state: 'detached' }), hostedCluster('a')),
      await verdict(detached, fleet()),
      await verdict(detached, ...moved),
      await verdict(active, ...moved),
    ],
    [
      [true, 0],
      [true, 0],
      [false, 0],
      [false, 1],
    ],
  );
});

test("a class that AutoNode gave no kubelet setting does not inherit the default class's", () => {
  const made = (name, kubelet) => ({ own: { metadata: { name }, spec: { kubelet } }, generated: nodeClass(name) });
  const classes = [
    made('default', { maxPods: 400, systemReserved: { cpu: '1', memory: '1Gi' } }),
    made('plain'),
    made('some', { systemReserved: { cpu: '2' } }),
  ];
  for (const edition of [1, 2]) {
    const [{ bootProfiles }] = loadFleet(
      fleetDir(
        fleet({ nodes: { edition } }),
        hostedCluster('a'),
        ...adoptionDocuments({ classes, hosted: HOSTED }, 'clusters/a'),
      ),
    ).clusters;
    assert.equal(
      bootProfiles.map(({ kubelet }) => kubelet),
      [undefined, { systemReserved: { cpu: '2' } }],
    );
  }
});

test('a class that finds its security group by the tag that HyperShift will remove also gets its name', () => {
  const byTag = { tags: { 'karpenter.sh/discovery': HOSTED.object.spec.infraID } };
  const generated = nodeClass('default', { spec: { securityGroupSelectorTerms: [byTag] } });
  assert.equal(lastingSpec({ generated }, { hosted: HOSTED }).securityGroupSelectorTerms, [
    byTag,
    { name: `${HOSTED.object.spec.infraID}-default-sg` },
  ]);
});

test('adopt is refused where Karpenter would start before it', () => {
  const settings = {
    adopt: true,
    karpenter: { credentials: 'tokenMinter' },
    images: { controlPlaneOperator: 'cpo:1' },
  };
  assert.match(problemsOf(fleetDir(fleet(settings), hostedCluster('a')))[0].message, 'starts before the hand-over');
});

test.run();
