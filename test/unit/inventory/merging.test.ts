import * as assert from 'uvu/assert';
import { mergeNodeSpec } from '../../../inventory/settings.ts';
import { fleet, fleetDir, hostedCluster } from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('merging settings, and releases by digest');
const DIGEST = `quay.io/openshift-release-dev/ocp-release@sha256:${'a'.repeat(64)}`;

test('a role displaces an instance profile, but a tag named role displaces nothing', () => {
  const under = { instanceProfile: 'workers', tags: { instanceProfile: 'kept' } };
  assert.equal(mergeNodeSpec(under, { role: 'nodes', tags: { role: 'web' } }), {
    role: 'nodes',
    tags: { instanceProfile: 'kept', role: 'web' },
  });
});

test('a release by digest is checked if the status has its version, and otherwise says that it is not', () => {
  const messages = (status) => {
    const cluster = hostedCluster('a', { spec: { release: { image: DIGEST } }, status });
    return problemsOf(fleetDir(fleet({ karpenter: { version: '1.0.7' } }), cluster))
      .map(({ message }) => message)
      .join();
  };
  assert.match(messages(undefined), 'does not name its version, so it is not checked');
  assert.match(messages({ version: { history: [{ image: DIGEST, version: '4.20.1' }] } }), /4\.20/);
});

test.run();
