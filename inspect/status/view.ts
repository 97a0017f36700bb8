// The rows of `status`, from one management cluster or several.
import { describeError } from '../../core/base/errors.ts';
import { byText } from '../../core/base/text.ts';
import { ClusterNames } from '../../core/contract/cluster-names.ts';
import { EVERY, type Selector } from '../../core/contract/selector.ts';
import { Prices } from '../../core/ec2/prices.ts';
import { withCost } from './cost.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { againstFleet, type Rendered } from './against-fleet.ts';
import { fleetStatus, notReady, type ClusterStatus } from '../../delivery/observe/rows.ts';
import { listSources, watchSources, type Sources } from '../../delivery/observe/sources.ts';

/** One management cluster. */
export interface AskedCluster {
  readonly client: KubeClient;
  /** Given if several are asked. One that does not answer is then reported in its rows, and stops no other. */
  readonly name?: string;
  /** The fleet's clusters that belong there, given those that run there. */
  readonly expected: (rows: readonly ClusterStatus[]) => readonly Rendered[];
}

const RETRY_MS = 5000;

class ManagementView {
  sources?: Sources;
  error?: string;
  #expected?: readonly Rendered[];

  constructor(private readonly asked: AskedCluster) {}

  async list(): Promise<void> {
    try {
      this.sources = await listSources(this.asked.client);
      this.error = undefined;
    } catch (error) {
      if (!this.asked.name) throw error;
      this.error = describeError(error);
    }
  }

  rows(): ClusterStatus[] {
    const { name: managementCluster } = this.asked;
    const running = this.sources && !this.error ? fleetStatus(this.sources) : [];
    this.#expected ??= this.asked.expected(running);
    const rows = againstFleet(running, this.#expected).map((row) => ({
      ...row,
      managementCluster: managementCluster ?? row.managementCluster,
    }));
    if (!this.error) return rows;
    const unreachable = notReady('ManagementClusterUnreachable', `${managementCluster} cannot be asked. ${this.error}`);
    const itself = { id: managementCluster ?? '', namespace: '', labels: {}, agentAlive: false };
    return (rows.length ? rows : [itself]).map((row) => ({ ...row, ...unreachable }));
  }

  /** Gives a function that ends the watch. A management cluster that has never answered is asked again at intervals. */
  watch(onChange: () => void, onError: (message: string) => void): () => void {
    if (!this.sources) return this.#watchOnceListed(onChange, onError);
    return watchSources(this.asked.client, this.sources, {
      onSources: (sources) => {
        this.sources = sources;
        this.error = undefined;
        onChange();
      },
      onError: (message) => {
        // Rows that can no longer be checked must not stay ready.
        if (this.asked.name) this.error = message;
        onError(message);
        onChange();
      },
    });
  }

  #watchOnceListed(onChange: () => void, onError: (message: string) => void): () => void {
    let stop: (() => void) | undefined;
    let stopped = false;
    const timer = setTimeout(() => {
      void this.list().then(() => {
        if (!stopped) stop = this.watch(onChange, onError);
      });
    }, RETRY_MS);
    return () => {
      stopped = true;
      clearTimeout(timer);
      stop?.();
    };
  }
}

export class FleetView {
  readonly #views: ManagementView[];

  #pick: Selector = EVERY;

  constructor(
    asked: readonly AskedCluster[],
    private readonly prices = new Prices(),
  ) {
    this.#views = asked.map((each) => new ManagementView(each));
  }

  /** `choose` gets all rows, and says which to show from then on. */
  async list(choose?: (all: readonly ClusterStatus[]) => Selector): Promise<ClusterStatus[]> {
    await Promise.all(this.#views.map((view) => view.list()));
    this.#pick = choose?.(this.#views.flatMap((view) => view.rows())) ?? this.#pick;
    return this.#rows();
  }

  /** Call `list` first. Gives a function that ends the watches. */
  watch(onRows: (rows: ClusterStatus[]) => void, onError: (message: string) => void): () => void {
    const stops = this.#views.map((view) => view.watch(() => onRows(this.#rows()), onError));
    return () => stops.forEach((stop) => stop());
  }

  allRows(): ClusterStatus[] {
    return this.#rows(EVERY);
  }

  #rows(pick = this.#pick): ClusterStatus[] {
    const rows = this.#views.flatMap((view) => view.rows());
    const names = new ClusterNames(rows);
    return rows
      .filter(pick)
      .map((row) => withCost({ ...row, id: names.of(row) }, this.prices))
      .sort((a, b) => byText(a.id, b.id));
  }
}
