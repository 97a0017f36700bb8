// Takes Karpenter's finalizer off classes, which would be undeletable once Karpenter has gone.
import { inParallel } from '../../core/base/parallel.ts';
import { CLASS_FINALIZER } from '../../core/contract/drain-policy.ts';
import { unlessMissing, type KubeClient } from '../../clients/kube/client.ts';
import { NODE_CLASSES, type KubeObject } from '../../clients/kube/resources.ts';
import { BOOT_MANAGER } from '../../clients/guest/ownership.ts';

export const hasClassFinalizer = ({ metadata }: KubeObject): boolean =>
  !!metadata.finalizers?.includes(CLASS_FINALIZER);

export async function releaseClass(client: KubeClient, { metadata }: KubeObject): Promise<KubeObject | undefined> {
  const finalizers = metadata.finalizers?.filter((each) => each !== CLASS_FINALIZER);
  // Not as the bundle's field manager, which would make a tenant's class look like one of the fleet's.
  return unlessMissing(client.merge(NODE_CLASSES, metadata, { metadata: { finalizers } }, { manager: BOOT_MANAGER }));
}

/** For when the agent is removed. A class that is being deleted is left to Karpenter, which may still be removing its nodes. */
export async function releaseClasses(client: KubeClient): Promise<void> {
  const classes = (await unlessMissing(client.list(NODE_CLASSES))) ?? [];
  const held = classes.filter((each) => hasClassFinalizer(each) && !each.metadata.deletionTimestamp);
  await inParallel(held, 8, (each) => releaseClass(client, each));
}
