// What a rollout has told this agent.
import { NAMES } from '../core/contract/names.ts';
import type { Orders } from '../core/contract/orders.ts';
import type { Informer, Informers } from '../clients/kube/informer.ts';
import { CONFIG_MAPS, type DataObject } from '../clients/kube/resources.ts';

const trim = ({ metadata: { name, namespace, resourceVersion }, data }: DataObject): DataObject => ({
  metadata: { name, namespace, resourceVersion },
  data,
});

export class RolloutOrders {
  readonly source: Informer<DataObject>;
  #last: Orders = {};

  constructor(management: Informers, namespace: string) {
    this.source = management.watch(CONFIG_MAPS, { namespace, name: NAMES.rollout, trim });
  }

  /** The last orders stand if the ConfigMap goes. The engine may prune it a moment before the rest of a drained cluster. */
  get(): Orders {
    const object = this.source.get();
    if (object) this.#last = object.data ?? {};
    return this.#last;
  }

  /** Whether this revision is a rollback or urgent. */
  getPriority(revision?: string): 'rollback' | 'urgent' | undefined {
    return (['rollback', 'urgent'] as const).find((key) => revision && this.get()[key] === revision);
  }
}
