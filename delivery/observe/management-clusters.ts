// Which API servers a command asks.
import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { KubeClient } from '../../clients/kube/client.ts';
import type { Connector } from '../../clients/kube/connection.ts';
import { fromEnvironment } from '../../clients/kube/kubeconfig.ts';

export interface ContextOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly managementCluster?: string;
}

/** By management cluster: its context in the kubeconfig. Undefined if the command is to ask one server, as its flags say. */
export function contextsFor(
  contexts: StringMap | undefined,
  { context, managementCluster }: ContextOptions,
): Map<string, string> | undefined {
  const entries = Object.entries(contexts ?? {}).filter(([name]) => name === (managementCluster ?? name));
  return context || !entries.length ? undefined : new Map(entries);
}

const noContext = (name: string): Failure =>
  new Failure(`gitops.contexts names no context for the management cluster ${name}. Add it.`);

/** Gives the way to each management cluster. One that `gitops.contexts` lacks fails at its first request. */
export function managementClients(
  contexts: StringMap | undefined,
  options: ContextOptions,
): (name: string) => KubeClient {
  const known = contextsFor(contexts, options);
  const clients = new Map<string, KubeClient>();
  const connect = (name: string): Connector => {
    if (!known) return fromEnvironment(options);
    const context = known.get(name);
    return context ? fromEnvironment({ ...options, context }) : () => Promise.reject(noContext(name));
  };
  return (name) => {
    const key = known ? name : '';
    const client = clients.get(key) ?? new KubeClient(connect(name));
    clients.set(key, client);
    return client;
  };
}
