// The statuses of the clusters, from a few lists and watches on each management cluster, however large the fleet.
import { Failure, messageOf } from '../../core/base/errors.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { listSome } from '../../core/base/text.ts';
import { PRODUCT } from '../../core/contract/names.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import { hasStatus, type KubeClient } from '../../clients/kube/client.ts';
import { fleetStatus, type ClusterStatus } from './rows.ts';
import { listSources, watchSources, type Sources } from './sources.ts';

const RETRY_MS = 5000;

/** What is seen of one cluster. With neither field, its management cluster answers and has nothing of it. */
export interface Observation {
  readonly row?: ClusterStatus;
  /** Why its management cluster cannot be asked. */
  readonly error?: string;
}

export type Observe = (cluster: Pick<ClusterEntry, 'id' | 'managementCluster'>) => Observation;

class ManagementView {
  #rows = new Map<string, ClusterStatus>();
  #error?: string;
  #stopWatching?: () => void;
  #listedAt = 0;

  constructor(private readonly client: KubeClient) {}

  observe(id: string): Observation {
    return this.#error ? { error: this.#error } : { row: this.#rows.get(id) };
  }

  /** A kubeconfig that cannot work, or rights that are missing, fail at once: no wait would mend them. */
  async open(watch: boolean): Promise<void> {
    await this.client.connect();
    const error = await this.list(watch);
    if (hasStatus(error, 401, 403))
      throw new Failure(`${messageOf(error)}. Bind the bootstrap's ClusterRole ${PRODUCT}-reader to this user.`);
  }

  /** Gives the error, if there is one. */
  async list(watch = true): Promise<unknown> {
    this.#listedAt = Date.now();
    try {
      const sources = await listSources(this.client);
      this.#take(sources);
      if (watch)
        this.#stopWatching ??= watchSources(this.client, sources, {
          onSources: (next) => this.#take(next),
          onError: (message) => (this.#error = message),
        });
      return undefined;
    } catch (error) {
      this.#error = messageOf(error);
      return error;
    }
  }

  async retryIfFailed(): Promise<void> {
    if (this.#error && Date.now() - this.#listedAt >= RETRY_MS) await this.list();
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
    private readonly clientOf: (managementCluster: string) => KubeClient,
    private readonly watch: boolean,
  ) {}

  readonly observe: Observe = ({ id, managementCluster }) =>
    this.#views.get(this.clientOf(managementCluster))?.observe(id) ?? { error: 'It has not been asked yet.' };

  /** Starts to follow these management clusters. Others are never asked. */
  async follow(names: ReadonlySet<string>): Promise<void> {
    const clients = new Set([...names].map(this.clientOf));
    if (clients.size < names.size)
      throw new Failure(
        `This change is for the management clusters ${listSome([...names])}. Name the context of each in gitops.contexts, and leave out --context.`,
      );
    const added = [...clients].filter((client) => !this.#views.has(client));
    await inParallel(added, added.length, (client) => {
      const view = new ManagementView(client);
      this.#views.set(client, view);
      return view.open(this.watch);
    });
  }

  /** Lists everything anew. A watch can be dead without knowing it, so no step is taken on its word alone. */
  async confirm(): Promise<void> {
    await Promise.all([...this.#views.values()].map((view) => view.list()));
  }

  async retryFailed(): Promise<void> {
    await Promise.all([...this.#views.values()].map((view) => view.retryIfFailed()));
  }

  stop(): void {
    for (const view of this.#views.values()) view.stop();
  }
}
