// The statuses of the clusters, from a few lists and watches on each management cluster, however large the fleet.
import { groupBy } from '../../core/base/collections.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { listSome } from '../../core/base/text.ts';
import { PRODUCT } from '../../core/contract/names.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import { hasStatus, type KubeClient } from '../../clients/kube/client.ts';
import { HOSTED_CLUSTERS } from '../../clients/kube/resources.ts';
import { fleetStatus, type ClusterStatus } from './rows.ts';
import { listSources, watchSources, type Sources } from './sources.ts';

const RETRY_MS = 5000;
/** A list is as good as new for this long. Many quick steps then cost no more requests than a few. */
const FRESH_MS = 2000;
/** HostedClusters are not watched, so while a cluster is missing they are listed this often. */
const MISSING_POLL_MS = 30_000;

/** What is seen of one cluster. With neither field, its management cluster answers and has nothing of it. */
export interface Observation {
  readonly row?: ClusterStatus;
  /** Why its management cluster cannot be asked. */
  readonly error?: string;
  /** Set if its management cluster shows other clusters of the fleet, and has neither an agent nor a HostedCluster for this one. */
  readonly isGone?: boolean;
}

export type Observe = (cluster: Pick<ClusterEntry, 'id' | 'managementCluster'>) => Observation;

class ManagementView {
  #rows = new Map<string, ClusterStatus>();
  #error?: string;
  #stopWatching?: () => void;
  #listedAt = 0;
  #listMs = 0;
  /** The ids of the HostedClusters, if a cluster was missing at the last list. */
  #hosted?: Set<string>;
  /** The ids of the fleet's clusters here. */
  expected: readonly string[] = [];

  constructor(private readonly client: KubeClient) {}

  observe(id: string): Observation {
    if (this.#error) return { error: this.#error };
    const row = this.#rows.get(id);
    if (row && row.reason !== 'InstancesLeaked') return { row };
    return { isGone: !!this.#hosted && !this.#hosted.has(id) };
  }

  /** A kubeconfig that cannot work, or rights that are missing, fail at once: no wait would mend them. */
  async open(watch: boolean): Promise<void> {
    await this.client.connect();
    const error = await this.list(watch);
    if (hasStatus(error, 401, 403))
      throw new Failure(`${describeError(error)}. Bind the bootstrap's ClusterRole ${PRODUCT}-reader to this user.`);
  }

  /** Gives the error, if there is one. */
  async list(watch = true): Promise<unknown> {
    this.#listedAt = Date.now();
    try {
      const sources = await listSources(this.client);
      this.#take(sources);
      this.#hosted = await this.#listHostedClusters();
      this.#listMs = Date.now() - this.#listedAt;
      if (watch)
        this.#stopWatching ??= watchSources(this.client, sources, {
          onSources: (next) => this.#take(next),
          onError: (message) => (this.#error = message),
        });
      return undefined;
    } catch (error) {
      this.#error = describeError(error);
      return error;
    }
  }

  /** With the wrong context every cluster would seem gone, so it takes one that is there. */
  async #listHostedClusters(): Promise<Set<string> | undefined> {
    const present = this.expected.filter((id) => this.#rows.get(id)?.syncedRevision);
    if (!present.length || present.length === this.expected.length) return undefined;
    const clusters = await this.client.list(HOSTED_CLUSTERS).catch((error: unknown) => {
      if (!hasStatus(error, 403, 404)) throw error;
    });
    return clusters ? new Set(clusters.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)) : undefined;
  }

  async keepFresh(): Promise<void> {
    const age = Date.now() - this.#listedAt;
    const isMissingAny = (): boolean => this.expected.some((id) => !this.#rows.has(id));
    if (this.#error ? age >= RETRY_MS : age >= MISSING_POLL_MS && isMissingAny()) await this.list();
  }

  /** Says whether it has listed anew. A large fleet is listed less often, so that listing takes a tenth of the time at most. */
  async confirm(): Promise<boolean> {
    if (Date.now() - this.#listedAt < Math.max(FRESH_MS, 10 * this.#listMs)) return false;
    await this.list();
    return true;
  }

  stop(): void {
    this.#stopWatching?.();
  }

  #take(sources: Sources): void {
    this.#rows = new Map(fleetStatus(sources).map((row) => [row.id, row]));
    this.#error = undefined;
  }
}

export class FleetObserver {
  readonly #views = new Map<KubeClient, ManagementView>();

  constructor(
    private readonly getClient: (managementCluster: string) => KubeClient,
    private readonly watch: boolean,
  ) {}

  readonly observe: Observe = ({ id, managementCluster }) =>
    this.#views.get(this.getClient(managementCluster))?.observe(id) ?? { error: 'It has not been asked yet.' };

  /** Starts to follow the management clusters of these clusters. Others are never asked. */
  async follow(clusters: readonly Pick<ClusterEntry, 'id' | 'managementCluster'>[]): Promise<void> {
    const byName = groupBy(clusters, ({ managementCluster }) => managementCluster);
    if (new Set([...byName.keys()].map(this.getClient)).size < byName.size)
      throw new Failure(
        `This fleet has the management clusters ${listSome([...byName.keys()])}. Name the context of each in gitops.contexts, and leave out --context.`,
      );
    await inParallel([...byName], byName.size, async ([name, own]) => {
      const client = this.getClient(name);
      const known = this.#views.get(client);
      const view = known ?? new ManagementView(client);
      this.#views.set(client, view);
      view.expected = own.map(({ id }) => id);
      if (!known) await view.open(this.watch);
    });
  }

  /** A watch can be dead without knowing it, so no step is taken on an old list. Says whether anything was listed anew. */
  async confirm(): Promise<boolean> {
    return (await Promise.all([...this.#views.values()].map((view) => view.confirm()))).includes(true);
  }

  async keepFresh(): Promise<void> {
    await Promise.all([...this.#views.values()].map((view) => view.keepFresh()));
  }

  stop(): void {
    for (const view of this.#views.values()) view.stop();
  }
}
