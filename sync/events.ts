import type { Logger } from 'pino';
import { isoTime, type Clock } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import { NAMES, PRODUCT } from '../core/contract/names.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { EVENTS, toApiPath, within, type KubeObject } from '../clients/kube/resources.ts';
import { GuestCache } from './guest-cache.ts';

type EventType = 'Normal' | 'Warning';

export function eventFields(type: EventType, reason: string, message: string, now: number): object {
  const time = isoTime(now);
  return {
    type,
    reason,
    message,
    count: 1,
    firstTimestamp: time,
    lastTimestamp: time,
    source: { component: NAMES.agent },
  };
}

/** Records Kubernetes Events on the agent's Deployment. */
export class EventSink {
  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {}

  /** An Event that cannot be written is logged, and holds nothing up. */
  async record(type: EventType, reason: string, message: string): Promise<void> {
    const { namespace } = this;
    const body = {
      metadata: { generateName: `${NAMES.agent}.` },
      involvedObject: { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: NAMES.agent },
      ...eventFields(type, reason, message, this.clock.now()),
    };
    await this.client
      .request({ method: 'POST', path: toApiPath(within(namespace, EVENTS)), body })
      .catch((error: unknown) => this.log.warn({ reason, error: describeError(error) }, 'cannot record an event'));
  }
}

export interface TenantEvent {
  readonly type: EventType;
  readonly reason: string;
  readonly message: string;
}

/** Records an Event in the guest. One about a cluster-scoped object goes into the namespace `default`. */
export async function tellTenant(
  { guest, clock, log }: { guest: GuestCache; clock: Clock; log: Logger },
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject & { apiVersion: string; kind: string },
  { type, reason, message }: TenantEvent,
): Promise<void> {
  const body = {
    metadata: { generateName: `${PRODUCT}.` },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    ...eventFields(type, reason, message, clock.now()),
  };
  await guest.informers.client
    .request({ method: 'POST', path: toApiPath(within(namespace ?? 'default', EVENTS)), body })
    .catch((error: unknown) =>
      log.warn({ reason, error: describeError(error) }, 'cannot record an event in the guest'),
    );
}
