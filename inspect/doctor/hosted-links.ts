// What only a hosted cluster's management cluster can show.
import { describeLeaks } from '../../core/contract/leaks.ts';
import { NAMES } from '../../core/contract/names.ts';
import { proxiedNodesWarning } from '../../core/contract/node-proxy.ts';
import { CONFIG_MAPS, CONTROL_PLANES, within, type DataObject } from '../../clients/kube/resources.ts';
import { fail, pass, type Link } from './link.ts';

export const upgradesGated: Link = async ({ management, cluster: { platform, podNamespace, name } }) => {
  const controlPlane = platform.type === 'hosted' && (await management.get(within(podNamespace, CONTROL_PLANES), name));
  const detail = proxiedNodesWarning(controlPlane);
  if (!detail) return pass('An upgrade of the control plane replaces no node by itself.');
  return {
    result: 'warn',
    detail,
    remedy:
      "Upgrade its control plane when its nodes may be replaced, or add the API server to the HostedCluster's noProxy.",
  };
};

export const noLeaks: Link = async ({ management, cluster: { namespace, id } }) => {
  const record = await management.get<DataObject>(within(namespace, CONFIG_MAPS), NAMES.leaks);
  const leak = describeLeaks(namespace, record?.data).find(({ cluster }) => cluster === id);
  return leak ? fail(leak.message, leak.remedy) : pass('No deletion of this cluster has left instances.');
};
