// How the commands render a large fleet: on several cores, and only the clusters that may have changed.
import { hash } from 'node:crypto';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { oncePerObject } from '../../core/base/once.ts';
import { clusterDir, type RenderedCluster, type RenderedFleet } from '../../core/contract/tree.ts';
import type { Cluster, Patch } from '../../inventory/cluster.ts';
import { listFiles } from '../../inventory/files.ts';
import { Problems } from '../../inventory/problems.ts';
import type { Fleet } from '../../inventory/resolved-fleet.ts';
import { computeFingerprint } from '../plan/fingerprint.ts';
import { renderFleet } from '../render/fleet.ts';
import { renderOnThreads, startAhead, workersFor } from '../render/threads.ts';
import { Memo } from './memo.ts';

/** A digest of our source, which the bundler fills in. Without a bundle there is no worker script either. */
const BUILD = process.env.HCP_KARPENTER_BUILD;
const WORKER = new URL('../render-worker.js', import.meta.url);
/** These are installed beside the bundle, and have a part in the result. */
const INSTALLED = ['cdk8s', 'cdk8s-plus-28', 'constructs'];
/** A smaller fleet renders in a moment, and leaves no file in the user's cache. */
const MIN_CLUSTERS = 100;

const digestJson = (value: unknown): string => hash('sha256', JSON.stringify(value), 'base64url');

/** Where a patch is written reaches only messages, and changes with every line above it. */
const withoutPlaces = (patches: readonly Patch[] = []): object[] =>
  patches.map((patch) => ({ ...patch, place: undefined }));

/** Gives the digest of all that a cluster's files are made from. The order of keys counts, since it can reach a file. */
function digestInputs({ gitops }: Fleet): (cluster: Cluster) => string {
  const require = createRequire(import.meta.url);
  const versions = INSTALLED.map((name) => (require(`${name}/package.json`) as { version: string }).version);
  const common = digestJson([BUILD, versions, { ...gitops, patches: withoutPlaces(gitops?.patches) }]);
  const digestOfCrds = oncePerObject(digestJson);
  return oncePerObject((cluster) => {
    const { crds, patches } = cluster;
    return digestJson([
      common,
      { ...cluster, crds: digestOfCrds(crds), patches: withoutPlaces(patches), patchedEarly: undefined },
    ]);
  });
}

function openMemo(): Memo | undefined {
  const { HCP_KARPENTER_CACHE, XDG_CACHE_HOME } = process.env;
  if (HCP_KARPENTER_CACHE === 'off') return undefined;
  const directory = HCP_KARPENTER_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'hcp-karpenter');
  return new Memo(join(directory, 'renders.json'));
}

/**
 * With nothing remembered, every cluster will have to be rendered. The workers can then start while the fleet is read, on
 * cores that would be idle. Until it has been read, the number of its files stands for that of its clusters.
 */
export function prepareWholeRender(directory: string): void {
  if (BUILD && !openMemo()?.exists)
    startAhead({ script: WORKER, workers: workersFor(listFiles(directory, new Problems()).length) });
}

/** As `renderFleet`, to the byte. It takes no `customize`: a user's code can be neither digested nor sent to a thread. */
export function renderWithShortcuts(fleet: Fleet): RenderedFleet {
  const plain = renderFleet(fleet);
  if (!BUILD || fleet.clusters.length < MIN_CLUSTERS) return plain;
  const memo = openMemo();
  const inputs = digestInputs(fleet);
  const sources = new Map(plain.clusters.map(({ entry }, i) => [clusterDir(entry), fleet.clusters[i] as Cluster]));
  const getSource = ({ entry }: RenderedCluster): Cluster => sources.get(clusterDir(entry)) as Cluster;
  return {
    ...plain,
    inputs: () => digestJson(fleet.clusters.map(inputs)),
    recall: (cluster) => memo?.get(inputs(getSource(cluster))),
    *renderAll(clusters) {
      const tasks = clusters.map((each) => ({ ...each, cluster: getSource(each) }));
      const threads = { script: WORKER, workers: workersFor(tasks.length), gitops: fleet.gitops };
      for (const unit of renderOnThreads(tasks, threads)) {
        memo?.set(inputs(sources.get(unit.dir) as Cluster), computeFingerprint(unit));
        yield unit;
      }
      memo?.save();
    },
  };
}
