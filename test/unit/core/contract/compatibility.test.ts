import { dirname } from 'node:path';
import * as assert from 'uvu/assert';
import { toClaim, toNodeClass } from '../../../../clients/guest/objects.ts';
import { byText } from '../../../../core/base/text.ts';
import { parseConfig } from '../../../../core/contract/config.ts';
import { parseStatus } from '../../../../core/contract/status.ts';
import { parseIndex } from '../../../../core/contract/tree.ts';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { decide } from '../../../../sync/classes/decide.ts';
import { diffOf } from '../../../support/branch.ts';
import { merged, objectsIn, readTree, writeFiles } from '../../../support/fleet.ts';
import { HASH, VERSION } from '../../../support/karpenter.ts';
import { migrated, released, releasedPath, releasedText, RELEASES } from '../../../support/released.ts';
import { renderDir } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('what earlier releases stored');
const configsIn = (files) => objectsIn(files, '/management/').flatMap(({ data }) => data?.['config.json'] ?? []);

test('its fleet directory opens with every cluster, and warns only of what edition 1 leaves out of its own class, an AMI that is not pinned, and a Karpenter that has ended', async () => {
  const { clusters, skipped, warnings } = loadFleet(await migrated());
  assert.equal(
    [
      clusters.map(({ id }) => id),
      skipped,
      warnings.filter(
        ({ document, check }) =>
          !document.includes('EC2NodeClass gpu') && !['unpinned-ami', 'ended-release'].includes(check),
      ),
    ],
    [['clusters/legacy', 'clusters/shop', 'openshift-karpenter/edge'], [], []],
  );
});

for (const release of RELEASES) {
  const tree = readTree(releasedPath('rendered', release));

  test(`${release}: its indexes open whole, and between them list every file`, () => {
    const listed = [];
    for (const path of Object.keys(tree).filter((each) => each.endsWith('/hcp-karpenter.json'))) {
      const index = parseIndex(dirname(path), tree[path]);
      assert.equal(index.cluster, JSON.parse(tree[path]).cluster);
      listed.push(...index.files);
    }
    assert.equal(
      listed.sort(),
      Object.keys(tree)
        .filter((path) => path.includes('/'))
        .sort(),
    );
  });

  test(`${release}: its configs open with every setting`, () => {
    assert.is(configsIn(tree).length, 3);
    for (const text of configsIn(tree))
      assert.equal(parseConfig(text), merged(JSON.parse(text), { rbacVersion: undefined }));
  });

  test(`${release}: after a migration, diff against its tree replaces no node, and removes and refuses nothing`, async () => {
    const { nodeImpacts, unsafeRemovals, refusals, clusters } = await diffOf(tree, await migrated(release));
    assert.equal([nodeImpacts, unsafeRemovals, refusals, clusters.added, clusters.removed], [[], [], [], [], []]);
  });

  test(`${release}: what Karpenter and HyperShift hash, and the pods' selectors, are rendered as they were`, async () => {
    const lasting = (files) =>
      objectsIn(files, 'clusters/').flatMap(({ kind, metadata, spec, data }) => {
        // HyperShift hashes no nodeLabels, and a boot pool has no node to put them on.
        if (kind === 'EC2NodeClass' || kind === 'NodePool')
          return [[metadata.name, merged(spec, { nodeLabels: undefined })]];
        if (kind === 'Deployment') return [[metadata.name, spec.selector]];
        return data?.config ? [[metadata.name, data.config]] : [];
      });
    const today = Object.fromEntries(
      Object.entries(renderDir(await migrated(release))).sort(([a], [b]) => byText(a, b)),
    );
    assert.equal(lasting(today), lasting(tree));
  });
}

test('its statuses open whole, and a config of a later format does not', async () => {
  for (const name of ['status-ready', 'status-drained'])
    assert.equal(parseStatus(releasedText(`${name}.json`)), released(name));
  const [config] = configsIn(renderDir(await migrated('89df9d4'))).map((text) => JSON.parse(text));
  assert.equal(
    [config.format, config.format + 1].map((format) => !!parseConfig(JSON.stringify({ ...config, format }))),
    [true, false],
  );
});

test('an index without an edition is known for the edition that its classes have', async () => {
  const dir = await migrated('89df9d4');
  writeFiles({ 'fleet.yaml': readTree(dir)['fleet.yaml'].replace(/edition: \d,?/g, '') }, dir);
  const { refusals } = await diffOf(readTree(releasedPath('rendered', '89df9d4')), dir);
  assert.equal(
    refusals.map((text) => /move (.*) from (\d) to 3/.exec(text).slice(1)),
    [
      ['clusters/canary, clusters/moving', '1'],
      ['clusters/shop', '2'],
    ],
  );
});

test('its rotation record still carries a claim over to the present hash', () => {
  const { nodeClasses, claimBeforeRotation } = released('guest-objects');
  const nodeClass = toNodeClass(nodeClasses[0]);
  const { userData, amiSelectorTerms } = nodeClass.spec;
  const situation = { nodeClass, userData, amis: amiSelectorTerms.map(({ id }) => id), preserveNodes: true };
  const { patches } = decide({ ...situation, claims: [toClaim(claimBeforeRotation)] });
  const { [HASH]: hash, [VERSION]: version } = nodeClass.metadata.annotations;
  assert.equal(
    patches.map(({ annotations }) => annotations),
    [{ [HASH]: hash, [VERSION]: version }],
  );
});

test.run();
