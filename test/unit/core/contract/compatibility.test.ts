import { dirname } from 'node:path';
import * as assert from 'uvu/assert';
import * as z from 'zod';
import { byText } from '../../../../core/base/text.ts';
import { parseConfig } from '../../../../core/contract/config.ts';
import { parseStatus } from '../../../../core/contract/status.ts';
import { parseIndex } from '../../../../core/contract/tree.ts';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { formatMarkdown, formatText } from '../../../../delivery/plan/diff-format.ts';
import { decide } from '../../../../sync/classes/decide.ts';
import { toClaim, toNodeClass } from '../../../../sync/guest-objects.ts';
import { diffOf } from '../../../support/branch.ts';
import { merged, objectsIn, readTree, writeFiles } from '../../../support/fleet.ts';
import { HASH, VERSION } from '../../../support/karpenter.ts';
import { released, releasedPath, releasedText } from '../../../support/released.ts';
import { renderDir } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('what 0.1.0 stored');
const tree = readTree(releasedPath('rendered'));
const configsIn = (files) => objectsIn(files, '/management/').flatMap(({ data }) => data?.['config.json'] ?? []);

test('its fleet directory opens with every cluster, and warns only of what edition 1 leaves out of its own class, and of an AMI that is not pinned', () => {
  const { clusters, skipped, warnings } = loadFleet(releasedPath('fleet'));
  assert.equal(
    [
      clusters.map(({ id }) => id),
      skipped,
      warnings.filter(({ document, field }) => !document.includes('EC2NodeClass gpu') && !field.endsWith('amis')),
    ],
    [['clusters/legacy', 'clusters/shop', 'openshift-karpenter/edge'], [], []],
  );
});

test('its indexes open whole, and between them list every file', () => {
  const listed = [];
  for (const path of Object.keys(tree).filter((each) => each.endsWith('/hcp-karpenter.json'))) {
    const index = parseIndex(dirname(path), tree[path]);
    assert.equal(index.cluster, JSON.parse(tree[path]).cluster);
    listed.push(...index.files);
  }
  assert.equal(listed.sort(), Object.keys(tree).sort());
});

test('its configs and statuses open whole', () => {
  assert.is(configsIn(tree).length, 3);
  for (const text of configsIn(tree)) assert.equal(parseConfig(text), JSON.parse(text));
  for (const name of ['status-ready', 'status-drained'])
    assert.equal(parseStatus(releasedText(`${name}.json`)), released(name));
});

test('diff against its tree replaces no node, and removes no cluster', async () => {
  const { nodeImpacts, unsafeRemovals, clusters } = await diffOf(tree, releasedPath('fleet'));
  assert.equal([nodeImpacts, unsafeRemovals, clusters.added, clusters.removed], [[], [], [], []]);
});

test('diff names the hosted clusters that would get the present Role and keep the image of its agent', async () => {
  const report = await diffOf(tree, releasedPath('fleet'));
  assert.equal(report.agentsNotUpgraded, ['clusters/legacy', 'clusters/shop']);
  assert.match(formatText(report, false), /^images\.agent stays .* in clusters\/legacy, clusters\/shop\n/m);
  assert.match(formatMarkdown(report), /images\.agent stays .* in `clusters\/legacy`, `clusters\/shop`\./);
});

test('it names none once the image changes too, nor when the branch is already of this release', async () => {
  const fleetWith = (before, after) =>
    writeFiles({
      ...readTree(releasedPath('fleet')),
      'fleet.yaml': releasedText('fleet/fleet.yaml').replace(before, after),
    });
  const reports = [
    await diffOf(tree, fleetWith('hcp-karpenter:0.1.0', 'hcp-karpenter:next')),
    await diffOf(renderDir(releasedPath('fleet')), fleetWith('gracefulSeconds: 60', 'gracefulSeconds: 61')),
  ];
  for (const { clusters, agentsNotUpgraded } of reports)
    assert.equal([clusters.changed.length, agentsNotUpgraded], [3, []]);
});

test("what Karpenter and HyperShift hash, and the pods' selectors, are rendered as they were", () => {
  const lasting = (files) =>
    objectsIn(files, 'clusters/').flatMap(({ kind, metadata, spec, data }) => {
      // HyperShift hashes no nodeLabels, and a boot pool has no node to put them on.
      if (kind === 'EC2NodeClass' || kind === 'NodePool')
        return [[metadata.name, merged(spec, { nodeLabels: undefined })]];
      if (kind === 'Deployment') return [[metadata.name, spec.selector]];
      return data?.config ? [[metadata.name, data.config]] : [];
    });
  const today = Object.fromEntries(Object.entries(renderDir(releasedPath('fleet'))).sort(([a], [b]) => byText(a, b)));
  assert.equal(lasting(today), lasting(tree));
});

test("its agent's schema takes today's configs", () => {
  const schema = z.fromJSONSchema(released('config.schema'));
  const configs = configsIn(renderDir(releasedPath('fleet'))).map((text) => JSON.parse(text));
  assert.equal(
    [...configs, { ...configs[0], format: 2 }].map((config) => schema.safeParse(config).success),
    [true, true, true, false],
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
