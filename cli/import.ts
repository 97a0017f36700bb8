import { Failure } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { count } from '../base/text.ts';
import { parseSelector } from '../contract/selector.ts';
import { KubeClient, unlessMissing } from '../kube/client.ts';
import { fromEnvironment } from '../kube/kubeconfig.ts';
import { HOSTED_CLUSTERS, within, type KubeObject } from '../kube/resources.ts';
import { importClusters } from '../live/import.ts';
import { print, printJson } from './output.ts';

const NOTES: Record<string, string> = {
  kept: ': it differs from the live cluster, but import rewrites only a file that holds one HostedCluster alone. Take it out of that file.',
  gone: ': it is not on this management cluster. If it was deleted, remove the file, and publish with --allow-remove.',
};

export async function run(
  directory: string,
  options: { kubeconfig?: string; context?: string; namespace?: string; selector?: string; json?: boolean },
): Promise<number> {
  const { namespace, selector = '' } = options;
  const picks = parseSelector(selector);
  const client = new KubeClient(fromEnvironment(options));
  const all = await unlessMissing(client.list<KubeObject & JsonObject>(within(namespace, HOSTED_CLUSTERS)));
  if (!all)
    throw new Failure(
      'This cluster has no HostedCluster API. Point --kubeconfig or --context at a management cluster.',
    );
  const idOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;
  const live = all.filter((each) => picks({ id: idOf(each), labels: each.metadata.labels ?? {} }));
  const existing = new Set(all.map(idOf));
  const results = importClusters(
    directory,
    live,
    (each) => picks(each) && !existing.has(each.id) && (!namespace || each.id.startsWith(`${namespace}/`)),
  );
  const notable = results.filter(({ action }) => action !== 'unchanged');
  if (options.json) printJson({ clusters: results });
  else
    print(
      [
        ...notable.map(({ action, cluster, file }) => `${action} ${cluster} (${file})${NOTES[action] ?? ''}`),
        `${count(results.length - notable.length, 'cluster')} unchanged.`,
      ].join('\n'),
    );
  return results.some(({ action }) => action in NOTES) ? 1 : 0;
}
