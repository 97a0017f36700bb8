// The hold that someone has put on this cluster.
import type { Clock } from '../core/base/clock.ts';
import { parseHold, type Hold } from '../core/contract/hold.ts';
import { NAMES } from '../core/contract/names.ts';
import type { Informer, Informers } from '../clients/kube/informer.ts';
import { CONFIG_MAPS, type DataObject, type KubeObject } from '../clients/kube/resources.ts';

interface HoldObject extends KubeObject {
  readonly hold: Hold;
}

const trim = ({ metadata: { name, namespace, resourceVersion, creationTimestamp }, data }: DataObject): HoldObject => ({
  metadata: { name, namespace, resourceVersion },
  hold: parseHold(data, creationTimestamp),
});

export class HoldSwitch {
  readonly source: Informer<HoldObject>;

  constructor(
    management: Informers,
    namespace: string,
    private readonly clock: Clock,
  ) {
    this.source = management.watch(CONFIG_MAPS, { namespace, name: NAMES.hold, trim });
  }

  /** The hold, unless there is none or its time is over. */
  active(): Hold | undefined {
    const hold = this.source.get()?.hold;
    return hold?.until && Date.parse(hold.until) <= this.clock.now() ? undefined : hold;
  }
}
