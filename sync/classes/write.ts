// Carries out one step on one class.
import { omit } from '../../base/json.ts';
import { inParallel } from '../../base/parallel.ts';
import { isOwnedField } from '../../contract/node-class.ts';
import { unlessMissing, type WriteOptions } from '../../kube/client.ts';
import type { Context } from '../context.ts';
import { BOOT_MANAGER, type NodeClass } from '../guest.ts';
import { metrics } from '../metrics.ts';
import type { Step } from './decide.ts';

const PARALLEL_CLAIMS = 8;

type StepOf<Type> = Extract<Step, { type: Type }>;

const writeOptions = ({ adapter }: Context): WriteOptions => ({ manager: BOOT_MANAGER, headers: adapter.bootHeaders });

async function patchClass(
  context: Context,
  { metadata }: NodeClass,
  { annotations, spec, cause }: StepOf<'class'>,
): Promise<void> {
  const { classes } = context.guest;
  const patch = { metadata: { annotations }, spec };
  classes.remember(await classes.client.merge(classes.resource, metadata, patch, writeOptions(context)));
  metrics.classPatches.inc({ cause });
  context.log[cause === 'overdue-token' ? 'warn' : 'info']({ nodeClass: metadata.name, cause }, 'patched a class');
}

async function takeOwnership(
  context: Context,
  { metadata: { name, uid, resourceVersion }, spec = {} }: NodeClass,
): Promise<void> {
  const { classes } = context.guest;
  const owned = { metadata: { name, uid, resourceVersion }, spec: omit(spec, (field) => !isOwnedField(field)) };
  classes.remember(await classes.client.apply(classes.resource, owned, writeOptions(context)));
}

async function patchClaims(
  { guest: { classes, claims } }: Context,
  { metadata }: NodeClass,
  { patches }: StepOf<'claims'>,
): Promise<void> {
  // A claim's patch cannot name the version of the class that it was decided from, so check that version first.
  const wasCurrent = await classes.refresh(metadata.name);
  if (!wasCurrent || classes.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion) return;
  await inParallel(patches, PARALLEL_CLAIMS, async ({ claim, annotations }) => {
    const patched = await unlessMissing(
      claims.client.merge(claims.resource, claim.metadata, { metadata: { annotations } }),
    );
    if (patched) claims.remember(patched);
    metrics.claimPatches.inc();
  });
}

export async function writeStep(context: Context, nodeClass: NodeClass, step: Step): Promise<void> {
  if (step.type === 'class') await patchClass(context, nodeClass, step);
  if (step.type === 'own') await takeOwnership(context, nodeClass);
  if (step.type === 'claims') await patchClaims(context, nodeClass, step);
}
