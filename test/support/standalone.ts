// A standalone cluster, on the guest's API server, with the MachineSets that its installer would have made.
import { randomBytes } from 'node:crypto';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { clusters } from '../rig/servers.ts';
import { standIn } from '../rig/upstream.ts';
import { defer } from './cleanup.ts';
import { Cluster } from './cluster.ts';
import { infrastructure, lifecycle, merged, nodePool, objectsIn } from './fleet.ts';

const MACHINE_API = 'openshift-machine-api';
export const byName = (name) => ({ filters: [{ name: 'tag:Name', values: [name] }] });

export class Standalone extends Cluster {
  infraID = `s${randomBytes(3).toString('hex')}`;
  namespace = 'openshift-karpenter';
  id = `${this.namespace}/${this.infraID}`;
  source = infrastructure(this.infraID);
  documents = [lifecycle(), nodePool('general')];
  guest = clusters().guest;
  management = this.guest;

  async install() {
    const { guest } = this;
    await this.emptyGuest();
    await guest.establish([standIn('machine.openshift.io/v1beta1', 'MachineSet')]);
    await guest.apply(ref('Namespace', MACHINE_API));
    await guest.remove(ref('MachineSet', `${MACHINE_API}/`));
    await this.writeUserData('{"ignition":{"version":"3.2.0"}}');
    for (const zone of ['a', 'b']) await this.machineSet(zone);
    await this.sync({ kubectl: true });
    defer(async () => {
      for (const kind of ['ConfigMap', 'Deployment']) await guest.remove(this.here(kind));
      // The next hosted cluster on this server has a policy of the same name, and another user in it.
      const policies = objectsIn(this.tree, '/management/').filter(({ kind }) =>
        kind.startsWith('ValidatingAdmission'),
      );
      for (const policy of policies) await guest.remove(policy);
    });
    return this;
  }

  writeUserData(userData) {
    this.userData = userData;
    return this.guest.apply({ ...ref('Secret', `${MACHINE_API}/worker-user-data`), stringData: { userData } });
  }

  machineSet(zone, changes, labels) {
    const value = {
      ami: { id: AMIS.amd64 },
      userDataSecret: { name: 'worker-user-data' },
      iamInstanceProfile: { id: `${this.infraID}-worker-profile` },
      subnet: byName(`${this.infraID}-private-${zone}`),
      securityGroups: [byName(`${this.infraID}-node`)],
    };
    const metadata = { labels: { 'machine.openshift.io/cluster-api-machine-role': 'worker', ...labels } };
    return this.guest.apply({
      ...ref('MachineSet', `${MACHINE_API}/worker-${zone}`),
      spec: { template: { metadata, spec: { providerSpec: { value: merged(value, changes) } } } },
    });
  }
}
