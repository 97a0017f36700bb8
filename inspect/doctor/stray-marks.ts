// The guard's marks on Nodes that no agent looks after. Karpenter can never consolidate such a node.
import { count, listSome } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { MARK_MANAGER, toGuestNode } from '../../clients/guest/nodes.ts';
import { NODES, type KubeObject } from '../../clients/kube/resources.ts';
import { fail, pass, type Link } from './link.ts';

/** An empty apply in the agent's name removes just what the agent has set, and so leaves a tenant's own do-not-disrupt. */
const REMOVE = `kubectl get nodes -o jsonpath='{range .items[*]}{"---\\n"}apiVersion: v1{"\\n"}kind: Node{"\\n"}metadata:{"\\n"}  name: {.metadata.name}{"\\n"}{end}' | kubectl apply --server-side --field-manager ${MARK_MANAGER} -f -`;

export const noStrayMarks: Link = async (snapshot) => {
  const { agentAlive, config, status } = await snapshot.observed();
  if (agentAlive && (config?.replacement ?? status?.replacement))
    return pass('The agent looks after its marks on Nodes.');
  const marked: string[] = [];
  for await (const { items } of (await snapshot.guest()).pages<KubeObject>(NODES))
    marked.push(...items.filter((node) => toGuestNode(node).mark).map(({ metadata }) => metadata.name));
  if (!marked.length) return pass('No Node has a mark of the guard.');
  return fail(
    `No agent looks after ${ANNOTATIONS.replacement} and ${DO_NOT_DISRUPT} on ${count(marked.length, 'node')}: ${listSome(marked)}.`,
    `Bring the agent back. If it is gone for good, let Karpenter replace and consolidate these nodes again by running this in the guest: ${REMOVE}`,
  );
};
