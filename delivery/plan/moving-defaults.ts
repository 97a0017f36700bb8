// Keeps a default that moves with our releases from moving a cluster that has been rendered before.
import { groupBy } from '../../core/base/collections.ts';
import { valueAt } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import type { ClusterEntry, MovingDefault } from '../../core/contract/tree.ts';
import type { NodeSetup } from './node-setup.ts';

export interface Rerendered {
  readonly name: string;
  readonly before: ClusterEntry;
  readonly after: ClusterEntry;
  readonly defaulted: readonly MovingDefault[];
  /** Reads the stored files. It is called only if the stored index does not record a value. */
  readonly stored: () => NodeSetup;
}

/** An index without an edition is from a release that had two. The second gives the default class OpenShift's reservations. */
function editionIn({ classes }: NodeSetup): number {
  const reserved = valueAt(classes.get(DEFAULT_CLASS), ['spec', 'kubelet', 'kubeReserved', 'ephemeral-storage']);
  return reserved === '0' ? 2 : 1;
}

function findOldAndNew(setting: MovingDefault, { before, after, stored }: Rerendered): Record<'from' | 'to', unknown> {
  if (setting === 'nodes.edition') return { from: before.edition ?? editionIn(stored()), to: after.edition };
  return { from: before.karpenterVersion ?? stored().config?.karpenterVersion, to: after.karpenterVersion };
}

/** A message for each default that would move clusters, with the line that keeps them. */
export function refuseMovingDefaults(clusters: readonly Rerendered[]): string[] {
  const moves = clusters
    .flatMap((cluster) =>
      cluster.defaulted.map((setting) => ({ cluster, setting, ...findOldAndNew(setting, cluster) })),
    )
    .filter(({ from, to }) => from !== undefined && from !== to);
  return [...groupBy(moves, ({ setting, from }) => `${setting} ${String(from)}`).values()].map((same) => {
    const { setting, from, to } = same[0];
    const [section, key] = setting.split('.');
    const names = listSome(same.map(({ cluster }) => cluster.name));
    return (
      `${setting} is not set, and its default would move ${names} from ${String(from)} to ${String(to)}, which can replace nodes. ` +
      `To stay, add this line to spec.defaults or an override in fleet.yaml: ${section}: { ${key}: ${String(from)} }. To move, write ${String(to)} there. ` +
      'After an upgrade of hcp-karpenter, the command migrate adds the line.'
    );
  });
}
