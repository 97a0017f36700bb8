// In a cluster with a limit the agent lowers each pool's `limits`. Two annotations tell its values from the owner's.
import { isObject, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { ANNOTATIONS, PRODUCT } from '../../core/contract/names.ts';

export const LIMIT_MANAGER = `${PRODUCT}-limits`;

export const formatLimits = (limits: JsonObject): string =>
  Object.entries(limits)
    .map(([resource, amount]) => `${resource}=${String(amount)}`)
    .sort()
    .join();

const parseLimits = (text = ''): StringMap =>
  Object.fromEntries(
    [...text.matchAll(/([^=,]+)=([^=,]+)/g)].map(([, resource = '', amount = '']) => [resource, amount]),
  );

/** A pool's part of the cluster's limit. */
export interface Share {
  /** What the pool has right now, and what the agent last set. */
  readonly inForce: JsonObject;
  readonly set: StringMap;
}

/** A value that is not the one that the agent set is the owner's newest word. Nothing if the agent has set none. */
export function readShare(
  limits: unknown,
  annotations: StringMap = {},
): { share: Share; own?: JsonObject } | undefined {
  if (annotations[ANNOTATIONS.limit] === undefined) return undefined;
  const inForce = isObject(limits) ? limits : {};
  const set = parseLimits(annotations[ANNOTATIONS.limit]);
  const stored = parseLimits(annotations[ANNOTATIONS.ownLimit]);
  const own = Object.entries(inForce).flatMap(([resource, amount]) => {
    if (parseQuantity(amount) !== parseQuantity(set[resource])) return [[resource, amount] as const];
    if (!Object.hasOwn(stored, resource)) return [];
    return [[resource, parseQuantity(stored[resource]) === parseQuantity(amount) ? amount : stored[resource]] as const];
  });
  return { share: { inForce, set }, own: own.length ? Object.fromEntries(own) : undefined };
}
