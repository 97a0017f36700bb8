// Keeps looking for what blocks the nodes that a reconciler waits for.
import { Schedule } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import { listSome } from '../core/base/text.ts';
import { findNodeBlocker } from './blockers.ts';
import type { Context } from './context.ts';

/** A few nodes are enough to name a cause, and each costs requests. */
const MAX_NODES = 3;

/** Asks the guest at intervals, and only while someone waits. Pods are never watched, since a cluster may have very many. */
export class BlockerSearch {
  readonly #schedule: Schedule;
  #found?: string;

  constructor(private readonly context: Pick<Context, 'guest' | 'config' | 'clock' | 'checkIntervalMs' | 'log'>) {
    this.#schedule = new Schedule(context.clock, 2 * context.checkIntervalMs);
  }

  /** What blocks the first few of these nodes; undefined if nothing is found. */
  async describe(nodes: readonly string[]): Promise<string | undefined> {
    if (!this.#schedule.isDue()) return this.#found;
    const { log } = this.context;
    const found = await Promise.all(
      nodes
        .toSorted()
        .slice(0, MAX_NODES)
        .map((node) =>
          findNodeBlocker(this.context, node).catch((error: unknown) => {
            log.warn({ node, detail: describeError(error) }, 'cannot tell what blocks a node');
            return undefined;
          }),
        ),
    );
    this.#schedule.markDone();
    this.#found = listSome([...new Set(found.filter((each) => each !== undefined))]) || undefined;
    return this.#found;
  }
}
