// Finds out, by a dry run, whether applying a pool or class would drift its nodes. If so, they are held first.
import { omit, sameJson, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { NODE_CLASSES, NODE_POOLS, type KubeObject, type Resource } from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';

type WithSpec = KubeObject & { spec?: JsonObject };

export async function holdIfDrifting(
  { guard, guest, adapter }: Context,
  resource: Resource,
  manifest: Manifest,
): Promise<void> {
  const { name } = manifest.metadata;
  const isClass = resource.kind === NODE_CLASSES.kind;
  const nodes = isClass ? { nodeClass: name } : { pool: name };
  if ((!isClass && resource.kind !== NODE_POOLS.kind) || !guard.concerns(nodes)) return;
  const { client } = guest.informers;
  const before = await client.get<WithSpec>(resource, name);
  const after = await client.apply<WithSpec>(resource, manifest, { dryRun: true, headers: adapter.bootHeaders });
  const compared = ({ spec = {} }: Partial<WithSpec> = {}): unknown =>
    isClass ? omit(spec, (field) => field === 'ipPrefixCount') : spec.template;
  if (!sameJson(compared(before), compared(after)))
    await guard.pinBefore({ ...nodes, spec: isClass ? after.spec : undefined });
}
