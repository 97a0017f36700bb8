// `hold` and `resume`. They need only a management cluster's kubeconfig.
import { retry } from 'es-toolkit';
import { isoTime, SECOND_MS } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import { valueAt } from '../core/base/json.ts';
import { inParallel } from '../core/base/parallel.ts';
import { count } from '../core/base/text.ts';
import { extendHold, parseHold, type Hold } from '../core/contract/hold.ts';
import { NAMES, NO_BACKUP, PRODUCT } from '../core/contract/names.ts';
import { Roster } from '../core/contract/roster.ts';
import { hasStatus, KubeClient } from '../clients/kube/client.ts';
import { fromEnvironment } from '../clients/kube/kubeconfig.ts';
import { CONFIG_MAPS, within, type DataObject, type Resource } from '../clients/kube/resources.ts';
import { fleetStatus } from '../delivery/observe/rows.ts';
import { listSources } from '../delivery/observe/sources.ts';
import { note, print, printJson } from './output.ts';

const PARALLEL_WRITES = 8;

interface Options {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly reason?: string;
  readonly for?: number;
  readonly json?: boolean;
}

async function askWhoAmI(client: KubeClient): Promise<string> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const review = await client
    .request({ method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body })
    .catch(() => undefined);
  return (valueAt(review, ['status', 'userInfo', 'username']) as string | undefined) ?? process.env.USER ?? 'someone';
}

/** One cluster that cannot be written holds up no other. */
async function switchClusters(
  client: KubeClient,
  selectors: string[],
  { json }: Options,
  { verb, write }: { verb: string; write: (holds: Resource) => Promise<unknown> },
): Promise<number> {
  const all = fleetStatus(await listSources(client)).filter(({ reason }) => reason !== 'InstancesLeaked');
  const rows = all.filter(new Roster(all, 'This management cluster').select('The selector', selectors));
  const clusters = await inParallel(rows, PARALLEL_WRITES, async ({ id, namespace, agentAlive }) => {
    const error = await write(within(namespace, CONFIG_MAPS)).then(() => undefined, describeError);
    return { id, agentAlive, error };
  });
  for (const { id, agentAlive, error } of clusters) {
    if (error) note(`error: ${id}: ${error}. Bind the bootstrap's ClusterRole ${PRODUCT}-holder to this user.`);
    else if (!agentAlive) note(`warning: the agent of ${id} is down, so this takes effect only once it is back.`);
  }
  const done = clusters.filter(({ error }) => !error);
  if (json) printJson({ clusters });
  else print([...done.map(({ id }) => `${verb} ${id}`), `In all: ${count(done.length, 'cluster')}.`].join('\n'));
  if (done.length < clusters.length) return 2;
  return clusters.every(({ agentAlive }) => agentAlive) ? 0 : 1;
}

/** Each write names the version that it has read, so two people who hold at once both get their way. */
async function writeHold(client: KubeClient, holds: Resource, added: Omit<Hold, 'since'>): Promise<unknown> {
  const live = await client.get<DataObject>(holds, NAMES.hold);
  const held = parseHold(live?.data);
  const hasRunOut = Date.parse(held.until ?? '') <= Date.now();
  if (live && !hasRunOut) return client.replace(holds, { ...live, data: extendHold(held, added) } as DataObject);
  // A hold that has run out is made anew, so that its age counts from now.
  if (live) await client.delete(holds, live.metadata);
  const object = { metadata: { name: NAMES.hold, labels: NO_BACKUP }, data: added };
  return client.applyIfAbsent(holds, object);
}

export async function hold(selectors: string[], options: Options): Promise<number> {
  const client = new KubeClient(fromEnvironment(options));
  const until = options.for === undefined ? undefined : isoTime(Date.now() + options.for * SECOND_MS);
  const added = { by: await askWhoAmI(client), reason: options.reason ?? '', until };
  const write = (holds: Resource): Promise<unknown> =>
    retry(() => writeHold(client, holds, added), { retries: 5, shouldRetry: (error) => hasStatus(error, 409) });
  return switchClusters(client, selectors, options, { verb: 'Held', write });
}

export function resume(selectors: string[], options: Options): Promise<number> {
  const client = new KubeClient(fromEnvironment(options));
  return switchClusters(client, selectors, options, {
    verb: 'Resumed',
    write: (holds) => client.delete(holds, { name: NAMES.hold }),
  });
}
