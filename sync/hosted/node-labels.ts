// Gives Karpenter's nodes the labels that HyperShift gives only to nodes that have a Machine. They go on the Node itself,
// since a new label in a pool's template would replace the nodes.
import { inParallel } from '../../core/base/parallel.ts';
import { BOOT_POOL_LABEL, PULL_SECRET_LABEL } from '../../core/contract/names.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';

const BATCH = 50;
const PARALLEL_WRITES = 4;

export class NodeLabeller implements Reconciler {
  readonly name = 'node-labels';

  constructor(private readonly context: Context) {}

  async reconcile(): Promise<Outcome> {
    const { guest, profiles, writeGuard } = this.context;
    if (reasonToSkip(this.context, 'labelNodes')) return {};
    const bootPools = new Map(
      guest.classes.all().map((each) => [each.metadata.name, profiles.of(each).definition.bootPool]),
    );
    const due = guest.claims.all().flatMap(({ node = '', nodeClass = '', ofProbe }) => {
      const wanted = bootPools.get(nodeClass);
      const live = guest.nodes.get(node);
      return live && wanted && !ofProbe && live.bootPool !== wanted ? [{ name: node, wanted }] : [];
    });
    await inParallel(due.slice(0, BATCH), PARALLEL_WRITES, async ({ name, wanted }) => {
      const labels = { [BOOT_POOL_LABEL]: wanted, [PULL_SECRET_LABEL]: 'true' };
      const patched = await writeGuard.write({ subject: `the labels of Node/${name}`, content: labels }, () =>
        unlessMissing(guest.nodes.client.merge(guest.nodes.resource, { name }, { metadata: { labels } })),
      );
      if (patched) guest.nodes.remember(patched);
    });
    return due.length > BATCH ? { retryInMs: 0 } : {};
  }
}
