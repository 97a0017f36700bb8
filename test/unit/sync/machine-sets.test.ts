import * as assert from 'uvu/assert';
import { toMachineSet, workerSettings } from '../../../sync/standalone/machine-sets.ts';
import { merged } from '../../support/fleet.ts';
import { suite } from '../../support/suite.ts';

const test = suite('reading worker MachineSets');
const ARM = { 'capacity.cluster-autoscaler.kubernetes.io/labels': 'kubernetes.io/arch=arm64' };

function machineSet(name, changes, annotations) {
  const value = merged(
    { ami: { id: 'ami-1' }, userDataSecret: { name: 'worker' }, subnet: { id: `subnet-${name}` } },
    changes,
  );
  return toMachineSet({ metadata: { name, annotations }, spec: { template: { spec: { providerSpec: { value } } } } });
}

const read = (sets, config) => workerSettings(sets, { architectures: ['amd64'], ...config });

test('each architecture has its own AMI, and all the subnets count', () => {
  const { amis, placement } = read([machineSet('a'), machineSet('b', { ami: { id: 'ami-2' } }, ARM)], {
    architectures: ['amd64', 'arm64'],
  });
  assert.equal(
    [amis, placement.subnetSelectorTerms],
    [{ amd64: 'ami-1', arm64: 'ami-2' }, [{ id: 'subnet-a' }, { id: 'subnet-b' }]],
  );
});

test("a filter's values are alternatives, and several filters all have to hold", () => {
  const filters = [
    { name: 'tag:zone', values: ['a', 'b'] },
    { name: 'tag:tier', values: ['private'] },
  ];
  assert.equal(
    read([machineSet('a', { subnet: { id: undefined, filters } })]).placement.subnetSelectorTerms,
    ['a', 'b'].map((zone) => ({ tags: { tier: 'private', zone } })),
  );
});

test('says why the MachineSets cannot be used', () => {
  const faults = [
    read([]),
    read([machineSet('a')], { machineSet: 'b' }),
    read([machineSet('a')], { architectures: ['amd64', 'arm64'] }),
    read([machineSet('a', { userDataSecret: undefined })]),
    read([machineSet('a', { securityGroups: [{ filters: [{ name: 'vpc-id', values: ['x'] }] }] })]),
    read([machineSet('a'), machineSet('b', { iamInstanceProfile: { id: 'other' } })]),
  ];
  assert.equal(
    faults.map(({ reason }) => reason),
    ['NoMachineSet', 'NoMachineSet', 'AMIMissing', 'MachineSetUnusable', 'MachineSetUnusable', 'MachineSetsDisagree'],
  );
});

test.run();
