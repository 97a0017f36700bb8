// The next write for one class. docs/rotation.md explains the steps; their order is what keeps nodes from drifting.
import { digest, isObject, omit, parseJson, sameJson, valueAt, type JsonObject } from '../../contract/json.ts';
import { ANNOTATIONS } from '../../contract/names.ts';
import { isHashedField } from '../../contract/node-class.ts';
import { HASH, HASH_VERSION, type Claim, type NodeClass } from '../guest.ts';

const KEPT_HASHES = 3;
type Annotations = Record<string, string | null>;

export interface Situation {
  readonly nodeClass: NodeClass;
  readonly claims: readonly Claim[];
  readonly userData?: string;
  /** Absent while nothing but the token may change. */
  readonly amis?: readonly string[];
  readonly preserveNodes: boolean;
  /** Whether the rotation has waited as long as it may. */
  readonly overdue: boolean;
  /** Karpenter 1.0 writes no observedGeneration, so its hash is removed, and its return awaited. */
  readonly probes: boolean;
}

export type Step =
  | { readonly type: 'done' }
  | { readonly type: 'wait'; readonly on: 'Karpenter' | 'a launch' }
  | { readonly type: 'own' }
  | {
      readonly type: 'class';
      readonly cause: 'boot-data' | 'ami' | 'token' | 'overdue-token' | 'probe';
      readonly spec?: JsonObject;
      readonly annotations?: Annotations;
    }
  | { readonly type: 'claims'; readonly patches: readonly { claim: Claim; annotations: Annotations }[] };

function withoutToken(userData: unknown): string | undefined {
  const config = typeof userData === 'string' ? parseJson(userData) : undefined;
  const sources = valueAt(config, ['ignition', 'config', 'merge']);
  if (!Array.isArray(sources)) return undefined;
  for (const header of sources.flatMap((source) => valueAt(source, ['httpHeaders']))) {
    if (isObject(header) && header.name === 'Authorization') header.value = '';
  }
  return JSON.stringify(config);
}

export function differsOnlyInToken(held: unknown, wanted?: string): boolean {
  if (wanted === undefined || held === wanted) return false;
  const rest = withoutToken(held);
  return rest !== undefined && rest === withoutToken(wanted);
}

const fingerprint = (spec: JsonObject = {}): string => digest(omit(spec, (field) => !isHashedField(field)));

/** The hashes that differ from the class's by a token alone. Any edit since they were recorded voids them. */
function superseded({ metadata, spec }: NodeClass): string[] {
  const text = metadata.annotations?.[ANNOTATIONS.rotation];
  const record = text && parseJson(text);
  const hashes = valueAt(record, ['hashes']);
  return Array.isArray(hashes) && valueAt(record, ['fingerprint']) === fingerprint(spec)
    ? hashes.filter((hash) => typeof hash === 'string')
    : [];
}

function realChange({ nodeClass: { spec = {} }, userData, amis }: Situation, rotates: boolean): Step | undefined {
  if (!amis || userData === undefined) return undefined;
  const amiSelectorTerms = amis.map((id) => ({ id }));
  if ((spec.userData !== userData && !rotates) || spec.amiFamily !== 'Custom') {
    return {
      type: 'class',
      cause: 'boot-data',
      spec: { userData, amiFamily: 'Custom', amiSelectorTerms },
      annotations: { [ANNOTATIONS.rotation]: null },
    };
  }
  // Selectors are not hashed. Apart from the token, a second architecture's AMI leaves the first one's nodes alone.
  return sameJson(spec.amiSelectorTerms, amiSelectorTerms)
    ? undefined
    : { type: 'class', cause: 'ami', spec: { amiSelectorTerms } };
}

/** Step 5. `hash` is the class's, if it is known to be that of the present spec. */
function rotate({ nodeClass, userData, probes, claims }: Situation, hash?: string): Step {
  const hashes = [...new Set([...(hash ? [hash] : []), ...superseded(nodeClass)])].slice(0, KEPT_HASHES);
  const record = hashes.length
    ? JSON.stringify({ hashes, fingerprint: fingerprint({ ...nodeClass.spec, userData }) })
    : null;
  const probe = probes && { [ANNOTATIONS.probe]: String((nodeClass.metadata.generation ?? 0) + 1) };
  return {
    type: 'class',
    cause: hash || !claims.length ? 'token' : 'overdue-token',
    spec: { userData },
    annotations: { [HASH]: null, [ANNOTATIONS.rotation]: record, ...probe },
  };
}

export function decide(situation: Situation): Step {
  const { nodeClass, claims, userData, overdue, probes } = situation;
  const { annotations = {}, generation } = nodeClass.metadata;
  const rotates = differsOnlyInToken(nodeClass.spec?.userData, userData);
  const change = realChange(situation, rotates);
  if (change) return change;
  if (rotates && !situation.preserveNodes)
    return { type: 'class', cause: 'token', spec: { userData }, annotations: { [ANNOTATIONS.rotation]: null } };

  const [hash, version] = [annotations[HASH], annotations[HASH_VERSION]];
  const old = claims.length ? superseded(nodeClass).filter((each) => each !== hash) : [];
  const isOld = (claim: Claim): boolean => old.includes(claim.hash ?? '');
  const unrepaired = claims.filter((claim) => claim.hash && (isOld(claim) || !claim.version));
  if (!rotates && !unrepaired.length)
    return situation.amis && !nodeClass.bootOwned ? { type: 'own' } : { type: 'done' };

  // Step 2: the hash has to be that of the present spec.
  const seen = probes
    ? annotations[ANNOTATIONS.probe] === String(generation)
    : nodeClass.observedGeneration === generation;
  if (!hash || !version || !seen) {
    if (rotates && (overdue || !claims.length)) return rotate(situation);
    if (probes && !seen)
      return { type: 'class', cause: 'probe', annotations: { [HASH]: null, [ANNOTATIONS.probe]: String(generation) } };
    return rotates ? { type: 'wait', on: 'Karpenter' } : { type: 'done' };
  }

  // Step 3: a claim that a real change has outdated gets only the version, and so shows as drifted again.
  const repairs = unrepaired.filter((claim) => !(rotates && claim.hash === hash));
  if (repairs.length)
    return {
      type: 'claims',
      patches: repairs.map((claim) => ({
        claim,
        annotations: { [HASH_VERSION]: version, ...(isOld(claim) && { [HASH]: hash }) },
      })),
    };

  if (!overdue && claims.some((claim) => !claim.hash && !claim.metadata.deletionTimestamp))
    return { type: 'wait', on: 'a launch' };

  // Step 4: without a version, Karpenter does not compare a claim's hash.
  const current = claims.filter((claim) => claim.hash === hash && claim.version);
  return current.length
    ? { type: 'claims', patches: current.map((claim) => ({ claim, annotations: { [HASH_VERSION]: null } })) }
    : rotate(situation, hash);
}
