// `status --fleet`. It is a file of its own so that a plain `status` does not load the renderer.
import { Failure, describeError } from '../core/base/errors.ts';
import { count } from '../core/base/text.ts';
import { qualifiedName } from '../core/contract/cluster-names.ts';
import { Prices } from '../core/ec2/prices.ts';
import { Repository } from '../clients/git/repository.ts';
import { HOSTED_CLUSTERS, type KubeObject } from '../clients/kube/resources.ts';
import { contextsFor, managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import { BranchLoader, type BranchState } from '../delivery/rollout/run/load.ts';
import { listBuilds, type BuildHistory } from '../inspect/history/builds.ts';
import { expectedHere, type Rendered } from '../inspect/status/against-fleet.ts';
import type { ClusterStatus } from '../delivery/observe/rows.ts';
import {
  findStages,
  overviewRollout,
  type ClusterStage,
  type RolloutOverview,
} from '../inspect/status/rollout-overview.ts';
import type { AskedCluster } from '../inspect/status/view.ts';
import { renderFleet } from '../delivery/render/fleet.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { findRing, resolvePolicy } from '../inventory/rollout.ts';
import { openFleet } from './fleet.ts';
import { jobOfFleet, type GitOptions } from './git.ts';
import { note } from './output.ts';

export type FleetStatusOptions = ContextOptions & GitOptions;

export interface FleetStatus {
  readonly parts: AskedCluster[];
  readonly prices: Prices;
  /** Why the rendered branch could not be read. */
  readonly branchError?: string;
  /** Both have nothing if the fleet names no repository, or the branch cannot be read. */
  readonly history: readonly BuildHistory[];
  readonly overview: (rows: readonly ClusterStatus[]) => Promise<RolloutOverview | undefined>;
  /** The HostedClusters that run, and that the fleet directory does not name. */
  readonly findUnlisted: () => Promise<string[]>;
}

interface Read {
  readonly loader: BranchLoader;
  readonly branch: BranchState;
  readonly stages: ReadonlyMap<string, ClusterStage>;
}

/** Gives the cause if it cannot be read. */
async function readBranch(fleet: Fleet, options: GitOptions): Promise<Read | string | undefined> {
  if (!(options.repo ?? fleet.gitops?.repoURL)) return undefined;
  try {
    const job = jobOfFleet(fleet, options);
    return await Repository.use(job.remote, async (repository) => {
      const loader = new BranchLoader(repository, job, { withSource: true });
      const branch = await loader.load();
      return branch.tip.commit ? { loader, branch, stages: await findStages(loader, branch) } : undefined;
    });
  } catch (error) {
    note(`warning: the rollout is left out, since the rendered branch cannot be read. ${describeError(error)}`);
    return describeError(error);
  }
}

export async function openFleetStatus(directory: string, options: FleetStatusOptions): Promise<FleetStatus> {
  const fleet = openFleet(directory);
  const answer = await readBranch(fleet, options);
  const read = typeof answer === 'object' ? answer : undefined;
  const parts = listParts(fleet, options, read?.stages);
  const rings = resolvePolicy(fleet.rollout).rings.map(({ name }) => name);
  const named = new Set([...fleet.clusters, ...fleet.skipped].map(({ id }) => id.split('/').slice(-2).join('/')));
  const listHosted = ({ client }: AskedCluster): Promise<KubeObject[]> => client.list(HOSTED_CLUSTERS).catch(() => []);
  return {
    parts,
    branchError: typeof answer === 'string' ? answer : undefined,
    prices: new Prices(fleet.prices),
    history: read ? listBuilds(read.branch.ledger, rings, read.branch.clusters) : [],
    overview: async (rows) => read && overviewRollout(read.loader, read.branch, rows),
    findUnlisted: async () =>
      (await Promise.all(parts.map(listHosted)))
        .flat()
        .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
        .filter((id) => !named.has(id)),
  };
}

function listParts(fleet: Fleet, options: ContextOptions, stages?: Read['stages']): AskedCluster[] {
  const { clusters } = renderFleet(fleet);
  const { managementCluster } = options;
  if (managementCluster && !clusters.some(({ entry }) => entry.managementCluster === managementCluster))
    throw new Failure(`No cluster of the fleet has managementCluster: ${managementCluster}.`);
  const expected = (rows: readonly ClusterStatus[], name?: string): Rendered[] =>
    expectedHere(clusters, rows, name).map((cluster) => {
      const { entry } = cluster;
      const own = stages?.get(qualifiedName(entry));
      return {
        entry,
        ring: findRing(fleet.rollout, entry),
        rollout: own?.words,
        revision: own?.revision ?? cluster.render().revision,
      };
    });
  const getClient = managementClients(fleet.gitops?.contexts, options);
  const contexts = contextsFor(fleet.gitops?.contexts, options);
  if (contexts) {
    const names = new Set(
      managementCluster
        ? [managementCluster]
        : [...contexts.keys(), ...clusters.map(({ entry }) => entry.managementCluster)],
    );
    return [...names].map((name) => ({ name, client: getClient(name), expected: (rows) => expected(rows, name) }));
  }
  const expectedOnTheOne = (rows: readonly ClusterStatus[]): Rendered[] => {
    const here = expected(rows, managementCluster);
    if (here.length < clusters.length)
      note(`left out ${count(clusters.length - here.length, 'cluster')} of other management clusters`);
    return here;
  };
  return [{ client: getClient(''), expected: expectedOnTheOne }];
}
