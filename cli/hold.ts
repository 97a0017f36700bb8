// `hold` and `resume`. They need only the management clusters' kubeconfig.
import { existsSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { retry } from 'es-toolkit';
import { isoTime, SECOND_MS } from '../core/base/clock.ts';
import { describeError, Failure } from '../core/base/errors.ts';
import { valueAt } from '../core/base/json.ts';
import { inParallel } from '../core/base/parallel.ts';
import { count } from '../core/base/text.ts';
import { qualifiedName } from '../core/contract/cluster-names.ts';
import { extendHold, parseHold, type Hold } from '../core/contract/hold.ts';
import { NAMES, NO_BACKUP, PRODUCT } from '../core/contract/names.ts';
import { Roster } from '../core/contract/roster.ts';
import { parseSelector, type Selector } from '../core/contract/selector.ts';
import { hasStatus, KubeClient } from '../clients/kube/client.ts';
import { fromEnvironment } from '../clients/kube/kubeconfig.ts';
import { CONFIG_MAPS, within, type DataObject, type Resource } from '../clients/kube/resources.ts';
import { fleetStatus, type ClusterStatus } from '../delivery/observe/rows.ts';
import { listSources } from '../delivery/observe/sources.ts';
import { note, print, printJson } from './output.ts';

const PARALLEL_WRITES = 8;
/** A management cluster that takes longer than this to answer keeps no other waiting. */
const PATIENCE_MS = 3 * SECOND_MS;
const CONFIRMATION_MS = 10 * SECOND_MS;
const POLL_MS = 250;

interface Options {
  readonly kubeconfig?: string;
  readonly context?: string[];
  readonly fleet?: string;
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

/** A management cluster. It has no name if it is the only one that is asked. */
interface Target {
  readonly name?: string;
  readonly client: KubeClient;
}

async function listTargets({ kubeconfig, context = [], fleet }: Options): Promise<Target[]> {
  const toTarget = (name?: string, own = name): Target => ({
    name,
    client: new KubeClient(fromEnvironment({ kubeconfig, context: own })),
  });
  if (context.length > 1) return [...new Set(context)].map((each) => toTarget(each));
  if (!fleet) return [toTarget(undefined, context[0])];
  if (!existsSync(fleet)) throw new Failure(`--fleet ${fleet}: there is no such directory.`);
  // This reads no more than it has to, so that an error elsewhere in the fleet directory cannot keep a hold from working.
  const { storedFleet } = await import('../inspect/import/stored-clusters.ts');
  const contexts = Object.entries(storedFleet(fleet).contexts ?? {});
  return contexts.length ? contexts.map(([name, own]) => toTarget(name, own)) : [toTarget()];
}

async function listRows({ name, client }: Target): Promise<ClusterStatus[]> {
  const rows = fleetStatus(await listSources(client)).filter(({ reason }) => reason !== 'InstancesLeaked');
  return rows.map((row) => ({ ...row, managementCluster: name }));
}

interface Switch {
  readonly verb: string;
  readonly isDone: (row: ClusterStatus) => boolean;
  readonly prepare: (client: KubeClient) => Promise<(holds: Resource) => Promise<unknown>>;
}

interface Switched extends Pick<ClusterStatus, 'id' | 'managementCluster' | 'agentAlive'> {
  readonly error?: string;
  /** Whether its agent's status shows it. */
  readonly confirmed: boolean;
}

/** The ids of those whose agents have confirmed, once all have or the time is up. */
async function awaitConfirmations(target: Target, ids: readonly string[], { isDone }: Switch): Promise<Set<string>> {
  const deadline = Date.now() + CONFIRMATION_MS;
  for (;;) {
    const rows = await listRows(target).catch(() => []);
    const confirmed = new Set(rows.filter((row) => row.agentAlive && isDone(row)).map(({ id }) => id));
    if (ids.every((id) => confirmed.has(id)) || Date.now() >= deadline) return confirmed;
    await delay(POLL_MS);
  }
}

/** One cluster that cannot be written holds up no other. */
async function switchOn(target: Target, rows: readonly ClusterStatus[], how: Switch): Promise<Switched[]> {
  const write = await how.prepare(target.client);
  const written = await inParallel(rows, PARALLEL_WRITES, async ({ id, namespace, managementCluster, agentAlive }) => {
    const error = await write(within(namespace, CONFIG_MAPS)).then(() => undefined, describeError);
    return { id, managementCluster, agentAlive, error };
  });
  const confirmed = await awaitConfirmations(
    target,
    written.flatMap(({ id, agentAlive, error }) => (agentAlive && !error ? id : [])),
    how,
  );
  return written.map((each) => ({ ...each, confirmed: !each.error && confirmed.has(each.id) }));
}

/** Checks the selectors against the clusters, unless a management cluster that has not answered may have what they name. */
async function chooseClusters(lists: readonly Promise<ClusterStatus[]>[], selectors: string[]): Promise<Selector> {
  const all = Promise.all(lists);
  if (lists.length === 1)
    return new Roster((await all).flat(), 'This management cluster').select('The selector', selectors);
  const answers = await Promise.race([all.catch(() => undefined), delay(PATIENCE_MS, undefined, { ref: false })]);
  return answers ? new Roster(answers.flat(), 'The fleet').select('The selector', selectors) : parseSelector(selectors);
}

async function switchClusters(selectors: string[], options: Options, how: Switch): Promise<number> {
  const targets = (await listTargets(options)).map((target) => ({ ...target, rows: listRows(target) }));
  const picks = await chooseClusters(
    targets.map(({ rows }) => rows),
    selectors,
  );
  const unreachable: { managementCluster?: string; error: string }[] = [];
  const switchOne = async (target: (typeof targets)[number]): Promise<Switched[]> => {
    const rows = await target.rows.catch(
      (error: unknown) => void unreachable.push({ managementCluster: target.name, error: describeError(error) }),
    );
    return rows ? switchOn(target, rows.filter(picks), how) : [];
  };
  const clusters = (await Promise.all(targets.map(switchOne))).flat();
  if (!clusters.length && !unreachable.length) throw new Failure('The selector picks no cluster.');
  for (const { managementCluster, error } of unreachable)
    note(`error: ${managementCluster} does not answer, so its clusters are as they were. ${error}`);
  if (options.json) printJson({ clusters, unreachable });
  report(clusters, how.verb, options);
  if (clusters.some(({ error }) => error)) return 2;
  return !unreachable.length && clusters.every(({ confirmed }) => confirmed) ? 0 : 1;
}

function report(clusters: readonly Switched[], verb: string, { json }: Options): void {
  for (const { agentAlive, confirmed, error, ...cluster } of clusters) {
    const name = qualifiedName(cluster);
    if (error) note(`error: ${name}: ${error}. Bind the bootstrap's ClusterRole ${PRODUCT}-holder to this user.`);
    else if (!agentAlive) note(`warning: the agent of ${name} is down, so this takes effect only once it is back.`);
    else if (!confirmed)
      note(`warning: the agent of ${name} has not confirmed it yet. See hcp-karpenter status ${cluster.id}.`);
  }
  const done = clusters.filter(({ error }) => !error);
  const total = `In all: ${count(done.length, 'cluster')}, confirmed by ${count(done.filter(({ confirmed }) => confirmed).length, 'agent')}.`;
  if (!json) print([...done.map((each) => `${verb} ${qualifiedName(each)}`), total].join('\n'));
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

export function hold(selectors: string[], options: Options): Promise<number> {
  const until = options.for === undefined ? undefined : isoTime(Date.now() + options.for * SECOND_MS);
  return switchClusters(selectors, options, {
    verb: 'Held',
    isDone: (row) => !!row.hold,
    async prepare(client) {
      const added = { by: await askWhoAmI(client), reason: options.reason ?? '', until };
      return (holds) =>
        retry(() => writeHold(client, holds, added), { retries: 5, shouldRetry: (error) => hasStatus(error, 409) });
    },
  });
}

export const resume = (selectors: string[], options: Options): Promise<number> =>
  switchClusters(selectors, options, {
    verb: 'Resumed',
    isDone: (row) => !row.hold,
    prepare: (client) => Promise.resolve((holds) => client.delete(holds, { name: NAMES.hold })),
  });
