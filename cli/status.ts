import { SECOND_MS } from '../core/base/clock.ts';
import { Failure } from '../core/base/errors.ts';
import { count, listSome } from '../core/base/text.ts';
import { qualifiedName } from '../core/contract/cluster-names.ts';
import { parseImage } from '../core/contract/image.ts';
import { Roster } from '../core/contract/roster.ts';
import { parseSelector, type Selector } from '../core/contract/selector.ts';
import { KubeClient } from '../clients/kube/client.ts';
import { fromEnvironment } from '../clients/kube/kubeconfig.ts';
import type { ClusterStatus } from '../delivery/observe/rows.ts';
import { countOldNodes } from '../delivery/observe/health.ts';
import { describeActivity, formatAge, listReleases } from '../inspect/status/activity.ts';
import { abbreviateCost, describeEstimate, sumFleet, type PricedStatus } from '../inspect/status/cost.ts';
import { describeCluster } from '../inspect/status/describe.ts';
import { InvalidFleetError } from '../inventory/problems.ts';
import type { FleetStatus, FleetStatusOptions } from './status-fleet.ts';
import type { RolloutOverview } from '../inspect/status/rollout-overview.ts';
import { FleetView } from '../inspect/status/view.ts';
import { findBehind, parseMinimums, type Behind } from '../inspect/status/min-release.ts';
import { printingChanges, warningOnce } from './watch.ts';
import { note, print, printJson, table, tableOf, type Columns } from './output.ts';

interface Options extends FleetStatusOptions {
  readonly selector?: string[];
  readonly watch?: boolean;
  readonly wait?: number;
  readonly minRelease?: string[];
  readonly fleet?: string;
  readonly output?: string;
}

const COLUMNS: Columns<PricedStatus> = {
  CLUSTER: ({ id }) => id,
  READY: ({ ready }) => (ready ? 'True' : 'False'),
  RING: ({ ring }) => ring,
  RELEASE: listReleases,
  NODES: ({ nodes }) => nodes,
  OLD: (row) => row.pools && countOldNodes(row),
  VCPUS: ({ vcpus }) => vcpus,
};

const WIDE_COLUMNS: Columns<PricedStatus> = {
  'CONTROL PLANE': ({ controlPlaneRelease }) => controlPlaneRelease,
  'A MONTH': ({ monthlyCost }) => monthlyCost && abbreviateCost(monthlyCost),
  KARPENTER: ({ karpenterImage }) => karpenterImage && (parseImage(karpenterImage).tag ?? 'latest').slice(0, 20),
  AMI: ({ amis }) => amis && Object.values(amis).join(),
  CLAIMS: ({ nodeClaims }) => nodeClaims,
  OLDEST: ({ census }) => formatAge(census?.oldestNode?.since, Date.now()),
  'TOKEN AGE': ({ tokenIssuedAt }) => formatAge(tokenIssuedAt, Date.now()),
  AGENT: ({ agentAlive, agentVersion }) => (agentAlive ? agentVersion : 'down'),
};

function formatTable(rows: readonly ClusterStatus[], { output }: Options): string {
  const columns: Columns<PricedStatus> = {
    ...COLUMNS,
    ...(output === 'wide' && WIDE_COLUMNS),
    'GOING ON': (row) => describeActivity(row, Date.now()),
  };
  return tableOf(columns, rows);
}

function formatCluster(row: ClusterStatus): string {
  const sections = [{ title: 'Cluster', lines: [row.id] }, ...describeCluster(row, Date.now())];
  return table(sections.flatMap(({ title, lines }) => lines.map((line, i) => [i ? '' : `${title}:`, line])));
}

const allReady = (rows: readonly ClusterStatus[]): boolean => rows.length > 0 && rows.every(({ ready }) => ready);

function watch(view: FleetView, first: ClusterStatus[], options: Options): void {
  const onRows = printingChanges((rows: readonly ClusterStatus[]) => formatTable(rows, options), options.json);
  onRows(first);
  view.watch(onRows, warningOnce());
}

function printBehind(behind: readonly Behind[], examined: number, { json }: Options): number {
  const cells = behind.map(({ id, nodes = '?', releases, heldUpBy }) => [
    id,
    String(nodes),
    releases.join() || '-',
    heldUpBy,
  ]);
  if (json) printJson({ clusters: behind });
  else
    print(
      behind.length
        ? table([['CLUSTER', 'OLDER NODES', 'RELEASES', 'HELD UP BY'], ...cells])
        : `None of Karpenter's nodes is older, in ${count(examined, 'cluster')}.`,
    );
  return Number(behind.length > 0 || !examined);
}

