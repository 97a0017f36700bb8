// One cluster as the doctor sees it. Each fact is fetched when a link first needs it, and once.
import { Ec2 } from '../../clients/aws/ec2.ts';
import { once } from '../../core/base/once.ts';
import { GUEST_ACCOUNT, NAMES, WEB_IDENTITY_AUDIENCE } from '../../core/contract/names.ts';
import type { Condition } from '../../core/contract/status.ts';
import type { Subject } from './subject.ts';
import { KubeClient } from '../../clients/kube/client.ts';
import { fromFiles } from '../../clients/kube/kubeconfig.ts';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  NODE_CLAIMS,
  NODE_CLASSES,
  ROLE_BINDINGS,
  within,
  type DataObject,
  type Deployment,
} from '../../clients/kube/resources.ts';
import { toClaim, toNodeClass, type RawClaim, type RawClass } from '../../clients/guest/objects.ts';
import { mintToken } from '../../clients/guest/tokens.ts';
import { isTenantsClass } from '../../clients/guest/ownership.ts';
import { connectToGuest } from '../guest.ts';
import { checkTrust, observe, type Observed } from '../../delivery/observe/rows.ts';

export class ClusterSnapshot {
  constructor(
    readonly cluster: Subject,
    readonly management: KubeClient,
    private readonly targetKubeconfig?: string,
  ) {}

  configMap(name: string): Promise<DataObject | undefined> {
    return this.management.get(within(this.cluster.podNamespace, CONFIG_MAPS), name);
  }

  deployment(name: string): Promise<Deployment | undefined> {
    return this.management.get(within(this.cluster.podNamespace, DEPLOYMENTS), name);
  }

  readonly observed = once(async (): Promise<Observed> => {
    const binding = this.management.get(within(this.cluster.podNamespace, ROLE_BINDINGS), NAMES.agent);
    const [config, status, agent, bindingMissing] = await Promise.all([
      this.configMap(NAMES.agent),
      this.configMap(NAMES.status),
      this.deployment(NAMES.agent),
      // A user who may not read it learns nothing of it.
      binding.then(
        (found) => !found,
        () => false,
      ),
    ]);
    return { ...observe(config, status, agent), bindingMissing };
  });

  /** The agent's conditions. Those of an agent that is down may be out of date, so there are none then. */
  async conditions(): Promise<Condition[]> {
    const observed = await this.observed();
    return checkTrust(observed) ? [] : (observed.status?.conditions ?? []);
  }

  readonly guest = once(async () => {
    const client = await this.#connect();
    await client.request({ path: '/api' });
    return client;
  });

  /** The fleet's classes. A tenant's own are reported by the agent, and fail no link. */
  readonly classes = once(async () => {
    const all = (await (await this.guest()).list<RawClass>(NODE_CLASSES)).map(toNodeClass);
    return all.filter((each) => !isTenantsClass(each));
  });
  readonly claims = once(async () => (await (await this.guest()).list<RawClaim>(NODE_CLAIMS)).map(toClaim));

  readonly webIdentity = once(async () => {
    const { platform, podNamespace } = this.cluster;
    return mintToken(
      await this.guest(),
      WEB_IDENTITY_AUDIENCE,
      platform.type === 'hosted' ? GUEST_ACCOUNT : { namespace: podNamespace, name: NAMES.karpenter },
      600,
    );
  });

  /** EC2 as Karpenter sees it. */
  readonly ec2 = once(async () => {
    const ec2 = new Ec2(this.cluster.region, { roleARN: this.cluster.roleARN, token: this.webIdentity });
    await ec2.authenticate();
    return ec2;
  });

  async #connect(): Promise<KubeClient> {
    const { platform, podNamespace, infraID } = this.cluster;
    if (this.targetKubeconfig) return new KubeClient(fromFiles([this.targetKubeconfig]));
    if (platform.type === 'standalone') return this.management;
    return connectToGuest(this.management, podNamespace, infraID);
  }
}
