import type { Context } from './context.ts';
import type { Outcome, Reconciler } from './loop.ts';
import { bad, healthy, unknown, type Verdict } from './verdict.ts';

/** Says whether the guest answers, and counts its nodes. */
export class ReachabilityReconciler implements Reconciler {
  readonly name = 'guest';
  readonly condition = 'GuestReachable';
  #answeredBefore = false;

  constructor(private readonly context: Context) {}

  reconcile(): Promise<Outcome> {
    const { guest, findings } = this.context;
    // When one watch gets through again, the others need not sit out their backoff.
    if (guest.nodes.current && !this.#answeredBefore) for (const informer of guest.informers.all()) informer.retryNow();
    this.#answeredBefore = guest.nodes.current;
    if (guest.current) findings.note(guest.counts());
    return Promise.resolve({ verdict: this.#verdict() });
  }

  #verdict(): Verdict {
    const { current, error } = this.context.guest;
    if (current) return healthy('Reachable', 'The guest answers.');
    if (!error) return unknown('Connecting', 'Connecting to the guest.');
    return bad('GuestUnreachable', error);
  }
}
