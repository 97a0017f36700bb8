// The guest's objects, cut down to what the agent reads. A tenant writes them, so every field may be missing.
import { valueAt, type JsonObject, type StringMap } from '../core/base/json.ts';
import { quantityOf } from '../core/base/quantity.ts';
import { OWNED_FIELDS } from '../core/contract/node-class.ts';
import { HASH, HASH_VERSION, NODE_POOL_LABEL, TERMINATION } from '../core/karpenter/names.ts';
import { conditionOf, type KubeObject, type ObjectCondition } from '../clients/kube/resources.ts';
import { BOOT_MANAGER, isProbeObject, tracked, type Tracked } from './ownership.ts';

const MAX_QUOTE_LENGTH = 400;
/** The reason of a condition that Karpenter has not looked at yet. */
const AWAITING = 'AwaitingReconciliation';

export interface RawClass extends KubeObject {
  spec?: JsonObject;
  status?: { conditions?: ObjectCondition[]; subnets?: { id: string }[] };
}

export interface NodeClass extends Tracked {
  spec?: JsonObject;
  /** Karpenter's condition Ready. */
  ready?: ObjectCondition;
  observedGeneration?: number;
  subnets: string[];
  /**
   * Whether the agent is a field manager of all three owned fields. If only a tenant's tool manages one, the API server
   * removes it when that tool leaves it out.
   */
  bootOwned: boolean;
}

export interface RawPool extends KubeObject {
  spec?: JsonObject;
  status?: { conditions?: ObjectCondition[]; resources?: JsonObject };
}

export interface Pool extends Tracked {
  spec?: JsonObject;
  /** Karpenter's condition Ready. */
  ready?: ObjectCondition;
  /** What its nodes add up to. */
  usage?: JsonObject;
}

export interface RawClaim extends KubeObject {
  spec?: { nodeClassRef?: { name?: string } };
  status?: {
    providerID?: string;
    nodeName?: string;
    capacity?: { cpu?: string | number };
    conditions?: ObjectCondition[];
  };
}

export interface Claim extends KubeObject {
  nodeClass?: string;
  pool?: string;
  ofProbe: boolean;
  drifted: boolean;
  /** When it got its instance, in milliseconds since the epoch; until then, when it was created. */
  since: number;
  /** Karpenter's reason and message, if it has tried to launch it and failed. */
  launchError?: string;
  hash?: string;
  version?: string;
  terminating: boolean;
  instance?: string;
  node?: string;
  cpus: number;
}

export interface GuestNode extends KubeObject {
  managed: boolean;
}

/** Ready often only lists the conditions that it depends on, so this adds what the first failing one of those says. */
function readinessOf(conditions: readonly ObjectCondition[] = []): ObjectCondition | undefined {
  const ready = conditionOf(conditions, 'Ready');
  if (!ready) return undefined;
  const { type, status, observedGeneration } = ready;
  const cause = conditions.find(
    (each) => each !== ready && each.status === 'False' && each.type !== 'NodeRegistrationHealthy',
  );
  const message = status === 'True' ? undefined : [ready.message, cause?.message].filter(Boolean).join(': ');
  return { type, status, observedGeneration, message: message?.slice(0, MAX_QUOTE_LENGTH) };
}

export function toNodeClass(raw: RawClass): NodeClass {
  const { metadata, spec, status, fromBundle, foreignFields } = tracked(raw);
  const ours = raw.metadata.managedFields?.filter(({ manager }) => manager === BOOT_MANAGER) ?? [];
  const ready = readinessOf(status?.conditions);
  return {
    metadata,
    spec,
    fromBundle,
    foreignFields,
    ready,
    observedGeneration: ready?.observedGeneration,
    subnets: status?.subnets?.map(({ id }) => id) ?? [],
    bootOwned: OWNED_FIELDS.every((field) => ours.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:spec', `f:${field}`]))),
  };
}

export function toPool(raw: RawPool): Pool {
  const { metadata, spec, status, fromBundle, foreignFields } = tracked(raw);
  return {
    metadata,
    spec,
    fromBundle,
    foreignFields,
    ready: readinessOf(status?.conditions),
    usage: status?.resources,
  };
}

/** When EC2 refuses a launch, Karpenter leaves Launched as Unknown, and only the reason tells it from a new claim. */
function launchOf({ metadata, status }: RawClaim): Pick<Claim, 'since' | 'launchError'> {
  const {
    status: launched,
    reason,
    message = '',
    lastTransitionTime,
  } = conditionOf(status?.conditions, 'Launched') ?? {};
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  if (launched === 'True') return { since: Date.parse(lastTransitionTime ?? '') || createdAt };
  return {
    since: createdAt,
    launchError: !reason || reason === AWAITING ? undefined : `${reason}: ${message}`.slice(0, MAX_QUOTE_LENGTH),
  };
}

const instanceOf = (providerID = ''): string | undefined => /^aws:\/\/.*\/(i-[0-9a-f]{8,17})$/.exec(providerID)?.[1];

/** A quantity that is absurd counts as none. */
function cpusOf(quantity: string | number = 0): number {
  const cpus = quantityOf(quantity);
  return cpus > 0 && cpus < 1e6 ? cpus : 0;
}

export function toClaim(raw: RawClaim): Claim {
  const { metadata, spec, status = {} } = raw;
  const { name, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  const annotations: StringMap = metadata.annotations ?? {};
  return {
    metadata: { name, uid, resourceVersion, creationTimestamp, deletionTimestamp },
    ofProbe: isProbeObject(raw),
    nodeClass: spec?.nodeClassRef?.name,
    pool: metadata.labels?.[NODE_POOL_LABEL],
    drifted: conditionOf(status.conditions, 'Drifted')?.status === 'True',
    ...launchOf(raw),
    hash: annotations[HASH],
    version: annotations[HASH_VERSION],
    terminating: TERMINATION in annotations,
    instance: instanceOf(status.providerID),
    node: status.nodeName || undefined,
    cpus: cpusOf(status.capacity?.cpu),
  };
}

/** Whether the agent keeps a class's boot data current. A probe's class has boot data of its own. */
export const takesBootData = (nodeClass: NodeClass): boolean =>
  !!nodeClass.spec && !nodeClass.metadata.deletionTimestamp && !isProbeObject(nodeClass);
