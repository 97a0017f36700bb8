// What `status` reads: a few lists across all namespaces, however large the fleet.
import { NAMES } from '../../core/contract/names.ts';
import { hasStatus, UNPAGED, type KubeClient } from '../../clients/kube/client.ts';
import { Informers } from '../../clients/kube/informer.ts';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  ROLE_BINDINGS,
  type DataObject,
  type Deployment,
  type KubeObject,
  type Resource,
} from '../../clients/kube/resources.ts';

export interface Sources {
  readonly configs: readonly DataObject[];
  readonly statuses: readonly DataObject[];
  readonly agents: readonly Deployment[];
  /** The agents' RoleBindings; undefined if the user may not list them. */
  readonly bindings?: readonly KubeObject[];
  /** The records of leaked instances; undefined if the user may not list them. */
  readonly leaks?: readonly DataObject[];
}

export async function listSources(client: KubeClient): Promise<Sources> {
  const named = <T>(resource: Resource, name: string): Promise<T[]> =>
    client.list<T>(resource, { ...UNPAGED, fieldSelector: `metadata.name=${name}` });
  const unlessForbidden = (error: unknown): undefined => {
    if (!hasStatus(error, 403)) throw error;
  };
  const [configs, statuses, agents, bindings, leaks] = await Promise.all([
    named<DataObject>(CONFIG_MAPS, NAMES.agent),
    named<DataObject>(CONFIG_MAPS, NAMES.status),
    named<Deployment>(DEPLOYMENTS, NAMES.agent),
    named<KubeObject>(ROLE_BINDINGS, NAMES.agent).catch(unlessForbidden),
    named<DataObject>(CONFIG_MAPS, NAMES.leaks).catch(unlessForbidden),
  ]);
  return { configs, statuses, agents, bindings, leaks };
}

export interface Listener {
  onSources(sources: Sources): void;
  /** The watches go on trying. */
  onError(message: string): void;
}

/** Watches the same objects as `listSources` gave. Returns a function that ends the watches. */
export function watchSources(client: KubeClient, listed: Sources, listener: Listener): () => void {
  let timer: NodeJS.Timeout | undefined;
  const deliver = (): void => {
    timer = undefined;
    const all = group.all();
    const error = all.find((each) => each.error)?.error;
    if (error) listener.onError(error);
    if (!all.every((each) => each.current)) return;
    listener.onSources({
      configs: configs.all(),
      statuses: statuses.all(),
      agents: agents.all(),
      bindings: bindings?.all(),
      leaks: leaks?.all(),
    });
  };
  // Changes come in bursts, so deliver them together.
  const group = new Informers(client, { watchSeconds: 300, onChange: () => void (timer ??= setTimeout(deliver, 100)) });
  const configs = group.watch(CONFIG_MAPS, { name: NAMES.agent, unpaged: true });
  const statuses = group.watch(CONFIG_MAPS, { name: NAMES.status, unpaged: true });
  const agents = group.watch(DEPLOYMENTS, { name: NAMES.agent, unpaged: true });
  const bindings = listed.bindings && group.watch(ROLE_BINDINGS, { name: NAMES.agent, unpaged: true });
  const leaks = listed.leaks && group.watch(CONFIG_MAPS, { name: NAMES.leaks, unpaged: true });
  return () => {
    clearTimeout(timer);
    group.stop();
  };
}
