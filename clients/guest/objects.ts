// The guest's objects, cut down to what the agent reads. A tenant writes them, so every field may be missing.
import { omit, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { durationSeconds } from '../../core/base/duration.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { oneLine } from '../../core/base/text.ts';
import { ANNOTATIONS, LABELS } from '../../core/contract/names.ts';
import { ARCHITECTURES, isOwnedField, OWNED_FIELDS, type Architecture } from '../../core/contract/node-class.ts';
import { HASH, HASH_VERSION, NODE_POOL_LABEL, POOL_HASH, TERMINATION } from '../../core/karpenter/names.ts';
import { ARCHITECTURE_LABEL, CAPACITY_TYPE_LABEL, poolRequirements } from '../../core/karpenter/requirements.ts';
import { findCondition, NODE_CLASSES, NODE_POOLS, type KubeObject, type ObjectCondition } from '../kube/resources.ts';
import { TYPE_SUFFIXES } from '../../core/karpenter/tenant-policy.ts';
import { LIMIT_MANAGER, readShare, type Share } from './limits.ts';
import { BOOT_MANAGER, isProbeObject, isTenantsPool, classifyOwnership, tracked, type Tracked } from './ownership.ts';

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
  /** Its `limits` are those that its owner asks for. Under a cluster's limit, `share` has those that are in force. */
  spec?: JsonObject;
  share?: Share;
  /** Karpenter's condition Ready. */
  ready?: ObjectCondition;
  /** What its nodes add up to. */
  usage?: JsonObject;
}

