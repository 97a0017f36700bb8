// One cluster with workloads, beside a Karpenter that really replaces nodes.
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { configOf, Disruption } from './disruption.ts';
import { nodePool } from './fleet.ts';
import { Karpenter } from './karpenter.ts';
import { reconciled } from './reconcilers.ts';

export const KEEP = 'karpenter.sh/do-not-disrupt';
export const MARK = 'hcp-karpenter.dev/replacement';
const FAST = { readySeconds: 2, settleSeconds: 1 };
export const pool = (spec) =>
  nodePool('general', { spec: { disruption: { consolidateAfter: '0s', budgets: [{ nodes: '100%' }] }, ...spec } });
export const namesOf = (nodes) => nodes.map(({ metadata }) => metadata.name).sort();

/** A cluster whose app `web` has two pods on each of this many nodes. Its pods crash on a node whose config is in `bad`. */
export async function withNodes(count, { replacement, web, apps, start = reconciled } = {}) {
  const cluster = await start({ settings: { replacement: { ...FAST, ...replacement } }, documents: [pool()] });
  cluster.karpenter = await Karpenter.start(cluster);
  const bad = new Set();
  const replicas = 2 * count - Object.keys(apps ?? {}).length;
  const disruption = await Disruption.start(cluster, {
    web: { replicas, breaksOn: (node) => bad.has(configOf(node)), ...web },
    ...apps,
  });
  await until('the nodes to be counted', async () => (await cluster.status()).nodes === count);
  const { config, secret } = cluster;
  return {
    cluster,
    disruption,
    bad,
    first: namesOf(await disruption.nodes()),
    async releaseBad() {
      const out = cluster.release();
      bad.add(cluster.config);
      await out;
    },
    /** HyperShift gives the earlier configuration again, with a new token. */
    async goBack() {
      await Object.assign(cluster, { config, secret }).rotate();
      await cluster.machines(AMIS.amd64);
    },
    finished: (replaced) =>
      until(
        'the replacement to end',
        async () => disruption.replaced.length >= replaced && (await cluster.status()).replacement.state === 'Finished',
      ),
    annotations: async (key) =>
      (await disruption.nodes()).map(({ metadata }) => metadata.annotations?.[key]?.split(' ')[0]),
  };
}
