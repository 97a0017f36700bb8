import { setTimeout as delay } from 'node:timers/promises';
import { describeError, Failure } from '../core/base/errors.ts';
import { parseConfig } from '../core/contract/config.ts';
import { CONFIG_KEY, NAMES } from '../core/contract/names.ts';
import { Roster } from '../core/contract/roster.ts';
import { formatDollars, Prices } from '../core/ec2/prices.ts';
import { hasStatus, KubeClient } from '../clients/kube/client.ts';
import { fromFiles } from '../clients/kube/kubeconfig.ts';
import { CONFIG_MAPS, within, type DataObject } from '../clients/kube/resources.ts';
import { managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import type { ClusterStatus } from '../delivery/observe/rows.ts';
import { connectToGuest } from '../inspect/guest.ts';
import { formatAge } from '../inspect/status/activity.ts';
import { listNodes, type NodeRow } from '../inspect/status/nodes.ts';
import { FleetView } from '../inspect/status/view.ts';
import { openFleet } from './fleet.ts';
import { note, print, printJson, tableOf, type Columns } from './output.ts';
import { printingChanges, warningOnce } from './watch.ts';

const WATCH_INTERVAL_MS = 5000;

interface Options extends ContextOptions {
  readonly selector?: string;
  readonly watch?: boolean;
  readonly fleet?: string;
  readonly targetKubeconfig?: string;
  readonly output?: string;
  readonly json?: boolean;
}

const COLUMNS: Columns<NodeRow> = {
  NODE: ({ id }) => id,
  POOL: ({ pool }) => pool,
  TYPE: ({ instanceType }) => instanceType,
  CAPACITY: ({ capacityType }) => capacityType,
  ZONE: ({ zone }) => zone,
  RELEASE: ({ release }) => release,
  AGE: ({ createdAt }) => formatAge(createdAt, Date.now()),
  READY: ({ ready }) => (ready ? 'True' : 'False'),
  'A MONTH': ({ monthlyCost }) => (monthlyCost === undefined ? 'unknown' : formatDollars(monthlyCost)),
};

function formatTable(rows: readonly NodeRow[], { output }: Options): string {
  const wide: Columns<NodeRow> = { INSTANCE: ({ instance }) => instance, CLAIM: ({ claim }) => claim };
  return tableOf({ ...COLUMNS, ...(output === 'wide' && wide), NEXT: ({ next }) => next }, rows);
}

async function connect(management: KubeClient, { id, namespace }: ClusterStatus): Promise<KubeClient> {
  const config = parseConfig(
    (await management.get<DataObject>(within(namespace, CONFIG_MAPS), NAMES.agent))?.data?.[CONFIG_KEY],
  );
  if (!config)
    throw new Failure(`${id} has no config that this release can read. See: hcp-karpenter doctor --cluster ${id}`);
  if (config.platform.type === 'standalone') return management;
  return connectToGuest(management, namespace, config.infraID).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    throw new Failure(
      `nodes asks the guest, so it needs the rights of doctor: to read the kubeconfig Secrets in ${namespace}. Or pass --target-kubeconfig.`,
    );
  });
}

async function watch(first: readonly NodeRow[], list: () => Promise<NodeRow[]>, options: Options): Promise<never> {
  const onRows = printingChanges((rows: readonly NodeRow[]) => formatTable(rows, options), options.json);
  const warn = warningOnce();
  onRows(first);
  for (;;) {
    await delay(WATCH_INTERVAL_MS);
    await list().then(onRows, (error: unknown) => warn(describeError(error)));
  }
}

export async function run(name: string, options: Options): Promise<number> {
  const prices = new Prices(options.fleet ? openFleet(options.fleet).prices : undefined);
  const client = managementClients(undefined, options)('');
  const view = new FleetView([{ client, expected: () => [] }]);
  const find = (rows: readonly ClusterStatus[]): ClusterStatus => new Roster(rows, 'The management cluster').find(name);
  const cluster = find(await view.list());
  const guest = options.targetKubeconfig
    ? new KubeClient(fromFiles([options.targetKubeconfig]))
    : await connect(client, cluster);
  const nodes = await listNodes(guest, cluster, prices, options.selector);
  if (!options.json) note(`The costs are an estimate, from ${prices.source}.`);
  if (options.watch) {
    // The view keeps its rows current, so that a poll asks only the guest.
    view.watch(() => undefined, warningOnce());
    return watch(nodes, async () => listNodes(guest, find(view.allRows()), prices, options.selector), options);
  }
  if (options.json) printJson({ cluster: cluster.id, estimatedFrom: prices.source, nodes });
  else print(formatTable(nodes, options));
  return Number(nodes.some(({ ready }) => !ready));
}