/** The rows once all are ready, or as they are when the time is up. */
async function waitUntilReady(view: FleetView, seconds: number): Promise<ClusterStatus[]> {
  const ready = await new Promise<ClusterStatus[] | undefined>((resolve) => {
    const finish = (rows?: ClusterStatus[]): void => {
      clearTimeout(timer);
      stop();
      resolve(rows);
    };
    const timer = setTimeout(finish, seconds * SECOND_MS);
    const onRows = (rows: ClusterStatus[]): void => {
      if (allReady(rows)) finish(rows);
    };
    // A failure that lasts is reported by the last list, below.
    const stop = view.watch(onRows, () => undefined);
  });
  return ready ?? view.list();
}

/** A mistake in the fleet directory must not keep anyone from seeing the clusters. */
async function openFleetIfValid(options: Options): Promise<FleetStatus | 'invalid' | undefined> {
  if (options.managementCluster && !options.fleet) throw new Failure('--management-cluster goes with --fleet.');
  if (!options.fleet) return undefined;
  const { openFleetStatus } = await import('./status-fleet.ts');
  return openFleetStatus(options.fleet, options).catch((error: unknown) => {
    if (!(error instanceof InvalidFleetError)) throw error;
    note(`${error.message}\nwarning: so the clusters are shown as they run, and not compared with the fleet.`);
    return 'invalid' as const;
  });
}

function chooseSelector(all: readonly ClusterStatus[], name: string | undefined, options: Options): Selector {
  const roster = new Roster(all, 'The management cluster');
  // Whoever waits may be waiting for a cluster that the engine has yet to deliver.
  const picks =
    (options.wait ?? options.watch) ? parseSelector(options.selector) : roster.select('-l', options.selector);
  const chosen = name && qualifiedName(roster.find(name));
  return chosen ? (cluster) => qualifiedName(cluster) === chosen : picks;
}

function printFleetNotes(rollout: RolloutOverview | undefined, unlisted: readonly string[]): void {
  if (rollout && rollout.state !== 'idle') print(`\nROLLOUT (${rollout.state})\n${rollout.message}`);
  if (unlisted.length) print(`\nNot in the fleet: ${listSome(unlisted, 20)}. To add them, run import.`);
}

function printRows(rows: readonly ClusterStatus[], options: Options & { name?: string }): void {
  if (rows[0]) print(options.name ? formatCluster(rows[0]) : formatTable(rows, options));
  const cost = options.output === 'wide' && !options.name && sumFleet(rows);
  if (cost) print(`\nIn all: ${describeEstimate(cost)}`);
}

async function printStatus(
  view: FleetView,
  rows: ClusterStatus[],
  fleet: FleetStatus | undefined,
  options: Options & { name?: string },
): Promise<boolean> {
  const rollout = await fleet?.overview(view.allRows());
  const unlisted = (await fleet?.findUnlisted()) ?? [];
  const monthlyCost = sumFleet(rows);
  if (options.json) printJson({ clusters: rows, monthlyCost, ...(fleet && { rollout, notInFleet: unlisted }) });
  else {
    printRows(rows, options);
    printFleetNotes(rollout, unlisted);
  }
  return rollout?.state !== 'halted';
}

function openView(fleet: FleetStatus | undefined, options: Options): FleetView {
  const parts = fleet?.parts ?? [{ client: new KubeClient(fromEnvironment(options)), expected: () => [] }];
  return new FleetView(parts, fleet?.prices);
}

export async function run(name: string | undefined, options: Options): Promise<number> {
  const isOld = options.minRelease && parseMinimums(options.minRelease);
  const opened = await openFleetIfValid(options);
  const fleet = opened === 'invalid' ? undefined : opened;
  const view = openView(fleet, options);
  let rows = await view.list((all) => chooseSelector(all, name, options));
  if (isOld) return printBehind(findBehind(rows, isOld, Date.now()), rows.length, options);
  if (options.watch) {
    watch(view, rows, options);
    return 0;
  }
  if (options.wait && !allReady(rows)) rows = await waitUntilReady(view, options.wait);
  const isRolloutWell = await printStatus(view, rows, fleet, { ...options, name });
  if (!rows.length) note(`No cluster ${options.selector ? `matches ${options.selector.join(' or ')}` : 'was found'}.`);
  return Number(![allReady(rows), isRolloutWell, opened !== 'invalid'].every(Boolean));
}
