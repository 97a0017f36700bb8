// Keeps a default that moves with our releases from moving a cluster that has been rendered before.
import { groupBy } from '../../core/base/collections.ts';
import { listSome } from '../../core/base/text.ts';
import { karpenterVersionInTag } from '../../core/contract/image.ts';
import { NAMES } from '../../core/contract/names.ts';
import { inferEdition } from '../../core/contract/stored/index-files.ts';
import { isSameMinor } from '../../core/karpenter/releases.ts';
import type { InForce, ReadInForce } from '../../inventory/migrate.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { clusterDir, type ClusterEntry, type MovingDefault } from '../../core/contract/tree.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { RenderedBranch } from './branch.ts';
import { manifestsIn, NodeSetup, SETUP_FILES } from './node-setup.ts';

export interface Rerendered {
  readonly name: string;
  readonly before: ClusterEntry;
  readonly after: ClusterEntry;
  readonly defaulted: readonly MovingDefault[];
  /** Reads the stored files. It is called only if the stored index does not record a value. */
  readonly stored: () => NodeSetup;
}

/** What a rendered cluster runs. Karpenter's patch release is that of its image, if the tag has one. */
export function findInForce({ edition, karpenterVersion }: ClusterEntry, stored: NodeSetup): InForce {
  const version = karpenterVersion ?? stored.config?.karpenterVersion;
  const tagged = karpenterVersionInTag(stored.getImage(NAMES.karpenter) ?? '');
  return {
    edition: edition ?? inferEdition(stored.classes.get(DEFAULT_CLASS)),
    karpenterVersion: tagged && version && isSameMinor(tagged, version) ? tagged : version,
  };
}

function findOldAndNew(setting: MovingDefault, { before, after, stored }: Rerendered): Record<'from' | 'to', unknown> {
  if (setting === 'nodes.edition')
    return { from: before.edition ?? findInForce(before, stored()).edition, to: after.edition };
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

/** What each cluster of a branch runs. A cluster that has moved to another management cluster is found by its id. */
export async function readInForce(tree: Snapshot, path: string): Promise<ReadInForce> {
  const branch = new RenderedBranch(tree, path);
  const found = new Map<string, InForce>();
  for (const entry of await branch.clustersOutside(new Set())) {
    const manifests: Manifest[] = [];
    for (const file of SETUP_FILES)
      manifests.push(...manifestsIn(await tree.text(branch.at(`${clusterDir(entry)}/${file}`))));
    const inForce = findInForce(entry, new NodeSetup(manifests));
    found.set(qualifiedName(entry), inForce).set(entry.id, inForce);
  }
  return (cluster) => found.get(qualifiedName(cluster)) ?? found.get(cluster.id);
}
