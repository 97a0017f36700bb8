// The condition NodesJoining.
import { MINUTE_MS, SECOND_MS } from '../../core/base/clock.ts';
import { oneLine } from '../../core/base/text.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { EVENTS, type KubeObject } from '../../clients/kube/resources.ts';
import { reasonNotToAssess, type Context } from '../context.ts';
import type { CertificateState } from '../csr/reconciler.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { isTenantsPool } from '../../clients/guest/ownership.ts';
import { joinFailures, joiningVerdict, unresolved, type JoinFailure } from './joining.ts';

/** Claims become overdue without any event, so they are looked at again at this interval. */
const RECHECK_MS = 15_000;
const SHORTAGE_MEMORY_MS = 10 * MINUTE_MS;

interface RawEvent extends KubeObject {
  message?: string;
  lastTimestamp?: string;
}

interface Shortage extends KubeObject {
  readonly message: string;
  readonly at: number;
}

function toShortage({
  metadata: { name, namespace, resourceVersion, creationTimestamp },
  message = '',
  lastTimestamp,
}: RawEvent): Shortage {
  return {
    metadata: { name, namespace, resourceVersion },
    message: oneLine(message, 300),
    at: Date.parse(lastTimestamp ?? creationTimestamp ?? ''),
  };
}

export class JoinHealth implements Reconciler {
  readonly name = 'joining';
  readonly condition = 'NodesJoining';
  /** Karpenter deletes a claim for which EC2 has no capacity within a second, and leaves only an Event. */
  readonly #shortages: Informer<Shortage>;
  /** The latest failure of each pool, for as long as it counts. */
  #remembered: JoinFailure[] = [];
  /** The claims that had no Node at the last look. */
  #joining: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly certificates: { state(): CertificateState },
  ) {
    const query = { namespace: 'default', fieldSelector: 'reason=InsufficientCapacityError', trim: toShortage };
    this.#shortages = context.guest.informers.watch(EVENTS, query);
  }

  reconcile(): Promise<Outcome> {
    const skip = reasonNotToAssess(this.context);
    if (skip) return Promise.resolve({ verdict: skip });
    const { guest, clock } = this.context;
    this.#timeJoins();
    const ours = guest.pools.all().filter((pool) => !isTenantsPool(pool));
    const recent = this.#shortages.all().filter(({ at }) => clock.now() - at < SHORTAGE_MEMORY_MS);
    const verdict = joiningVerdict({
      failures: this.#updateFailures(),
      fleetPools: new Set(ours.map(({ metadata }) => metadata.name)),
      shortage: recent.sort((a, b) => a.at - b.at).at(-1)?.message,
    });
    return Promise.resolve({ verdict, retryInMs: RECHECK_MS });
  }

  #timeJoins(): void {
    const { guest, clock } = this.context;
    for (const claim of this.#joining.map((name) => guest.claims.get(name)))
      if (claim?.node)
        metrics.joinSeconds.observe((clock.now() - Date.parse(claim.metadata.creationTimestamp ?? '')) / SECOND_MS);
    this.#joining = guest.claims.all().flatMap(({ node, metadata }) => (node ? [] : metadata.name));
  }

  /** The claims that fail now, and the earlier failures of pools that are trying again. */
  #updateFailures(): JoinFailure[] {
    const now = this.context.clock.now();
    // A probe is meant to fail if its change is bad, and says so in a field of its own.
    const claims = this.context.guest.claims.all().filter(({ ofProbe }) => !ofProbe);
    const current = joinFailures(claims, this.certificates.state(), now);
    const failingPools = new Set(current.map(({ pool }) => pool));
    const earlier = unresolved(this.#remembered, claims, now).filter(({ pool }) => !failingPools.has(pool));
    this.#remembered = [...new Map([...earlier, ...current].map((each) => [each.pool, each])).values()];
    const trying = new Set(
      claims.filter(({ node, metadata }) => !node && !metadata.deletionTimestamp).map(({ pool }) => pool ?? ''),
    );
    return [...current, ...earlier.filter(({ pool }) => trying.has(pool))];
  }
}
