import { parseSelector } from '../contract/selector.ts';
import { KubeClient } from '../kube/client.ts';
import { Informers } from '../kube/informer.ts';
import { fromEnvironment } from '../kube/kubeconfig.ts';
import { fleetStatus, SOURCES, type ClusterStatus } from '../live/status.ts';
import { note, print, printJson, table } from './output.ts';

const HEAD = ['CLUSTER', 'READY', 'KARPENTER', 'AMI', 'NODES', 'CLAIMS', 'VCPUS', 'TOKEN AGE', 'AGENT', 'REASON'];

function age(time?: string): string {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(time ?? '')) / 60_000));
  if (Number.isNaN(minutes)) return '-';
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

function cells(row: ClusterStatus): string[] {
  const facts = [
    row.karpenterVersion,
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
    row.ready ? '' : `${row.reason}: ${row.message}`,
  ];
}

/** As kubectl does, prints a row again whenever it changes; with --json, one object per line. */
function watch(
  client: KubeClient,
  first: ClusterStatus[],
  pick: (row: ClusterStatus) => boolean,
  json?: boolean,
): void {
  let seen = new Map(first.map((row) => [row.id, JSON.stringify(row)]));
  let timer: NodeJS.Timeout | undefined;
  let lastError: string | undefined;
  const show = (): void => {
    timer = undefined;
    const error = informers.find((each) => each.error)?.error;
    if (error && error !== lastError) note(`warning: ${error}`);
    lastError = error;
    if (!informers.every((each) => each.current)) return;
    const rows = fleetStatus(informers.map((each) => each.all())).filter(pick);
    const changed = rows.filter((row) => seen.get(row.id) !== JSON.stringify(row));
    const now = new Map(rows.map((row) => [row.id, JSON.stringify(row)]));
    const lines = json
      ? changed.map((row) => JSON.stringify(row))
      : table([HEAD, ...changed.map(cells), ...rows.map(cells)])
          .split('\n')
          .slice(1, 1 + changed.length);
    for (const id of seen.keys())
      if (!now.has(id)) lines.push(json ? JSON.stringify({ id, removed: true }) : `${id}   removed`);
    if (lines.length) print(lines.join('\n'));
    seen = now;
  };
  const group = new Informers(client, { watchSeconds: 300, onChange: () => void (timer ??= setTimeout(show, 100)) });
  const informers = SOURCES.map(({ resource, name }) => group.watch(resource, { name }));
}

export async function run(options: {
  kubeconfig?: string;
  context?: string;
  selector?: string;
  watch?: boolean;
  json?: boolean;
}): Promise<number> {
  const pick = parseSelector(options.selector ?? '');
  const client = new KubeClient(fromEnvironment(options));
  const lists = await Promise.all(
    SOURCES.map(({ resource, name }) => client.list(resource, { fieldSelector: `metadata.name=${name}` })),
  );
  const rows = fleetStatus(lists).filter(pick);
  if (options.watch) {
    if (options.json) for (const row of rows) print(JSON.stringify(row));
    else print(table([HEAD, ...rows.map(cells)]));
    watch(client, rows, pick, options.json);
    return 0;
  }
  if (options.json) printJson({ clusters: rows });
  else if (rows.length) print(table([HEAD, ...rows.map(cells)]));
  else note('No clusters found.');
  return rows.every(({ ready }) => ready) ? 0 : 1;
}
