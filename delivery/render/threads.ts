// Renders clusters on several cores. This thread never waits for another: while a result is missing it renders ahead, and
// in the end the missing cluster itself. So a cluster that fails on a worker fails again here, with its proper error.
import { availableParallelism } from 'node:os';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import type { Unit } from '../../core/contract/tree.ts';
import type { Cluster, GitOps } from '../../inventory/cluster.ts';

/** A worker takes as long to start and warm up as this many clusters take to render. */
const CLUSTERS_PER_THREAD = 250;
/** The main thread writes every result, and cannot keep up with more. Each also has a heap of its own. */
const MAX_WORKERS = 3;
/** How many clusters a worker may have in hand. */
const BACKLOG = 24;
/** How far ahead of the caller a result may be, which bounds the memory. */
const WINDOW = 200;
/** Node 24's default is 192 MiB for each thread, and is no faster. */
const resourceLimits = { maxYoungGenerationSizeMb: 24 };

export interface WorkerData {
  readonly port: MessagePort;
}

/** The CRDs are large and shared, so each set is sent once, and then named by its number. */
export interface Order {
  readonly index: number;
  readonly cluster: Omit<Cluster, 'crds'>;
  readonly gitops?: GitOps;
  readonly crdSet: number;
  readonly crds?: Cluster['crds'];
}

/** Most of a unit's bytes are the same for all clusters. So a file has no text if the worker's last unit had it in that place. */
export interface SentUnit extends Omit<Unit, 'files'> {
  readonly files: readonly (readonly [path: string, text?: string])[];
}

export type Answer = 'ready' | { readonly index: number; readonly unit?: SentUnit };

class Helper {
  readonly #worker: Worker;
  readonly #port: MessagePort;
  readonly #crdSets = new Map<Cluster['crds'], number>();
  #lastTexts: string[] = [];
  /** How many more orders it takes now. */
  room = 0;

  constructor(script: URL) {
    const { port1, port2 } = new MessageChannel();
    const workerData: WorkerData = { port: port2 };
    this.#port = port1;
    this.#worker = new Worker(script, { workerData, transferList: [port2], resourceLimits });
    // The work of one that dies, as for lack of memory, is done by the main thread.
    this.#worker.on('error', () => undefined).unref();
  }

  order(index: number, { crds, ...cluster }: Cluster, gitops?: GitOps): void {
    const known = this.#crdSets.get(crds);
    const crdSet = known ?? this.#crdSets.size;
    this.#crdSets.set(crds, crdSet);
    this.#port.postMessage({
      index,
      cluster,
      gitops,
      crdSet,
      crds: known === undefined ? crds : undefined,
    } satisfies Order);
    this.room--;
  }

  *results(): Generator<[number, Unit | undefined]> {
    for (let received; (received = receiveMessageOnPort(this.#port));) {
      const answer = received.message as Answer;
      this.room += answer === 'ready' ? BACKLOG : 1;
      if (answer !== 'ready') yield [answer.index, answer.unit && this.#complete(answer.unit)];
    }
  }

  #complete(sent: SentUnit): Unit {
    const files = new Map(sent.files.map(([path, text], place) => [path, text ?? (this.#lastTexts[place] as string)]));
    this.#lastTexts = [...files.values()];
    return { ...sent, files };
  }

  stop(): void {
    this.#port.close();
    void this.#worker.terminate();
  }
}

export const workersFor = (clusters: number, cores = availableParallelism()): number =>
  Math.max(Math.min(cores - 1, MAX_WORKERS, Math.floor(clusters / CLUSTERS_PER_THREAD) - 1), 0);

export interface Threads {
  /** The built form of worker.ts. */
  readonly script: URL;
  readonly workers: number;
  readonly gitops?: GitOps;
}

const startedAhead: Helper[] = [];

/** Has workers load their code now, for the next render to take. Those that it does not need keep no process alive. */
export function startAhead({ script, workers }: Threads): void {
  startedAhead.push(...Array.from({ length: workers }, () => new Helper(script)));
}

export interface Task {
  readonly cluster: Cluster;
  /** Renders it on this thread. */
  render(): Unit;
}

/** Undefined if it fails. The error is thrown when its turn comes, so that it is always the first cluster's. */
function renderAhead(task: Task): Unit | undefined {
  try {
    return task.render();
  } catch {
    return undefined;
  }
}

/** The units, in the order of the tasks. */
export function* renderOnThreads(tasks: readonly Task[], { script, workers, gitops }: Threads): Generator<Unit> {
  const helpers = Array.from({ length: workers }, () => startedAhead.pop() ?? new Helper(script));
  const results = new Map<number, Unit | undefined>();
  let next = 0;
  const takeTask = (current: number): Task | undefined => (next < current + WINDOW ? tasks[next++] : undefined);

  function exchange(helper: Helper, current: number): void {
    for (const [index, unit] of helper.results()) if (index >= current) results.set(index, unit);
    for (let task; helper.room && (task = takeTask(current));) helper.order(next - 1, task.cluster, gitops);
  }

  function resultAt(current: number): Unit | undefined {
    for (;;) {
      for (const helper of helpers) exchange(helper, current);
      const task = results.has(current) ? undefined : takeTask(current);
      if (!task) return results.get(current);
      results.set(next - 1, renderAhead(task));
    }
  }

  try {
    for (const [current, task] of tasks.entries()) {
      yield resultAt(current) ?? task.render();
      results.delete(current);
    }
  } finally {
    for (const helper of helpers) helper.stop();
  }
}
