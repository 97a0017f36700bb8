// One row for each cluster, and the rule for when its agent's word counts.
import { memoize } from 'es-toolkit';
import { omit, type StringMap } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { parseConfig, type AgentConfig } from '../../core/contract/config.ts';
import { describeLeaks } from '../../core/contract/leaks.ts';
import { CONFIG_KEY, NAMES, STATUS_KEY } from '../../core/contract/names.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { parseStatus, type AgentStatus } from '../../core/contract/status.ts';
import type { Replacement } from '../../core/contract/windows.ts';
import type { DataObject, Deployment, KubeObject } from '../../clients/kube/resources.ts';
import type { Sources } from './sources.ts';

type Reported = Exclude<keyof AgentStatus, 'format' | 'cluster'>;

export interface Readiness {
  readonly ready: boolean;
  readonly reason: string;
  readonly message: string;
}

export interface ClusterStatus extends Readiness, Partial<Pick<AgentStatus, Reported>> {
  readonly id: string;
  /** Known only with a fleet directory. */
  readonly managementCluster?: string;
  readonly namespace: string;
  readonly labels: StringMap;
  readonly ring?: string;
  readonly region?: string;
  readonly controlPlaneRelease?: string;
  /** Its windows and freezes. */
  readonly schedule?: Pick<Replacement, 'windows' | 'freezes'>;
  /** Where it stands in a rollout. Known only with a fleet directory. */
  readonly rollout?: string;
  readonly agentAlive: boolean;
  /** The revision that the GitOps engine has delivered. `revision` is the one that the agent has applied in full. */
  readonly syncedRevision?: string;
}

/** What the management cluster holds for one cluster. */
export interface Observed {
  readonly config?: AgentConfig;
  readonly syncedRevision?: string;
  readonly status?: AgentStatus;
  readonly agentAlive: boolean;
  readonly bindingMissing?: boolean;
}

export const notReady = (reason: string, message: string): Readiness => ({ ready: false, reason, message });

/** Why the status may be out of date, if it may. An agent that cannot write it leaves the last one standing. */
export function checkTrust({ agentAlive, bindingMissing, syncedRevision }: Observed): Readiness | undefined {
  // Without a revision the objects may come from a user's own cdk8s app, whose binding can have another name.
  if (bindingMissing && syncedRevision)
    return notReady(
      'ManagementUnreachable',
      `The agent's RoleBinding ${NAMES.agent} is missing. Sync the cluster's directory.`,
    );
  if (!agentAlive)
    return notReady(
      'AgentDown',
      'The agent has no available pod. Its pod is also unready while it cannot write its status.',
    );
  return undefined;
}

export function assessReadiness(observed: Observed): Readiness {
  const { status, syncedRevision } = observed;
  const distrust = checkTrust(observed);
  if (distrust) return distrust;
  const ready = status?.conditions.find(({ type }) => type === 'Ready');
  if (!status || !ready) return notReady('NoStatus', 'The agent has written no status that this release can read.');
  if (ready.status !== 'True') return notReady(ready.reason, ready.message);
  if (syncedRevision && status.revision !== syncedRevision) {
    return notReady('RevisionPending', `The agent has not reported ${syncedRevision} yet.`);
  }
  return { ready: true, reason: ready.reason, message: ready.message };
}

function buildRow(namespace: string, observed: Observed): ClusterStatus {
  const { agentAlive, syncedRevision } = observed;
  const config: Partial<AgentConfig> = observed.config ?? {};
  const { windows, freezes } = config.replacement ?? {};
  const status: Partial<AgentStatus> = observed.status ?? {};
  return {
    id: config.cluster ?? status.cluster ?? namespace,
    namespace,
    labels: config.labels ?? {},
    ring: config.ring,
    region: config.region,
    controlPlaneRelease: config.controlPlaneRelease,
    schedule: (windows ?? freezes) && { windows, freezes },
    ...assessReadiness(observed),
    agentAlive,
    ...omit(status, (key) => ['format', 'cluster'].includes(key)),
    karpenterVersion: config.karpenterVersion ?? status.karpenterVersion,
    syncedRevision,
  };
}

// A watch delivers the whole fleet again after each change, in which all but a few objects are the same.
const readConfig = memoize((object: DataObject) => parseConfig(object.data?.[CONFIG_KEY]), {
  cache: new WeakMap() as Map<DataObject, never>,
});
const readStatus = memoize((object: DataObject) => parseStatus(object.data?.[STATUS_KEY]), {
  cache: new WeakMap() as Map<DataObject, never>,
});

export function observe(
  configMap: DataObject | undefined,
  statusMap: DataObject | undefined,
  agent: Deployment | undefined,
): Observed {
  return {
    config: configMap && readConfig(configMap),
    syncedRevision: getRevision(configMap),
    status: statusMap && readStatus(statusMap),
    agentAlive: !!agent?.status?.availableReplicas,
  };
}

const byNamespace = <T extends KubeObject>(list: readonly T[]): Map<string, T> =>
  new Map(list.map((each) => [each.metadata.namespace ?? '', each]));

/** A deleted cluster that has left instances running keeps a row until someone has seen to them. */
const leakRows = ({ leaks = [] }: Sources): ClusterStatus[] =>
  leaks.flatMap(({ metadata: { namespace = '' }, data }) =>
    describeLeaks(namespace, data).map(({ cluster, message, remedy }) => ({
      id: cluster,
      namespace,
      labels: {},
      agentAlive: false,
      ...notReady('InstancesLeaked', `${message} ${remedy}`),
    })),
  );

export function fleetStatus(sources: Sources): ClusterStatus[] {
  const configs = byNamespace(sources.configs);
  const statuses = byNamespace(sources.statuses);
  const agents = byNamespace(sources.agents);
  const bindings = sources.bindings && byNamespace(sources.bindings);
  const namespaces = new Set([...configs.keys(), ...statuses.keys(), ...agents.keys()]);
  const rows = [...namespaces].map((namespace) =>
    buildRow(namespace, {
      ...observe(configs.get(namespace), statuses.get(namespace), agents.get(namespace)),
      bindingMissing: bindings && !bindings.has(namespace),
    }),
  );
  const living = new Set(rows.map(({ id }) => id));
  rows.push(...leakRows(sources).filter(({ id }) => !living.has(id)));
  return rows.sort((a, b) => byText(a.id, b.id));
}
