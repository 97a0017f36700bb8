// What the condition BundleApplied says of the objects that have left the bundle and are still in the guest.
import { HOUR_MS } from '../../core/base/clock.ts';
import { count, listSome } from '../../core/base/text.ts';
import { allowedDisruptions } from '../../core/karpenter/budgets.ts';
import { BlockerSearch } from '../blocker-search.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../../clients/guest/objects.ts';
import { isTenantsPool } from '../../clients/guest/ownership.ts';
import { healthy, joinWarnings, warning, type Verdict } from '../verdict.ts';
import { poolsLaunchingFrom, type Disposal } from './leftovers.ts';
import { retiringSince } from './retirement.ts';

/** A retirement that takes longer than this counts as stalled, also if no cause is found. */
const PATIENCE_MS = HOUR_MS;

export class LeftoverReport {
  readonly #blockers: BlockerSearch;

  constructor(private readonly context: Context) {
    this.#blockers = new BlockerSearch(context);
  }

  /** Undefined if nothing is left over. */
  async verdict({ retiring, classesInUse }: Disposal): Promise<Verdict | undefined> {
    const titles = [
      ...retiring.map(({ metadata }) => `NodePool/${metadata.name}`),
      ...classesInUse.map((name) => `EC2NodeClass/${name}`),
    ];
    if (!titles.length) return undefined;
    const warnings = [await this.#stall(retiring), this.#tenantsUse(classesInUse)].filter((each) => each !== undefined);
    return (
      joinWarnings(warnings) ??
      healthy(
        'Retiring',
        `The bundle is applied. These have left it, and go once their nodes have: ${listSome(titles)}.`,
      )
    );
  }

  async #stall(pools: readonly Pool[]): Promise<Verdict | undefined> {
    if (!pools.length) return undefined;
    const names = pools.map(({ metadata }) => metadata.name);
    const claims = this.context.guest.claims.all().filter(({ pool = '' }) => names.includes(pool));
    const cause = await this.#causeOfStall(
      pools,
      claims.flatMap(({ node }) => node ?? []),
    );
    if (!cause) return undefined;
    return warning(
      'RetirementStalled',
      `The pool ${listSome(names)} has left the fleet, and still has ${count(claims.length, 'node')}: ${cause}.`,
    );
  }

  async #causeOfStall(pools: readonly Pool[], nodes: readonly string[]): Promise<string | undefined> {
    const now = this.context.clock.now();
    const frozen = pools.find(({ spec }) => allowedDisruptions(spec, 1, now) === 0);
    if (frozen) return `the disruption budget of ${frozen.metadata.name} allows no node to go`;
    const blocker = await this.#blockers.describe(nodes);
    if (blocker || pools.every((pool) => now - (retiringSince(pool) ?? now) < PATIENCE_MS)) return blocker;
    return 'after an hour Karpenter has not moved their pods, perhaps because no other pool can take them';
  }

  #tenantsUse(classes: readonly string[]): Verdict | undefined {
    const uses = classes.flatMap((name) =>
      poolsLaunchingFrom(name, this.context)
        .filter(isTenantsPool)
        .map(({ metadata }) => `${name} (by the pool ${metadata.name})`),
    );
    if (!uses.length) return undefined;
    return warning(
      'ClassInUse',
      `These classes have left the fleet, and stay with the default boot data while a tenant uses them: ${listSome(uses)}.`,
    );
  }
}
