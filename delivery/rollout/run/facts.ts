// Answers a decision's questions about builds and checks. A decision cannot wait, so it first gets a stand-in for what is
// not known yet. That is then found out, and the decision is made again, until it has needed no stand-in.
import { memoize } from 'es-toolkit';
import { inParallel } from '../../../core/base/parallel.ts';
import type { Build } from '../../../core/contract/ledger.ts';
import { ChangeFinder, type Change } from '../../builds/change.ts';
import { readKnownChanges, type KnownChanges } from '../../builds/known-changes.ts';
import type { OpenBuild, Shelf } from '../../builds/shelf.ts';
import type { CheckResult, Facts, FleetCluster, RolloutState } from '../model/state.ts';

const STAND_IN: Change = { lines: [], marks: [], probes: [], state: 'active', needsGate: true };
const PARALLEL_CHECKS = 8;

export interface Checker {
  /** For how long a look stands. */
  readonly intervalMs: number;
  run(cluster: FleetCluster, name: string, build: number): Promise<Omit<CheckResult, 'at'>>;
}

type Wanted = Record<'builds' | 'changes' | 'checks', Map<string, () => Promise<unknown>>>;

export class FactStore {
  /** By id. */
  readonly #builds = new Map<string, OpenBuild>();
  readonly #stored = new Map<string, KnownChanges>();
  /** By the ids of both builds, and then by cluster. */
  readonly #changes = memoize<(from: string) => (to: string) => Map<string, Change>>(() =>
    memoize<(to: string) => Map<string, Change>>(() => new Map()),
  );
  readonly #looks = new Map<string, CheckResult>();
  readonly #finder = new ChangeFinder();

  /** Without a checker, no check has an answer. */
  constructor(
    private readonly shelf: Shelf,
    private readonly checker?: Checker,
  ) {}

  /** Gives the result of pure work that may ask for any fact. */
  async resolve<T>(state: Omit<RolloutState, 'facts'>, work: (state: RolloutState) => T): Promise<T> {
    for (;;) {
      const wanted: Wanted = { builds: new Map(), changes: new Map(), checks: new Map() };
      const result = work({ ...state, facts: this.#offer(state, wanted) });
      // A question that followed from a stand-in may be a wrong one, so the most basic kind is answered first.
      const tasks = Object.values(wanted).find(({ size }) => size);
      if (!tasks) return result;
      await inParallel([...tasks.values()], tasks === wanted.checks ? PARALLEL_CHECKS : 1, (task) => task());
    }
  }

  #offer({ ledger, newBuild, now }: Omit<RolloutState, 'facts'>, wanted: Wanted): Facts {
    const ids = new Map(
      [...ledger.builds, ...(newBuild ? [newBuild] : [])].map(({ number, id }: Build) => [number, id]),
    );
    return {
      version: (key, build) => {
        const id = ids.get(build);
        if (id && !this.#builds.has(id))
          wanted.builds.set(id, async () => this.#builds.set(id, await this.shelf.open(id)));
        return this.#builds.get(id ?? '')?.versions.get(key);
      },
      change: (key, from, to) => {
        const fromId = ids.get(from);
        const toId = ids.get(to);
        if (!fromId || !toId) return STAND_IN;
        const known = this.#changes(fromId)(toId);
        if (!known.has(key))
          wanted.changes.set(`${key} ${from} ${to}`, async () =>
            known.set(key, await this.#compare(key, fromId, toId)),
          );
        return known.get(key) ?? STAND_IN;
      },
      check: (cluster, check, build) => {
        const { checker } = this;
        // A look from before the change says nothing of the time after it.
        const name = `${cluster.key} ${check} ${ledger.clusters[cluster.key]?.stops.at(-1)?.version}`;
        const look = this.#looks.get(name);
        if (!checker || (look && now - look.at < checker.intervalMs)) return look;
        wanted.checks.set(name, async () =>
          this.#looks.set(name, { ...(await checker.run(cluster, check, build)), at: now }),
        );
        return undefined;
      },
    };
  }

  async #compare(key: string, fromId: string, toId: string): Promise<Change> {
    const to = await this.shelf.open(toId);
    const stored = this.#stored.get(toId) ?? (await readKnownChanges(to));
    this.#stored.set(toId, stored);
    const [storedFrom, change] = stored[key] ?? [];
    if (change && (storedFrom || toId) === fromId) return change;
    return this.#finder.compare(key, (await this.shelf.open(fromId)).files, to.files);
  }
}
