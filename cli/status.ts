import { SECOND_MS } from '../core/base/clock.ts';
import { Failure } from '../core/base/errors.ts';
import { parseImage } from '../core/contract/image.ts';
import { parseSelector } from '../core/contract/selector.ts';
import { isWarning } from '../core/contract/status.ts';
import { KubeClient } from '../clients/kube/client.ts';
import { fromEnvironment } from '../clients/kube/kubeconfig.ts';
import type { ClusterStatus } from '../delivery/observe/rows.ts';
import { FleetView } from '../inspect/status/view.ts';
import { note, print, printJson, table } from './output.ts';

const HEAD = ['CLUSTER', 'READY', 'KARPENTER', 'AMI', 'NODES', 'CLAIMS', 'VCPUS', 'TOKEN AGE', 'AGENT', 'REASON'];

function age(time?: string): string {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(time ?? '')) / 60_000));
  if (Number.isNaN(minutes)) return '-';
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

/** The tag of the image that runs. */
function karpenterOf({ karpenterImage }: ClusterStatus): string | undefined {
  return karpenterImage && (parseImage(karpenterImage).tag ?? 'latest').slice(0, 20);
}

/** Why a cluster is not ready; or, for one that is, the reasons of its warnings. */
function writeRemark({ ready, reason, message, conditions = [] }: ClusterStatus): string {
  if (!ready) return `${reason}: ${message}`;
  const warnings = conditions.filter(isWarning).map((each) => each.reason);
  return warnings.length ? `warning: ${warnings.join(', ')}` : '';
}

function cells(row: ClusterStatus): string[] {
  const facts = [
    karpenterOf(row),
    row.amis && Object.values(row.amis).join(),
    row.nodes,
    row.nodeClaims,
    row.vcpus,
  ].map((value) => String(value ?? '-'));
  return [
    row.id,
    row.ready ? 'True' : 'False',
    ...facts,
    age(row.tokenIssuedAt),
    row.agentAlive ? 'alive' : 'down',
    writeRemark(row),
  ];
}

interface Options {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly selector?: string;
  readonly watch?: boolean;
  readonly wait?: number;
  readonly fleet?: string;
  readonly managementCluster?: string;
  readonly json?: boolean;
}

const allReady = (rows: readonly ClusterStatus[]): boolean => rows.length > 0 && rows.every(({ ready }) => ready);

/** As kubectl does, prints a row again whenever it changes; with --json, one object per line. */
function watch(view: FleetView, first: ClusterStatus[], json?: boolean): void {
  let seen = new Map<string, string>();
  let lastError: string | undefined;
  const onRows = (rows: ClusterStatus[]): void => {
    const changed = rows.filter((row) => seen.get(row.id) !== JSON.stringify(row));
    // The unchanged rows are laid out too, so that the columns keep their widths.
    const laidOut = table([HEAD, ...changed.map(cells), ...rows.map(cells)]).split('\n');
    const lines = json
      ? changed.map((row) => JSON.stringify(row))
      : laidOut.slice(rows === first ? 0 : 1, 1 + changed.length);
    const now = new Map(rows.map((row) => [row.id, JSON.stringify(row)]));
    for (const id of seen.keys())
      if (!now.has(id)) lines.push(json ? JSON.stringify({ id, removed: true }) : `${id}   removed`);
    if (lines.length) print(lines.join('\n'));
    seen = now;
  };
  onRows(first);
  view.watch(onRows, (message) => {
    if (message !== lastError) note(`warning: ${message}`);
    lastError = message;
  });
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

async function openView(options: Options): Promise<FleetView> {
  if (options.managementCluster && !options.fleet) throw new Failure('--management-cluster goes with --fleet.');
  const pick = parseSelector(options.selector);
  const parts = options.fleet
    ? (await import('./status-fleet.ts')).partsOfFleet(options.fleet, options)
    : [{ client: new KubeClient(fromEnvironment(options)), expected: () => [] }];
  return new FleetView(parts, pick);
}

export async function run(options: Options): Promise<number> {
  const view = await openView(options);
  let rows = await view.list();
  if (options.watch) {
    watch(view, rows, options.json);
    return 0;
  }
  if (options.wait && !allReady(rows)) rows = await waitUntilReady(view, options.wait);
  if (options.json) printJson({ clusters: rows });
  else if (rows.length) print(table([HEAD, ...rows.map(cells)]));
  if (!rows.length) note(options.selector ? `No cluster matches ${options.selector}.` : 'No clusters found.');
  return allReady(rows) ? 0 : 1;
}
