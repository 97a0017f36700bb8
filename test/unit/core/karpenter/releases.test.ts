import * as assert from 'uvu/assert';
import { crdsFor } from '../../../../core/karpenter/crds.ts';
import { getCapabilities } from '../../../../core/karpenter/releases.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("Karpenter's releases");

test('a capability changes at the release that the table names, and lasts', () => {
  const across = (capability, ...versions) => versions.map((version) => getCapabilities(version)[capability]);
  assert.equal(across('needsUnregisteredTaint', '1.0.7', '1.0.13', '1.0.14', '1.1.0'), [true, true, false, false]);
  assert.equal(across('writesObservedGeneration', '1.0.14', '1.1.0', '1.10.0'), [false, true, true]);
  assert.equal(across('hashesCa', '1.2.0', '1.11.3', '1.12.0', '1.99.0'), [false, false, true, true]);
  assert.equal(
    across('newestOpenShift', '1.1.10', '1.4.4', '1.5.8', '1.8.8', '1.12.2', '1.14.1'),
    [18, 19, 20, 21, 22, 23],
  );
});

test('two settings came with 1.6.2 and 1.7.0', () => {
  const has = (setting, ...versions) => versions.map((version) => getCapabilities(version).settings.includes(setting));
  assert.equal(has('disableDryRun', '1.6.1', '1.6.2'), [false, true]);
  assert.equal(has('disableClusterStateObservability', '1.6.9', '1.7.0'), [false, true]);
});

test('a feature gate adds its CRD only in a release that has it', () => {
  const extra = (version) =>
    crdsFor(version, { NodeOverlay: true, CapacityBuffer: true })
      .slice(3)
      .map(({ spec }) => spec.names.kind);
  assert.equal(['1.0.7', '1.9.2', '1.14.1'].map(extra), [[], ['NodeOverlay'], ['NodeOverlay', 'CapacityBuffer']]);
});

test.run();
