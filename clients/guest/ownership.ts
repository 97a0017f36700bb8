// Who made an object in the guest, and who manages its fields.
import { isObject, omit } from '../../core/base/json.ts';
import { GATED_KINDS } from '../../core/contract/gated-kinds.ts';
import { ANNOTATIONS, LABELS, NAMES, PRODUCT } from '../../core/contract/names.ts';
import { NODE_CLASSES, NODE_POOLS, type KubeObject } from '../kube/resources.ts';

/** The field manager of the three owned fields. The bundle has another, so that applying it leaves them alone. */
export const BOOT_MANAGER = `${PRODUCT}-boot`;

export interface ForeignField {
  readonly manager: string;
  readonly path: readonly string[];
}

/** An object with a summary in place of its `managedFields`, which are too large to cache. */
export interface Tracked extends KubeObject {
  /** Whether the agent has ever applied it from a bundle. */
  readonly fromBundle: boolean;
  /** The fields outside metadata and status that others manage. */
  readonly foreignFields: readonly ForeignField[];
}

/** The leaves of a `fieldsV1` set. A list counts as one field. */
function pathsIn(fields: unknown, at: readonly string[]): string[][] {
  const children = Object.entries(isObject(fields) ? fields : {}).filter(([key]) => key.startsWith('f:'));
  if (!children.length) return [[...at]];
  return children.flatMap(([key, inner]) => pathsIn(inner, [...at, key.slice(2)]));
}

export function tracked<T extends KubeObject>(raw: T): T & Tracked {
  const { managedFields = [], ...metadata } = raw.metadata;
  const foreignFields = managedFields.flatMap(({ manager = '', fieldsV1 = {} }) => {
    if (manager === PRODUCT || manager === BOOT_MANAGER) return [];
    const body = omit(fieldsV1, (key) => key === 'f:metadata' || key === 'f:status');
    return Object.keys(body).length ? pathsIn(body, []).map((path) => ({ manager, path })) : [];
  });
  return { ...raw, metadata, foreignFields, fromBundle: managedFields.some(({ manager }) => manager === PRODUCT) };
}

export const formatTitle = (kind: string, { name, namespace }: { name: string; namespace?: string }): string =>
  [kind, namespace, name].filter(Boolean).join('/');

/**
 * - `created`: the agent made it, or the user handed it over. The agent may change and delete it.
 * - `managed`: it is the fleet's to change, but nothing shows that the agent made it, so the agent never deletes it.
 *   This is a pool that has the bundle's field manager but not the mark, or RBAC and CRDs that were applied from our manifests.
 * - `foreign`: it is the tenant's.
 */
export type Ownership = 'created' | 'managed' | 'foreign';

/** Whether tenants make objects of this kind too: pools, classes, and the like. */
export const isTenantKind = (kind: string): boolean =>
  [NODE_POOLS, NODE_CLASSES, ...GATED_KINDS].some((each) => each.kind === kind);

export function classifyOwnership(kind: string, { metadata, fromBundle }: Tracked): Ownership {
  if (metadata.annotations?.[ANNOTATIONS.created] === formatTitle(kind, metadata)) return 'created';
  // No release has ever applied a class that it did not create.
  if (fromBundle) return kind === NODE_CLASSES.kind ? 'created' : 'managed';
  // Tenants copy pools and classes, labels and all, so on those the label proves nothing.
  return !isTenantKind(kind) && metadata.labels?.[LABELS.managedBy] === PRODUCT ? 'managed' : 'foreign';
}

export const listManagers = (fields: readonly ForeignField[]): string[] =>
  [...new Set(fields.map(({ manager }) => manager))].sort();

export const isTenantsClass = (nodeClass: Tracked): boolean =>
  classifyOwnership(NODE_CLASSES.kind, nodeClass) === 'foreign';

export const isTenantsPool = (pool: Tracked): boolean => classifyOwnership(NODE_POOLS.kind, pool) === 'foreign';

/** The name of the class and the claim of one trial of a probe. */
export const trialName = (id: string, trial: number): string => `${NAMES.probe}-${id}-${trial}`;

/** Whether the agent made this class or claim for a probe. */
export const isProbeObject = ({ metadata: { name, labels } }: KubeObject): boolean =>
  !!labels?.[LABELS.probe] && name.startsWith(`${NAMES.probe}-${labels[LABELS.probe]}-`);
