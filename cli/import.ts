import { mkdirSync } from 'node:fs';
import { proxiedNodesWarning } from '../core/contract/node-proxy.ts';
import * as field from '../inventory/fields.ts';
import { Failure } from '../core/base/errors.ts';
import { count } from '../core/base/text.ts';
import { Roster } from '../core/contract/roster.ts';
import { parseSelector, type Selectable, type Selector } from '../core/contract/selector.ts';
import { askAll } from '../inspect/import/ask.ts';
import { importClusters, type Imported } from '../inspect/import/import.ts';
import { storedFleet } from '../inspect/import/stored-clusters.ts';
import type { ContextOptions } from '../delivery/observe/management-clusters.ts';
import { note, print, printJson } from './output.ts';
import type { LiveCluster } from '../inspect/import/live-clusters.ts';

const NOTES: Record<string, string> = {
  kept: ': it differs from the live cluster, but import rewrites only a file that holds one HostedCluster alone, without anchors. Take it out of that file.',
  gone: ': it is not on this management cluster. If it was deleted, remove the file, and run rollout. If it is on another, import each with --management-cluster.',
  conflict:
    ': the live cluster of this name has another infraID. If it is on another management cluster, name that with --management-cluster. If it was made anew, pass --replace-infra-id.',
};

interface Options extends ContextOptions {
  readonly namespace?: string[];
  readonly selector?: string[];
  readonly replaceInfraId?: string[];
  readonly json?: boolean;
}

function report(results: readonly Imported[]): string {
  const notable = results.filter(({ action }) => action !== 'unchanged');
  const lines = notable.map(({ action, cluster, file }) => `${action} ${cluster} (${file})${NOTES[action] ?? ''}`);
  return [...lines, `${count(results.length - notable.length, 'cluster')} unchanged.`].join('\n');
}

function warnOfProxies(clusters: readonly LiveCluster[]): void {
  for (const { id, object } of clusters) {
    const warning = proxiedNodesWarning(object);
    if (warning) note(`warning: ${id}: ${warning}`);
  }
}

export async function run(directory: string, options: Options): Promise<number> {
  const { namespace, selector, managementCluster, replaceInfraId } = options;
  const fault = field.dnsLabel.optional().safeParse(managementCluster).error?.issues[0];
  if (fault) throw new Failure(`--management-cluster: ${fault.message}`);
  const picks = parseSelector(selector);
  const inScope: Selector = (each) =>
    picks(each) && (namespace?.some((name) => each.id.startsWith(`${name}/`)) ?? true);
  mkdirSync(directory, { recursive: true });
  const stored = storedFleet(directory);
  const answers = await askAll(stored.contexts, options);
  const running = answers.flatMap(({ name, live = [] }) => live.map((each) => ({ ...each, managementCluster: name })));
  const withStoredPlace = (cluster: (typeof running)[number]): Selectable => ({
    ...cluster,
    managementCluster:
      cluster.managementCluster ?? stored.clusters.find(({ id }) => id === cluster.id)?.managementCluster,
  });
  // A management cluster that does not answer may have what a selector names.
  if (answers.every(({ live }) => live))
    new Roster([...stored.clusters, ...running.map(withStoredPlace)], 'The management cluster').requireAll({
      '-l': selector,
      '--replace-infra-id': replaceInfraId,
    });
  const results = importClusters(
    directory,
    stored.clusters,
    answers.flatMap(({ name, live }) => (live ? [{ name, live }] : [])),
    { inScope, replaceInfraId: parseSelector(replaceInfraId ?? []) },
  );
  warnOfProxies(running.filter(inScope));
  const unreachable = answers.flatMap(({ name, error }) => (error ? [{ managementCluster: name, error }] : []));
  for (const each of unreachable)
    note(`error: ${each.managementCluster} cannot be asked, so its clusters are left as they are. ${each.error}`);
  if (options.json) printJson({ clusters: results, unreachable });
  else print(report(results));
  return unreachable.length || results.some(({ action }) => action in NOTES) ? 1 : 0;
}
