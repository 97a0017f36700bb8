// What the agent writes on a Node to keep Karpenter from disrupting it, or to let it go.
import type { StringMap } from '../../core/base/json.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { formatMark, MARK_MANAGER, type GuestNode, type Mark } from '../../clients/guest/nodes.ts';
import { acceptMetadata, hasStatus, type KubeClient } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { NODES, type KubeObject } from '../../clients/kube/resources.ts';

const PARALLEL_WRITES = 16;

/** Keeps new pods off a node of a change that has been rolled back. */
const FAILED_TAINT = { key: ANNOTATIONS.failed, effect: 'NoSchedule' };

export interface MarkChange {
  readonly node: GuestNode;
  /** Absent to take the agent's marks off. */
  readonly mark?: Mark;
}

interface FullNode extends KubeObject {
  spec?: { taints?: { key: string }[] };
}

/** The annotation says that the taint is there, since the agent caches no Node's spec. */
export async function setFailedTaint(client: KubeClient, name: string, present: boolean): Promise<void> {
  const node = await client.get<FullNode>(NODES, name);
  if (!node) return;
  const others = node.spec?.taints?.filter(({ key }) => key !== FAILED_TAINT.key) ?? [];
  await client.merge(NODES, node.metadata, {
    metadata: { annotations: { [ANNOTATIONS.failed]: present ? 'true' : null } },
    spec: { taints: present ? [...others, FAILED_TAINT] : others },
  });
}

const pins = ({ state }: Mark): boolean => state === 'held' || state === 'stopped';

const toAnnotations = (mark: Mark): StringMap => ({
  [ANNOTATIONS.replacement]: formatMark(mark),
  ...(pins(mark) && { [DO_NOT_DISRUPT]: 'true' }),
});

/**
 * Server-side apply removes only what this field manager alone has set. So a tenant's own do-not-disrupt stays when the
 * agent lifts its own.
 */
async function writeMark(nodes: Informer<GuestNode>, { node, mark }: MarkChange): Promise<void> {
  const { name, uid } = node.metadata;
  const annotations = mark && toAnnotations(mark);
  try {
    if (!mark && node.isTainted) await setFailedTaint(nodes.client, name, false);
    const applied = { metadata: { name, uid, annotations } };
    const options = { manager: MARK_MANAGER, headers: acceptMetadata('PartialObjectMetadata') };
    nodes.remember(await nodes.client.apply(NODES, applied, options));
  } catch (error) {
    // The uid keeps the apply from creating a Node that has just gone.
    if (!hasStatus(error, 404, 409) || (await nodes.client.get(NODES, name))?.metadata.uid === uid) throw error;
  }
}

/** A pin that someone has taken off is put back. */
function isWritten({ node, mark }: MarkChange): boolean {
  if (!mark || !node.mark) return !mark && !node.mark;
  return formatMark(mark) === formatMark(node.mark) && (node.isUndisruptable || !pins(mark));
}

export async function writeMarks(nodes: Informer<GuestNode>, changes: readonly MarkChange[]): Promise<void> {
  await inParallel(
    changes.filter((change) => !isWritten(change)),
    PARALLEL_WRITES,
    (change) => writeMark(nodes, change),
  );
}

export const liftAllMarks = (nodes: Informer<GuestNode>): Promise<void> =>
  writeMarks(
    nodes,
    nodes.all().map((node) => ({ node })),
  );
