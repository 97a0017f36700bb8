// Gives Karpenter's nodes their release, and the labels that HyperShift gives only to nodes that have a Machine. They go on the
// Node itself, since a new label in a pool's template would replace the nodes.
import type { StringMap } from '../../core/base/json.ts';
import { once } from '../../core/base/once.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { BOOT_POOL_LABEL, LABELS, PULL_SECRET_LABEL } from '../../core/contract/names.ts';
import { HASH } from '../../core/karpenter/names.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import { realChange } from '../classes/decide.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import type { ClaimedNode } from '../replacement/guard.ts';

const BATCH = 50;
const PARALLEL_WRITES = 4;

export class NodeLabeller implements Reconciler {
  readonly name = 'node-labels';

  constructor(private readonly context: Context) {}

  /** By class: the release that its boot data has, if the class holds that boot data now. */
  #releases(): Map<string, { release?: string; hash?: string }> {
    const { guest, profiles } = this.context;
    return new Map(
      guest.classes.all().map((nodeClass) => {
        const { userData, amis = {}, release } = profiles.of(nodeClass).definition.source.read();
        const isSettled =
          (nodeClass.observedGeneration ?? nodeClass.metadata.generation) === nodeClass.metadata.generation;
        const isCurrent = isSettled && !realChange({ nodeClass, userData, amis: Object.values(amis) });
        const label = isCurrent ? /^\w[\w.-]{0,61}\w/.exec(release ?? '')?.[0] : undefined;
        return [nodeClass.metadata.name, { release: label, hash: nodeClass.metadata.annotations?.[HASH] }];
      }),
    );
  }

  #findDue(): { name: string; labels: StringMap }[] {
    const { guest, profiles, guard } = this.context;
    const bootPools = new Map(
      guest.classes.all().map((each) => [each.metadata.name, profiles.of(each).definition.bootPool]),
    );
    const releases = once(() => this.#releases());
    /** A node that is drifted by the time it is first seen has no release that could be known. */
    const releaseFor = ({ claim, node }: ClaimedNode): string | undefined => {
      const { release, hash } = node.release ? {} : (releases().get(claim.nodeClass ?? '') ?? {});
      return claim.hash === hash && !claim.drifted ? release : undefined;
    };
    return guard.claimedNodes().flatMap((each) => {
      const { claim, node } = each;
      const bootPool = bootPools.get(claim.nodeClass ?? '');
      const release = releaseFor(each);
      const labels = {
        [BOOT_POOL_LABEL]: bootPool ?? '',
        [PULL_SECRET_LABEL]: 'true',
        ...(release && { [LABELS.release]: release }),
      };
      return bootPool && (release || node.bootPool !== bootPool) ? [{ name: node.metadata.name, labels }] : [];
    });
  }

  async reconcile(): Promise<Outcome> {
    const { guest, writeGuard } = this.context;
    if (reasonToSkip(this.context, 'labelNodes')) return {};
    const due = this.#findDue();
    await inParallel(due.slice(0, BATCH), PARALLEL_WRITES, async ({ name, labels }) => {
      const patched = await writeGuard.write({ subject: `the labels of Node/${name}`, content: labels }, () =>
        unlessMissing(guest.nodes.client.merge(guest.nodes.resource, { name }, { metadata: { labels } })),
      );
      if (patched) guest.nodes.remember(patched);
    });
    return due.length > BATCH ? { retryInMs: 0 } : {};
  }
}
