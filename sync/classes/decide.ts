// The next write for one class. docs/rotation.md explains the steps; their order is what keeps nodes from drifting.
import { SECOND_MS } from '../../core/base/clock.ts';
import { digest, isObject, omit, parseJson, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { HASH, HASH_VERSION, isHashedField } from '../../core/karpenter/names.ts';
import type { Claim, NodeClass } from '../../clients/guest/objects.ts';

const KEPT_HASHES = 3;
type Annotations = Record<string, string | null>;

export interface ClassState {
  readonly nodeClass: NodeClass;
  readonly claims: readonly Claim[];
  readonly userData?: string;
  /** Absent while nothing but the token may change. */
  readonly amis?: readonly string[];
  readonly preserveNodes: boolean;
  /** Whether the rotation has waited as long as it may. */
  readonly overdue: boolean;
  /**
   * Set for a Karpenter that writes no observedGeneration. To learn that it has seen the present spec, the agent then
   * removes the class's hash and waits for Karpenter to write it again.
   */
  readonly rechecksHash: boolean;
}

export type Step =
  | { readonly type: 'done' }
  | { readonly type: 'wait'; readonly on: 'Karpenter' | 'a launch' }
  /** The owned fields have the right values, but the agent has yet to become their field manager. */
  | { readonly type: 'own' }
  | {
      readonly type: 'class';
      readonly cause: 'boot-data' | 'ami' | 'token' | 'overdue-token' | 'probe' | 'hand-over';
      readonly spec?: JsonObject;
      readonly annotations?: Annotations;
    }
  | { readonly type: 'claims'; readonly patches: readonly { claim: Claim; annotations: Annotations }[] };

/**
 * The headers that say who is asking for a configuration, and not which. The second names the boot pool, so a class
 * that moves to another pool with the same configuration keeps its nodes.
 */
const CREDENTIAL_HEADERS: unknown[] = ['Authorization', 'NodePool'];

/** The header that names the configuration. With it, neither the server's address nor its CA says anything of a node. */
const CONFIG_HEADER = 'TargetConfigVersionHash';

function withoutToken(userData: unknown): string | undefined {
  const config = typeof userData === 'string' ? parseJson(userData) : undefined;
  const ignition = valueAt(config, ['ignition']);
  const sources = valueAt(ignition, ['config', 'merge']);
  if (!isObject(ignition) || !Array.isArray(sources)) return undefined;
  for (const source of sources.filter(isObject)) {
    const headers = [source.httpHeaders].flat().filter(isObject);
    for (const header of headers.filter(({ name }) => CREDENTIAL_HEADERS.includes(name))) header.value = '';
    if (!headers.some(({ name }) => name === CONFIG_HEADER)) continue;
    // A control plane that is rebuilt, or moves, serves the same configuration from another place.
    delete source.source;
    delete ignition.security;
  }
  return JSON.stringify(config);
}

export function differsOnlyInToken(held: unknown, wanted?: string): boolean {
  if (wanted === undefined || held === wanted) return false;
  const rest = withoutToken(held);
  return rest !== undefined && rest === withoutToken(wanted);
}

const fingerprint = (spec: JsonObject = {}): string => digest(omit(spec, (field) => !isHashedField(field)));

/** The same for all specs that launch the same nodes, whatever their tokens. */
export const fingerprintWithoutToken = (spec: JsonObject = {}): string =>
  fingerprint({ ...spec, userData: withoutToken(spec.userData) ?? spec.userData }).slice(0, 16);

function readRecord({ metadata }: NodeClass): { hashes: string[]; fingerprint: unknown } {
  const record = parseJson(metadata.annotations?.[ANNOTATIONS.rotation]);
  const hashes = valueAt(record, ['hashes']);
  return {
    hashes: Array.isArray(hashes) ? hashes.filter((hash) => typeof hash === 'string') : [],
    fingerprint: valueAt(record, ['fingerprint']),
  };
}

/** The hashes in the class's record, whether or not it was edited since. */
export const recordedHashes = (nodeClass: NodeClass): string[] => readRecord(nodeClass).hashes;

/** The record that has claims with these hashes carried over to the hash of this spec. */
export const rotationRecord = (hashes: readonly string[], spec: JsonObject): string | null =>
  hashes.length ? JSON.stringify({ hashes, fingerprint: fingerprint(spec) }) : null;

/** The class's earlier hashes that differ from the present one only by a token. None, if the class was edited since. */
function superseded(nodeClass: NodeClass): string[] {
  const record = readRecord(nodeClass);
  return record.hashes.length && record.fingerprint === fingerprint(nodeClass.spec) ? record.hashes : [];
}

/** Step 1: a change that is meant to replace nodes. */
export function realChange({
  nodeClass: { spec = {} },
  userData,
  amis,
}: Pick<ClassState, 'nodeClass' | 'userData' | 'amis'>): Extract<Step, { type: 'class' }> | undefined {
  if (!amis || userData === undefined) return undefined;
  const rotates = differsOnlyInToken(spec.userData, userData);
  const amiSelectorTerms = amis.map((id) => ({ id }));
  if ((spec.userData !== userData && !rotates) || spec.amiFamily !== 'Custom') {
    return {
      type: 'class',
      cause: 'boot-data',
      spec: { userData, amiFamily: 'Custom', amiSelectorTerms },
      annotations: { [ANNOTATIONS.rotation]: null },
    };
  }
  // Write the AMIs without the userData. Karpenter does not hash them, so adding an architecture replaces no node.
  return sameJson(spec.amiSelectorTerms, amiSelectorTerms)
    ? undefined
    : { type: 'class', cause: 'ami', spec: { amiSelectorTerms } };
}

/** Step 5. `hash` is the class's, if it is known to be that of the present spec. */
function rotate({ nodeClass, userData, rechecksHash, claims }: ClassState, hash?: string): Step {
  const hashes = [...new Set([...(hash ? [hash] : []), ...superseded(nodeClass)])].slice(0, KEPT_HASHES);
  const record = rotationRecord(hashes, { ...nodeClass.spec, userData });
  const recheck = rechecksHash && { [ANNOTATIONS.probe]: String((nodeClass.metadata.generation ?? 0) + 1) };
  return {
    type: 'class',
    cause: hash || !claims.length ? 'token' : 'overdue-token',
    spec: { userData },
    annotations: { [HASH]: null, [ANNOTATIONS.rotation]: record, ...recheck },
  };
}

/** A class's hash and hash version. */
interface Stamp {
  readonly hash: string;
  readonly version: string;
}

type Stamped = Pick<ClassState, 'nodeClass' | 'rechecksHash'>;

function hasSeenSpec({ nodeClass: { metadata, observedGeneration }, rechecksHash }: Stamped): boolean {
  return rechecksHash
    ? metadata.annotations?.[ANNOTATIONS.probe] === String(metadata.generation)
    : observedGeneration === metadata.generation;
}

/** The class's stamp, if it is known to be that of the present spec. */
export function currentStamp(state: Stamped): Stamp | undefined {
  const { [HASH]: hash, [HASH_VERSION]: version } = state.nodeClass.metadata.annotations ?? {};
  return hash && version && hasSeenSpec(state) ? { hash, version } : undefined;
}

/** Step 2: wait for Karpenter to hash the present spec. */
function awaitStamp(state: ClassState, rotates: boolean): Step {
  const { nodeClass, claims, overdue, rechecksHash } = state;
  if (rotates && (overdue || !claims.length)) return rotate(state);
  if (rechecksHash && !hasSeenSpec(state)) {
    const annotations = { [HASH]: null, [ANNOTATIONS.probe]: String(nodeClass.metadata.generation) };
    return { type: 'class', cause: 'probe', annotations };
  }
  return rotates ? { type: 'wait', on: 'Karpenter' } : { type: 'done' };
}

/** The claims that a rotation left with an earlier hash or without a version. `carried` is true for the first sort. */
function claimsToRepair({ nodeClass, claims }: ClassState): { claim: Claim; carried: boolean }[] {
  if (!claims.length) return [];
  const earlier = superseded(nodeClass).filter((hash) => hash !== nodeClass.metadata.annotations?.[HASH]);
  return claims
    .map((claim) => ({ claim, carried: earlier.includes(claim.hash ?? '') }))
    .filter(({ claim, carried }) => claim.hash && (carried || !claim.version));
}

/** Steps 3 to 5, on a class whose stamp is current. */
function restamp(state: ClassState, { hash, version }: Stamp, rotates: boolean): Step {
  // Step 3. A claim that a real change has outdated gets only the version, and so shows as drifted again. Claims that
  // step 4 has just prepared for this rotation are left as they are.
  const repairs = claimsToRepair(state).filter(({ claim }) => !(rotates && claim.hash === hash));
  if (repairs.length) {
    const patches = repairs.map(({ claim, carried }) => ({
      claim,
      annotations: { [HASH_VERSION]: version, ...(carried && { [HASH]: hash }) },
    }));
    return { type: 'claims', patches };
  }
  const { claims, overdue } = state;
  const launching = claims.some((claim) => !claim.hash && !claim.metadata.deletionTimestamp);
  if (launching && !overdue) return { type: 'wait', on: 'a launch' };
  // Step 4. Karpenter does not compare the hash of a claim that has no version.
  const compared = claims.filter((claim) => claim.hash === hash && claim.version);
  if (!compared.length) return rotate(state, hash);
  return { type: 'claims', patches: compared.map((claim) => ({ claim, annotations: { [HASH_VERSION]: null } })) };
}

const settle = ({ amis, nodeClass }: ClassState): Step =>
  amis && !nodeClass.bootOwned ? { type: 'own' } : { type: 'done' };

export function decide(state: ClassState): Step {
  const { nodeClass, userData, preserveNodes } = state;
  const rotates = differsOnlyInToken(nodeClass.spec?.userData, userData);
  const change = realChange(state);
  if (change) return change;
  if (rotates && !preserveNodes)
    return { type: 'class', cause: 'token', spec: { userData }, annotations: { [ANNOTATIONS.rotation]: null } };
  if (!rotates && !claimsToRepair(state).length) return settle(state);
  const stamp = currentStamp(state);
  return stamp ? restamp(state, stamp, rotates) : awaitStamp(state, rotates);
}

/** An agent that meets a token which is overdue already still gives a running Karpenter this long to do its part. */
const LEAST_WAIT_SECONDS = 10;

/** When a rotation may wait no longer. It counts from the new token's own age, so neither a restart nor an outage extends it. */
export function rotationDeadline(issuedAt: string | undefined, maxWaitSeconds: number, now: number): number {
  const ageSeconds = issuedAt ? Math.max(now - Date.parse(issuedAt), 0) / SECOND_MS : 0;
  return now + Math.max(maxWaitSeconds - ageSeconds, Math.min(maxWaitSeconds, LEAST_WAIT_SECONDS)) * SECOND_MS;
}
