// The loop that the tests' small stand-ins for other controllers share.
import { setTimeout as delay } from 'node:timers/promises';

const RETRY_MS = 50;

/**
 * Calls `reconcile` with each object of a collection, again at each change, and one at a time. It outlasts the removal
 * of the collection's CRD. A write that fails is retried, as a real controller would.
 */
export class Controller {
  objects = new Map();
  #queued = new Set();
  #line = Promise.resolve();
  #stopped = false;
  #endWatch;

  constructor(api, collection, reconcile) {
    Object.assign(this, { api, collection, reconcile });
    void this.#watch();
  }

  /** Reconciles every object again. */
  async resync() {
    for (const name of this.objects.keys()) this.#enqueue(name);
    await this.#line;
  }

  async stop() {
    this.#stopped = true;
    this.#endWatch?.();
    await this.#line;
  }

  async #watch() {
    while (!this.#stopped) {
      this.objects.clear();
      await new Promise((ended) => {
        this.api
          .watch(this.collection, (type, object) => this.#receive(type, object), ended)
          .then((end) => (this.#stopped ? end() : (this.#endWatch = end)), ended);
      });
      await delay(RETRY_MS);
    }
  }

  #receive(type, object) {
    const { name } = object.metadata;
    if (type === 'DELETED') return void this.objects.delete(name);
    this.objects.set(name, object);
    this.#enqueue(name);
  }

  #enqueue(name) {
    if (this.#queued.has(name)) return;
    this.#queued.add(name);
    this.#line = this.#line.then(async () => {
      this.#queued.delete(name);
      if (this.#stopped || !this.objects.has(name)) return;
      try {
        await this.reconcile(this.objects.get(name));
      } catch {
        setTimeout(() => this.#enqueue(name), RETRY_MS);
      }
    });
  }
}

export const condition = (type, more) => ({
  type,
  status: 'True',
  reason: type,
  message: '',
  lastTransitionTime: new Date().toISOString().replace(/\.\d+/, ''),
  ...more,
});

const textOf = (status, fields) =>
  JSON.stringify(
    fields.map((field) => status?.[field] || null),
    (key, value) => {
      if (key.endsWith('Time')) return undefined;
      return value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
    },
  );

/** Writes these fields of an object's status, unless it has them already. */
export async function ensureStatus(api, object, status) {
  const fields = Object.keys(status);
  if (textOf(object.status, fields) === textOf(status, fields)) return;
  await api.patch(object, { metadata: { resourceVersion: object.metadata.resourceVersion }, status }, '/status');
}
