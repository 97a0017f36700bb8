// Carries out one step on one class.
import { omit, sameJson } from '../../core/base/json.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { isOwnedField } from '../../core/contract/node-class.ts';
import { unlessMissing, type WriteOptions } from '../../clients/kube/client.ts';
import { NODE_CLASSES, type KubeObject } from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import type { NodeClass } from '../../clients/guest/objects.ts';
import { tellTenant } from '../events.ts';
import { metrics } from '../metrics.ts';
import { BOOT_MANAGER, listManagers, formatTitle } from '../../clients/guest/ownership.ts';
import type { Contest } from '../write-guard.ts';
import type { Step } from './decide.ts';

const PARALLEL_CLAIMS = 8;

type StepOf<Type> = Extract<Step, { type: Type }>;

const writeOptions = ({ adapter }: Context): WriteOptions => ({ manager: BOOT_MANAGER, headers: adapter.bootHeaders });

function findContest({ metadata, foreignFields }: NodeClass, content: unknown): Contest {
  const rivals = listManagers(foreignFields.filter(({ path }) => isOwnedField(path[1] ?? '')));
  return { subject: `the boot data of ${formatTitle(NODE_CLASSES.kind, metadata)}`, content, rivals };
}

const OVERWRITTEN = {
  type: 'Warning',
  reason: 'BootFieldsOverwritten',
  message:
    'The platform sets userData, amiFamily and amiSelectorTerms on every class, and has overwritten yours. Leave them out.',
} as const;

/** Another architecture's AMI beside the present ones drifts no node, and a token does so only if nodes are not preserved. */
function driftsNodes(
  { config }: Context,
  { spec: before = {} }: NodeClass,
  { cause, spec = {} }: Pick<StepOf<'class'>, 'cause' | 'spec'>,
): boolean {
  if (cause !== 'ami') return cause === 'boot-data' || (!!spec.userData && !config().rotation.preserveNodes);
  const terms = [spec.amiSelectorTerms].flat();
  return [before.amiSelectorTerms].flat().some((term) => !terms.some((each) => sameJson(each, term)));
}

async function patchClass(
  context: Context,
  nodeClass: NodeClass,
  { annotations, spec, cause }: StepOf<'class'>,
): Promise<void> {
  const { classes } = context.guest;
  const { metadata } = nodeClass;
  const send = async (): Promise<KubeObject> => {
    if (driftsNodes(context, nodeClass, { cause, spec }))
      await context.guard.pinBefore({ nodeClass: metadata.name, spec: { ...nodeClass.spec, ...spec } });
    return classes.client.merge(classes.resource, metadata, { metadata: { annotations }, spec }, writeOptions(context));
  };
  const contest = findContest(nodeClass, spec);
  classes.remember(await (spec ? context.writeGuard.write(contest, send) : send()));
  if (contest.rivals?.length && (cause === 'boot-data' || cause === 'ami'))
    await tellTenant(context, { ...NODE_CLASSES, metadata }, OVERWRITTEN);
  metrics.classPatches.inc({ cause });
  context.log[cause === 'overdue-token' ? 'warn' : 'info']({ nodeClass: metadata.name, cause }, 'patched a class');
}

async function takeOwnership(
  context: Context,
  { metadata: { name, uid, resourceVersion }, spec = {} }: NodeClass,
): Promise<void> {
  const { classes } = context.guest;
  const owned = { metadata: { name, uid, resourceVersion }, spec: omit(spec, (field) => !isOwnedField(field)) };
  const contest = { subject: `the field managers of EC2NodeClass/${name}`, content: owned.spec };
  classes.remember(
    await context.writeGuard.write(contest, () => classes.client.apply(classes.resource, owned, writeOptions(context))),
  );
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
