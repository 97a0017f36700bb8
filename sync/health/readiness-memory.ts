// After each write to a pool or class, Karpenter sets its condition Ready to Unknown until it has looked at the new spec.
// That is no loss of readiness unless it lasts.
import type { KubeObject, ObjectCondition } from '../../clients/kube/resources.ts';

const GRACE_MS = 30_000;

interface Judged extends KubeObject {
  readonly ready?: ObjectCondition;
}

export interface Steadied {
  /** The object, as Ready if it was so until a moment ago and is Unknown now. */
  readonly of: <T extends Judged>(object: T) => T;
  /** When the first of those moments is over. */
  readonly recheckInMs?: number;
}

export class ReadinessMemory {
  /** By uid, for each object that is or was Ready and has not been found otherwise: since when it is Unknown, if it is. */
  #unknownSince = new Map<string | undefined, number | undefined>();

  steady(objects: readonly Judged[], now: number): Steadied {
    const before = this.#unknownSince;
    this.#unknownSince = new Map();
    for (const {
      metadata: { uid },
      ready,
    } of objects) {
      if (ready?.status === 'True') this.#unknownSince.set(uid, undefined);
      if (ready?.status === 'Unknown' && before.has(uid)) this.#unknownSince.set(uid, before.get(uid) ?? now);
    }
    const remainingMs = (uid?: string): number => (this.#unknownSince.get(uid) ?? -Infinity) + GRACE_MS - now;
    const waits = [...this.#unknownSince.keys()].map(remainingMs).filter((ms) => ms > 0);
    return {
      of: (object) =>
        remainingMs(object.metadata.uid) > 0 ? { ...object, ready: { type: 'Ready', status: 'True' } } : object,
      recheckInMs: waits.length ? Math.min(...waits) : undefined,
    };
  }
}
