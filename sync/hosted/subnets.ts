// Tells HyperShift which subnets a private cluster's endpoint must reach. A tenant names them, so EC2 has the last word.
import { count, Failure, listSome } from '../../contract/failure.ts';
import { hypershift, NAMES } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import { CONFIG_MAPS, type DataObject } from '../../kube/resources.ts';
import { resting, type Context } from '../context.ts';
import { good, type Outcome, type Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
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
    const { guest, reporter } = this.context;
    if ((this.controlPlane.get()?.endpointAccess ?? 'Public') === 'Public')
      return { verdict: good('NotPrivate', 'The cluster has no private endpoint.') };
    const rest = resting(this.context, 'active');
    if (rest || !this.#published.current || !guest.served) return rest ?? {};
    const named = [...new Set(guest.classes.all().flatMap(({ subnets }) => subnets))]
      .filter((id) => /^subnet-[0-9a-f]{8,17}$/.test(id))
      .sort()
      .slice(0, MAX_SUBNETS);
    await this.#learn(named);
    const vpc = named.length ? await this.#clusterVpc() : undefined;
    const [ids, foreign] = [
      named.filter((id) => this.#known.get(id)?.vpc === vpc),
      named.filter((id) => this.#known.get(id)?.vpc !== vpc),
    ];
    const text = JSON.stringify(ids);
    if ((this.#published.get()?.data?.[KEY] ?? '[]') !== text && this.context.mode() === 'active') {
      const object = {
        metadata: reporter.ownedMetadata(NAMES.subnets, { [hypershift('managed-by')]: 'karpenter' }),
        data: { [KEY]: text },
      };
      this.#published.remember(await this.#published.client.apply(this.#published.resource, object));
    }
    metrics.subnets.set(ids.length);
    const message = `Published ${count(ids.length, 'subnet')}.`;
    if (!foreign.length) return { verdict: good('Published', message) };
    return {
      retryInMs: RECHECK_MS,
      verdict: good(
        'PublishedInPart',
        `${message} Not in the cluster's VPC: ${listSome(foreign)}.`,
        "Narrow the classes' subnetSelectorTerms.",
      ),
    };
  }

  async #learn(ids: readonly string[]): Promise<void> {
    const settled = (id: string): boolean =>
      !!this.#known.get(id)?.vpc || Date.now() - (this.#known.get(id)?.at ?? 0) < RECHECK_MS;
    const found = await this.context.ec2.subnets({ 'subnet-id': ids.filter((id) => !settled(id)) });
    const entry = (id: string): { vpc?: string; at: number } =>
      (settled(id) && this.#known.get(id)) || { vpc: found.find((each) => each.id === id)?.vpc, at: Date.now() };
    this.#known = new Map(ids.map((id) => [id, entry(id)]));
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
