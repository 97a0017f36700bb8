// The agent's own ConfigMap: its config, and the owner of what the agent creates on the management cluster.
import type { StringMap } from '../core/base/json.ts';
import { parseConfig, type AgentConfig } from '../core/contract/config.ts';
import { CONFIG_KEY, LABELS, NAMES, NO_BACKUP, PRODUCT } from '../core/contract/names.ts';
import type { Informer } from '../clients/kube/informer.ts';
import type { DataObject, KubeObject } from '../clients/kube/resources.ts';

export interface ConfigObject extends KubeObject {
  /** Undefined if this agent cannot read it. */
  readonly config?: AgentConfig;
}

export const toConfigObject = ({ metadata, data }: DataObject): ConfigObject => ({
  metadata: { ...metadata, managedFields: undefined },
  config: parseConfig(data?.[CONFIG_KEY]),
});

interface Owner {
  readonly configMap: Informer<ConfigObject>;
  readonly config: () => AgentConfig | undefined;
}

/** Metadata for an object that Kubernetes deletes together with the agent's ConfigMap. */
export function ownedMetadata(
  { configMap, config }: Owner,
  name: string,
  labels: StringMap = {},
): { name: string; labels: object; ownerReferences?: object[] } {
  const uid = configMap.get()?.metadata.uid;
  return {
    name,
    labels: { [LABELS.managedBy]: PRODUCT, [LABELS.infraID]: config()?.infraID, ...NO_BACKUP, ...labels },
    ownerReferences: uid ? [{ apiVersion: 'v1', kind: 'ConfigMap', name: NAMES.agent, uid }] : undefined,
  };
}
