import { describeError } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { contextsFor, managementClients, type ContextOptions } from '../../delivery/observe/management-clusters.ts';
import { liveClusters, type LiveCluster } from './live-clusters.ts';

export interface Answer {
  readonly name?: string;
  readonly client?: KubeClient;
  readonly live?: LiveCluster[];
  readonly error?: string;
}

/** Asks every management cluster at once. If there are several, one that fails stops no other. */
export function askAll(
  contexts: StringMap | undefined,
  options: ContextOptions & { namespace?: readonly string[] },
): Promise<Answer[]> {
  const getClient = managementClients(contexts, options);
  const namespaces = options.namespace ? [...new Set(options.namespace)] : [undefined];
  const ask = async (name?: string): Promise<Answer> => ({
    name,
    client: getClient(name ?? ''),
    live: (await Promise.all(namespaces.map((each) => liveClusters(getClient(name ?? ''), each)))).flat(),
  });
  const names = options.managementCluster ? undefined : contextsFor(contexts, options)?.keys();
  if (names)
    return Promise.all(
      [...names].map((name) => ask(name).catch((error: unknown) => ({ name, error: describeError(error) }))),
    );
  const ofContext = Object.entries(contexts ?? {}).find(([, context]) => context === options.context)?.[0];
  return Promise.all([ask(options.managementCluster ?? ofContext)]);
}
