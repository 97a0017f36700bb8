import type { Instance } from '../../clients/aws/ec2.ts';
import { RetrySchedule, type BackoffPolicy } from '../../core/base/backoff.ts';
import type { Context } from '../context.ts';
import type { Claim } from '../../clients/guest/objects.ts';

const RECHECK: BackoffPolicy = { firstMs: 1000, maxMs: 60_000 };

/** The private DNS name of each claim's instance, so that a request from any other machine costs no call to EC2. */
export class InstanceNames {
  readonly #names = new Map<string, string>();
  /** The instances for which EC2 had no name yet. */
  readonly retries: RetrySchedule<undefined>;

  constructor(private readonly context: Pick<Context, 'ec2' | 'guest' | 'clock'>) {
    this.retries = new RetrySchedule(context.clock, RECHECK);
  }

  of(claim: Claim): string | undefined {
    return this.#names.get(claim.instance ?? '');
  }

  /** Asks EC2 for these instances in one call, and notes their names. */
  async describe(ids: readonly string[]): Promise<Map<string, Instance>> {
    const { ec2, guest } = this.context;
    const instances = await ec2.instances({ 'instance-id': ids });
    const claimed = new Set(guest.claims.all().map((claim) => claim.instance));
    for (const id of this.#names.keys()) if (!claimed.has(id)) this.#names.delete(id);
    for (const { id, privateDnsName } of instances) if (privateDnsName) this.#names.set(id, privateDnsName);
    return new Map(instances.map((each) => [each.id, each]));
  }

  /** Looks up the names that are still missing for these claims. */
  async learn(claims: readonly Claim[]): Promise<void> {
    const missing = (): string[] =>
      claims.flatMap((claim) => (claim.instance && !this.of(claim) ? [claim.instance] : []));
    const due = missing().filter((id) => this.retries.isDue(id));
    if (due.length) await this.describe(due);
    for (const id of due) this.retries.recordFailure(id, undefined);
    this.retries.retain(missing());
  }
}