export interface RawClaim extends KubeObject {
  spec?: { nodeClassRef?: { name?: string }; expireAfter?: string; terminationGracePeriod?: string };
  status?: {
    providerID?: string;
    nodeName?: string;
    capacity?: Record<string, string | number>;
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
  /** When Karpenter found its Node Ready and without startup taints. Until then, `uninitialized` says what it lacks. */
  initializedAt?: number;
  uninitialized?: string;
  /** Its `expireAfter`, which counts from its creation. */
  lifetimeSeconds?: number;
  hasGracePeriod?: boolean;
  poolHash?: string;
  hash?: string;
  version?: string;
  /** When Karpenter stops waiting for its pods, in milliseconds since the epoch. */
  terminatesAt?: number;
  instance?: string;
  node?: string;
  cpus: number;
  /** By resource. Claims of one type share the object. */
  capacity: Readonly<Record<string, number>>;
  architecture?: Architecture;
  instanceType?: string;
  capacityType?: string;
}

/** Ready often only lists the conditions that it depends on, so this adds what the first failing one of those says. */
function assessReadiness(conditions: readonly ObjectCondition[] = []): ObjectCondition | undefined {
  const ready = findCondition(conditions, 'Ready');
  if (!ready) return undefined;
  const { type, status, observedGeneration } = ready;
  const cause = conditions.find(
    (each) => each !== ready && each.status === 'False' && each.type !== 'NodeRegistrationHealthy',
  );
  const message = status === 'True' ? undefined : [ready.message, cause?.message].filter(Boolean).join(': ');
  return { type, status, observedGeneration, message: message && oneLine(message, MAX_QUOTE_LENGTH) };
}

/** The longest annotation that the agent reads is a class's record of rotations. */
const MAX_MARK_LENGTH = 1000;

/** Of a tenant's labels or annotations, those that the agent reads: its own, and Karpenter's hash. */
function marksAmong(entries: StringMap = {}): StringMap {
  const isRead = (key: string): boolean => READ_KEYS.includes(key) && (entries[key]?.length ?? 0) <= MAX_MARK_LENGTH;
  return omit(entries, (key) => !isRead(key));
}

const READ_KEYS: string[] = [
  ...Object.values(ANNOTATIONS),
  ...Object.values(LABELS),
  HASH,
  HASH_VERSION,
  POOL_HASH,
  TERMINATION,
];

/** A tenant's object is compared with no manifest, so most of its metadata need not be kept. */
function trackedPart<Raw extends KubeObject>(kind: string, raw: Raw): Raw & Tracked {
  const object = tracked(raw);
  if (classifyOwnership(kind, object) !== 'foreign') return object;
  const { labels, annotations } = object.metadata;
  return {
    ...object,
    metadata: { ...object.metadata, labels: marksAmong(labels), annotations: marksAmong(annotations) },
    foreignFields: object.foreignFields.filter(({ path }) => isOwnedField(path[1] ?? '')),
  };
}

const READ_REQUIREMENTS = [ARCHITECTURE_LABEL, CAPACITY_TYPE_LABEL, ...Object.keys(TYPE_SUFFIXES)];
const MAX_VALUES = 100;

/** What is read of a tenant's pool: its class, its size and limits, its budgets, and which architectures and types it allows. */
function tenantPoolSpec(spec: JsonObject = {}): JsonObject {
  const requirements = poolRequirements(spec)
    .filter(({ key }) => READ_REQUIREMENTS.includes(key))
    .map(({ key, operator, values }) => ({ key, operator, values: values?.slice(0, MAX_VALUES) }));
  return {
    limits: spec.limits,
    replicas: spec.replicas,
    disruption: { budgets: valueAt(spec, ['disruption', 'budgets']) },
    template: { spec: { nodeClassRef: { name: classOfPool({ spec }) }, requirements } },
  };
}

/** The name of the class that a pool launches from. */
export function classOfPool({ spec }: Pick<Pool, 'spec'>): string | undefined {
  const name = valueAt(spec, ['template', 'spec', 'nodeClassRef', 'name']);
  return typeof name === 'string' ? oneLine(name, 253) : undefined;
}

export function toNodeClass(raw: RawClass): NodeClass {
  const { metadata, spec, status, fromBundle, foreignFields } = trackedPart(NODE_CLASSES.kind, raw);
  const ours = raw.metadata.managedFields?.filter(({ manager }) => manager === BOOT_MANAGER) ?? [];
  const ready = assessReadiness(status?.conditions);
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
  const pool = trackedPart(NODE_POOLS.kind, raw);
  const { metadata, status, fromBundle, foreignFields } = pool;
  const { share, own } = readShare(pool.spec?.limits, metadata.annotations) ?? {};
  const spec = share ? { ...pool.spec, limits: own } : pool.spec;
  return {
    metadata,
    spec: isTenantsPool(pool) ? tenantPoolSpec(spec) : spec,
    share,
    fromBundle,
    foreignFields: foreignFields.filter(({ manager }) => !share || manager !== LIMIT_MANAGER),
    ready: assessReadiness(status?.conditions),
    usage: status?.resources,
  };
}

/** When EC2 refuses a launch, Karpenter leaves Launched as Unknown, and only the reason tells it from a new claim. */
function readLaunch({ metadata, status }: RawClaim): Pick<Claim, 'since' | 'launchError'> {
  const {
    status: launched,
    reason,
    message = '',
    lastTransitionTime,
  } = findCondition(status?.conditions, 'Launched') ?? {};
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  if (launched === 'True') return { since: Date.parse(lastTransitionTime ?? '') || createdAt };
  return {
    since: createdAt,
    launchError: !reason || reason === AWAITING ? undefined : oneLine(`${reason}: ${message}`, MAX_QUOTE_LENGTH),
  };
}

function readInitialized({ status }: RawClaim): Pick<Claim, 'initializedAt' | 'uninitialized'> {
  const condition = findCondition(status?.conditions, 'Initialized');
  if (!condition) return {};
  const { reason, message = '', lastTransitionTime = '' } = condition;
  return condition.status === 'True'
    ? { initializedAt: Date.parse(lastTransitionTime) || undefined }
    : { uninitialized: oneLine(`${reason}: ${message}`, MAX_QUOTE_LENGTH) };
}

const readLife = ({ spec = {} }: RawClaim): Pick<Claim, 'lifetimeSeconds' | 'hasGracePeriod'> => ({
  lifetimeSeconds: durationSeconds(spec.expireAfter) || undefined,
  hasGracePeriod: !!spec.terminationGracePeriod,
});

const parseInstanceId = (providerID = ''): string | undefined =>
  /^aws:\/\/.*\/(i-[0-9a-f]{8,17})$/.exec(providerID)?.[1];

/** A quantity that is absurd counts as none. */
function parseCpus(quantity: string | number = 0): number {
  const cpus = parseQuantity(quantity);
  return cpus > 0 && cpus < 1e6 ? cpus : 0;
}

const MAX_RESOURCES = 20;
const MAX_CAPACITIES = 200;
const capacities = new Map<string, Claim['capacity']>();

function readCapacity(raw: Record<string, string | number> = {}): Claim['capacity'] {
  const amounts = Object.entries(raw)
    .slice(0, MAX_RESOURCES)
    .map(([name, amount]) => [oneLine(name, 100), Math.max(parseQuantity(amount) || 0, 0)] as const);
  const key = amounts.join();
  const capacity = capacities.get(key) ?? Object.fromEntries(amounts);
  if (capacities.size >= MAX_CAPACITIES) capacities.clear();
  capacities.set(key, capacity);
  return capacity;
}

const findArchitecture = ({ metadata }: RawClaim): Architecture | undefined =>
  ARCHITECTURES.find((each) => each === metadata.labels?.[ARCHITECTURE_LABEL]);

const readTypes = ({ metadata: { labels = {} } }: RawClaim): Pick<Claim, 'instanceType' | 'capacityType'> => ({
  instanceType: labels['node.kubernetes.io/instance-type'],
  capacityType: labels[CAPACITY_TYPE_LABEL],
});

export function toClaim(raw: RawClaim): Claim {
  const { metadata, spec, status = {} } = raw;
  const { name, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  const annotations = marksAmong(metadata.annotations);
  return {
    metadata: { name, uid, resourceVersion, creationTimestamp, deletionTimestamp },
    ofProbe: isProbeObject(raw),
    nodeClass: spec?.nodeClassRef?.name,
    pool: metadata.labels?.[NODE_POOL_LABEL],
    drifted: findCondition(status.conditions, 'Drifted')?.status === 'True',
    ...readLaunch(raw),
    ...readInitialized(raw),
    ...readLife(raw),
    poolHash: annotations[POOL_HASH],
    hash: annotations[HASH],
    version: annotations[HASH_VERSION],
    terminatesAt: Date.parse(annotations[TERMINATION] ?? '') || undefined,
    instance: parseInstanceId(status.providerID),
    node: status.nodeName || undefined,
    cpus: parseCpus(status.capacity?.cpu),
    capacity: readCapacity(status.capacity),
    architecture: findArchitecture(raw),
    ...readTypes(raw),
  };
}

/** Whether the agent keeps a class's boot data current. A probe's class has boot data of its own. */
export const takesBootData = (nodeClass: NodeClass): boolean =>
  !!nodeClass.spec && !nodeClass.metadata.deletionTimestamp && !isProbeObject(nodeClass);
