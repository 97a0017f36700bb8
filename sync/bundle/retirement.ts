// Empties a pool that has left Git before it is deleted. Deleting a pool takes all of its nodes at once, whatever its budget.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { mergeJson, omit, sameJson, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { allowedDisruptions } from '../../core/karpenter/budgets.ts';
import { NODE_POOLS } from '../../clients/kube/resources.ts';
import type { Claim, Pool } from '../../clients/guest/objects.ts';
import type { Tracked } from '../../clients/guest/ownership.ts';

const RETIRING_TAINT = { key: ANNOTATIONS.retiring, effect: 'NoSchedule' };

/** A static pool shrinks by one step in this time at most, so that the pods of one step find a place before the next. */
const STATIC_STEP_MS = 60_000;

const SHRUNK_AT = 'hcp-karpenter.dev/shrunk-at';

export type Retirement =
  | { readonly type: 'delete' }
  /** Apply this manifest in place of the one that Git had. */
  | { readonly type: 'apply'; readonly manifest: Manifest }
  | { readonly type: 'wait' };

/** When a pool began to retire. Undefined for any other pool. */
export function retiringSince({ metadata }: Tracked): number | undefined {
  const since = Date.parse(metadata.annotations?.[ANNOTATIONS.retiring] ?? '');
  return Number.isNaN(since) ? undefined : since;
}

/**
 * The pool with a new spec and these annotations. It lacks the digest of the manifest that was applied, so that a pool
 * which comes back to Git is applied again, and that takes these changes away.
 */
function retiring({ metadata }: Pool, spec: JsonObject, added: StringMap): Retirement {
  const kept = omit(
    metadata.annotations ?? {},
    (key) => key === ANNOTATIONS.applied || key.startsWith('karpenter.sh/'),
  );
  const { name, labels, resourceVersion } = metadata;
  const own = { name, labels, resourceVersion, annotations: { ...kept, ...added } };
  return { type: 'apply', manifest: { apiVersion: NODE_POOLS.apiVersion, kind: NODE_POOLS.kind, metadata: own, spec } };
}

/** With no CPU to spare the pool launches nothing. The taint drifts its nodes, which Karpenter then replaces from other pools. */
function closedSpec(spec: JsonObject): JsonObject {
  if (spec.replicas !== undefined) return mergeJson(spec, { limits: { nodes: '0' } });
  const taints = (valueAt(spec, ['template', 'spec', 'taints']) ?? []) as { key: string }[];
  const others = taints.filter(({ key }) => key !== RETIRING_TAINT.key);
  return mergeJson(spec, { limits: { cpu: '0' }, template: { spec: { taints: [...others, RETIRING_TAINT] } } });
}

/** Karpenter replaces a static pool's drifted nodes in that same pool, and ignores budgets when it shrinks. So the agent keeps to them. */
function shrink(pool: Pool, claims: readonly Claim[], now: number): Retirement {
  const { spec = {}, metadata } = pool;
  const replicas = Number(spec.replicas);
  const shrinking = claims.length > replicas || claims.some((claim) => claim.metadata.deletionTimestamp);
  const recently = now - Date.parse(metadata.annotations?.[SHRUNK_AT] ?? '') < STATIC_STEP_MS;
  const allowed = allowedDisruptions(spec, claims.length, now);
  if (shrinking || recently || !allowed) return { type: 'wait' };
  return retiring(pool, { ...spec, replicas: claims.length - allowed }, { [SHRUNK_AT]: isoTime(now) });
}

const isOutOfTime = (since: number, retireSeconds: number | undefined, now: number): boolean =>
  retireSeconds !== undefined && now - since >= retireSeconds * SECOND_MS;

/** The next step for a pool that has left Git. `claims` are its own. Without `retireSeconds` it keeps them for as long as it takes. */
export function retirementStep(
  pool: Pool,
  claims: readonly Claim[],
  retireSeconds: number | undefined,
  now: number,
): Retirement {
  const { spec = {}, metadata } = pool;
  const since = retiringSince(pool);
  if (!claims.length || isOutOfTime(since ?? now, retireSeconds, now)) return { type: 'delete' };
  const closed = closedSpec(spec);
  if (since === undefined) return retiring(pool, closed, { [ANNOTATIONS.retiring]: isoTime(now) });
  if (!sameJson(closed, spec) || metadata.annotations?.[ANNOTATIONS.applied]) return retiring(pool, closed, {});
  return spec.replicas === undefined ? { type: 'wait' } : shrink(pool, claims, now);
}
