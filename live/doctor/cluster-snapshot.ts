// One cluster as the doctor sees it. Each fact is fetched when a link first needs it, and once.
import { Ec2 } from '../../aws/ec2.ts';
import { Failure } from '../../base/errors.ts';
import { once } from '../../base/once.ts';
import { GUEST_ACCOUNT, kubeconfigSecret, NAMES, STATUS_KEY, WEB_IDENTITY_AUDIENCE } from '../../contract/names.ts';
import { parseStatus } from '../../contract/status.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import { KubeClient } from '../../kube/client.ts';
import { fromFiles, fromText } from '../../kube/kubeconfig.ts';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  NODE_CLAIMS,
  NODE_CLASSES,
  SECRETS,
  secretText,
  within,
  type DataObject,
  type Deployment,
} from '../../kube/resources.ts';
import { toClaim, type RawClaim, type RawClass } from '../../sync/guest.ts';
import { mintToken } from '../../sync/hosted/tokens.ts';

export class ClusterSnapshot {
  constructor(
    readonly cluster: Cluster,
    readonly management: KubeClient,
    private readonly targetKubeconfig?: string,
  ) {}

  configMap(name: string): Promise<DataObject | undefined> {
    return this.management.get(within(this.cluster.podNamespace, CONFIG_MAPS), name);
  }

  deployment(name: string): Promise<Deployment | undefined> {
    return this.management.get(within(this.cluster.podNamespace, DEPLOYMENTS), name);
  }

  readonly agent = once(() => this.deployment(NAMES.agent));

  /** The agent's own report. That of a dead agent may be out of date, so it does not count. */
  readonly status = once(async () => {
    const status = parseStatus((await this.configMap(NAMES.status))?.data?.[STATUS_KEY]);
    if (!status || !(await this.agent())?.status?.availableReplicas)
      throw new Failure('No running agent reports on it.');
    return status;
  });

  readonly guest = once(async () => {
    const client = await this.#connect();
    await client.request({ path: '/api' });
    return client;
  });

  readonly classes = once(async () => (await this.guest()).list<RawClass>(NODE_CLASSES));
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
    // Prefer admin-kubeconfig: the address in the other one resolves only inside the control plane's namespace.
    for (const [name, key] of [
      ['admin-kubeconfig', 'kubeconfig'],
      [kubeconfigSecret(infraID), 'value'],
    ] as const) {
      const text = secretText(await this.management.get<DataObject>(within(podNamespace, SECRETS), name), key);
      if (!text) continue;
      // A kubeconfig can name a program to run, or a file to send, and this one was not written by the user.
      if (/\b(exec|auth-provider|token-file|client-key)["']?\s*:/.test(text))
        throw new Failure(`The Secret ${name} names a program or a file. Pass --target-kubeconfig.`);
      return new KubeClient(fromText(`The Secret ${name}`, () => text));
    }
    throw new Failure(`${podNamespace} has no kubeconfig for the guest.`);
  }
}
