// Tells HyperShift which subnets a private cluster's endpoint must reach. A tenant can write any id into a class's
// status, so only those that EC2 shows in the cluster's VPC are passed on.
import { partition } from 'es-toolkit';
import { Failure } from '../../core/base/errors.ts';
import { count, listSome } from '../../core/base/text.ts';
import { hypershift, NAMES } from '../../core/contract/names.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { CONFIG_MAPS, type DataObject } from '../../clients/kube/resources.ts';
import { ownedMetadata } from '../config-map.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { healthy, warning } from '../verdict.ts';
import type { ControlPlane } from './control-plane.ts';

const KEY = 'subnetIDs';
const MAX_SUBNETS = 1000;
const RECHECK_MS = 60_000;

export class SubnetReconciler implements Reconciler {
  readonly name = 'subnets';
  readonly condition = 'SubnetsPublished';
  readonly #published: Informer<DataObject>;
  /** Each subnet's VPC. One that EC2 did not know is asked for again. */
  #known = new Map<string, { vpc?: string; at: number }>();
  #vpc?: string;

  constructor(
    private readonly context: Context,
    private readonly controlPlane: Informer<ControlPlane>,
  ) {
    this.#published = context.management.watch(CONFIG_MAPS, { namespace: context.namespace, name: NAMES.subnets });
  }

  async reconcile(): Promise<Outcome> {
    if ((this.controlPlane.get()?.endpointAccess ?? 'Public') === 'Public')
      return { verdict: healthy('NotPrivate', 'The cluster has no private endpoint.') };
    const skip = reasonToSkip(this.context, 'subnets');
    if (skip) return { verdict: skip };
    if (!this.#published.current || !this.context.guest.served) return {};
    const [ids, foreign] = await this.#partByVpc();
    await this.#publish(ids);
    metrics.subnets.set(ids.length);
    const message = `Published ${count(ids.length, 'subnet')}.`;
    if (!foreign.length) return { verdict: healthy('Published', message) };
    return {
      retryInMs: RECHECK_MS,
      verdict: warning('PublishedInPart', `${message} Not in the cluster's VPC: ${listSome(foreign)}.`),
    };
  }

  /** The subnets that the classes name, by whether they are in the cluster's VPC. */
  async #partByVpc(): Promise<[inside: string[], outside: string[]]> {
    const named = [...new Set(this.context.guest.classes.all().flatMap(({ subnets }) => subnets))]
      .filter((id) => /^subnet-[0-9a-f]{8,17}$/.test(id))
      .sort()
      .slice(0, MAX_SUBNETS);
    await this.#lookUpVpcs(named);
    const vpc = named.length ? await this.#clusterVpc() : undefined;
    return partition(named, (id) => this.#known.get(id)?.vpc === vpc);
  }

  async #publish(ids: readonly string[]): Promise<void> {
    const text = JSON.stringify(ids);
    if ((this.#published.get()?.data?.[KEY] ?? '[]') === text || !this.context.may('subnets')) return;
    const object = {
      metadata: ownedMetadata(this.context, NAMES.subnets, { [hypershift('managed-by')]: 'karpenter' }),
      data: { [KEY]: text },
    };
    const { client, resource } = this.#published;
    const contest = { subject: `ConfigMap/${NAMES.subnets}`, content: text };
    this.#published.remember(await this.context.writeGuard.write(contest, () => client.apply(resource, object)));
  }

  async #lookUpVpcs(ids: readonly string[]): Promise<void> {
    const now = this.context.clock.now();
    const stillValid = [...this.#known].filter(
      ([id, { vpc, at }]) => ids.includes(id) && (vpc ?? now - at < RECHECK_MS),
    );
    const known = new Map(stillValid);
    const missing = ids.filter((id) => !known.has(id));
    const found = await this.context.ec2.subnets({ 'subnet-id': missing });
    for (const id of missing) known.set(id, { vpc: found.find((each) => each.id === id)?.vpc, at: now });
    this.#known = known;
  }

  async #clusterVpc(): Promise<string> {
    const { ec2, config } = this.context;
    this.#vpc =
      this.controlPlane.get()?.vpc ?? this.#vpc ?? (await ec2.defaultSecurityGroups(config().infraID))[0]?.vpc;
    if (!this.#vpc)
      throw new Failure(
        "The cluster's VPC is unknown: the HostedControlPlane has no spec.platform.aws.cloudProviderConfig.vpc, and EC2 has no default security group for it.",
      );
    return this.#vpc;
  }
}
