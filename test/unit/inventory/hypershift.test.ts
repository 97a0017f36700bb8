// What HyperShift and the Machine Config Operator do, where that is not what one would assume.
import * as assert from 'uvu/assert';
import { proxiedNodesWarning } from '../../../core/contract/node-proxy.ts';
import { fleet, fleetDir, hostedCluster, objectsIn, release } from '../../support/fleet.ts';
import { problemsOf, render } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('HyperShift as it is');
const messages = (...documents) =>
  problemsOf(fleetDir(...documents))
    .map(({ message }) => message)
    .join('\n');

test('OpenShift 5.0 counts as 4.23, for the skew of nodes and for the range of Karpenter', () => {
  const five = hostedCluster('a', { spec: { release: { image: release('5.0.1') } } });
  assert.is(messages(fleet({ nodes: { release: release('4.22.3') } }), five), '');
  assert.match(messages(fleet({ nodes: { release: release('4.18.3') } }), five), '4.18.3');
  assert.match(messages(fleet({ karpenter: { version: '1.0.12' } }), five), 'a cluster runs 5.0');
});

test('a kubelet field from which no payload is built is an error', () => {
  for (const kubelet of [
    { clusterDNS: ['10.0.0.10'] },
    { featureGates: { A: true } },
    { memorySwap: { swapBehavior: 'NoSwap' } },
  ])
    assert.match(messages(fleet({ nodes: { kubelet } }), hostedCluster('a')), 'OpenShift refuses this field');
});

test('an OpenshiftEC2NodeClass of OpenShift 4.20 gives the same class as one of today', () => {
  const classFrom = (version, spec) => {
    const document = {
      apiVersion: `karpenter.hypershift.openshift.io/${version}`,
      kind: 'OpenshiftEC2NodeClass',
      metadata: { name: 'own' },
      spec,
    };
    return objectsIn(render(fleet(), hostedCluster('a'), document), '/guest/').one('EC2NodeClass', 'own').spec;
  };
  const volume = (ebs) => [{ deviceName: '/dev/xvda', ebs }];
  const early = classFrom('v1beta1', {
    detailedMonitoring: true,
    blockDeviceMappings: volume({ volumeSize: '200Gi', volumeType: 'gp3' }),
  });
  assert.equal(
    early,
    classFrom('v1', { monitoring: 'Detailed', blockDeviceMappings: volume({ volumeSizeGiB: 200, volumeType: 'GP3' }) }),
  );
  assert.is(early.detailedMonitoring, true);
});

test('nodes that reach the API server through a proxy get a warning, unless noProxy exempts it', () => {
  const warns = (proxy) => !!proxiedNodesWarning(hostedCluster('a', { spec: { configuration: { proxy } } }));
  const httpsProxy = 'http://proxy.example.com:3128';
  assert.equal([{ httpsProxy }, { httpsProxy, noProxy: 'kubernetes' }, {}].map(warns), [true, false, false]);
});

test.run();
