// When a hand-over is due, and how it carries one class's claims over to our Karpenter's hash.
import { count } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import type { Adoption } from '../../core/contract/status.ts';
import { HASH, HASH_VERSION } from '../../core/karpenter/names.ts';
import { contains } from '../../clients/guest/compare.ts';
import { recordedHashes, rotationRecord, type Step } from '../classes/decide.ts';
import type { Claim, NodeClass } from '../../clients/guest/objects.ts';
import type { ModeFacts } from '../mode/modes.ts';

export interface HandOverFacts {
  readonly adopt: boolean;
  readonly leftovers: boolean;
  /** Whether the management cluster shows that the nodes are ours. A tenant can then make AutoNode's leftovers to no effect. */
  readonly isOurs: boolean;
  /** Whether our Karpenter has its Secret, and so has been at work here. */
  readonly hasAccess: boolean;
  readonly adoption?: Adoption;
  /** The same, as the server has it. Karpenter starts only once the end of the hand-over would outlast a kill. */
  readonly stored?: Adoption;
}

const hasEnded = (adoption?: Adoption, stored?: Adoption): boolean =>
  !!adoption?.handedOverAt && adoption.handedOverAt === stored?.handedOverAt;

export function handOverState({
  adopt,
  leftovers,
  isOurs,
  hasAccess,
  adoption,
  stored,
}: HandOverFacts): ModeFacts['handOver'] {
  const ended = hasEnded(adoption, stored);
  if (adoption?.startedAt && !ended) return adopt ? 'begun' : 'due';
  if (ended) return undefined;
  return (leftovers && !isOurs) || (adopt && !hasAccess) ? 'due' : undefined;
}

export interface Carriage {
  readonly nodeClass: NodeClass;
  readonly claims: readonly Claim[];
  readonly userData: string;
  readonly amis: readonly string[];
}

/** The hashes of the claims that the other Karpenter held to be up to date, be it in the middle of a rotation. */
function currentHashes({ nodeClass, claims }: Carriage): string[] {
  const hash = nodeClass.metadata.annotations?.[HASH];
  const recorded = recordedHashes(nodeClass);
  if (!hash) return recorded;
  return [
    ...new Set([hash, ...recorded.filter((each) => claims.some((claim) => claim.hash === each && !claim.version))]),
  ];
}

/**
 * Steps 4 and 5 of a rotation, with no Karpenter running. Its step 3 restamps the claims once ours has hashed the class.
 * A claim with any other hash keeps its version, and so stays drifted.
 */
export function carryStep(carriage: Carriage): Step {
  const { nodeClass, claims, userData, amis } = carriage;
  const hashes = currentHashes(carriage);
  const compared = claims.filter((claim) => claim.version && hashes.includes(claim.hash ?? ''));
  if (compared.length)
    return { type: 'claims', patches: compared.map((claim) => ({ claim, annotations: { [HASH_VERSION]: null } })) };

  const spec = { userData, amiFamily: 'Custom', amiSelectorTerms: amis.map((id) => ({ id })) };
  const record = rotationRecord(hashes, { ...nodeClass.spec, ...spec });
  const held = nodeClass.metadata.annotations ?? {};
  const done = !held[HASH] && (held[ANNOTATIONS.rotation] ?? null) === record && contains(nodeClass.spec, spec);
  return done
    ? { type: 'done' }
    : { type: 'class', cause: 'hand-over', spec, annotations: { [HASH]: null, [ANNOTATIONS.rotation]: record } };
}

/** How the claims that were handed over have fared. Undefined until each has a hash that our Karpenter can compare. */
export function countKept(
  classes: readonly NodeClass[],
  claims: readonly Claim[],
  handedOverAt: string,
): { nodesKept: number; nodesDrifted: number } | undefined {
  const hashes = new Map(classes.map(({ metadata }) => [metadata.name, metadata.annotations?.[HASH]]));
  const own = claims.filter(
    ({ metadata, hash, nodeClass = '' }) =>
      hash && hashes.has(nodeClass) && Date.parse(metadata.creationTimestamp ?? '') <= Date.parse(handedOverAt),
  );
  if (own.some(({ version, nodeClass = '' }) => !version || !hashes.get(nodeClass))) return undefined;
  const kept = own.filter(
    ({ metadata, drifted, hash, nodeClass = '' }) =>
      !metadata.deletionTimestamp && !drifted && hash === hashes.get(nodeClass),
  );
  return { nodesKept: kept.length, nodesDrifted: own.length - kept.length };
}

export function describeAdoption(adoption: Adoption | undefined): string | undefined {
  if (!adoption?.result) return undefined;
  const { nodesKept, nodesDrifted, secondsWithoutKarpenter } = adoption.result;
  const drifted = nodesDrifted ? `, and left ${nodesDrifted} drifted` : '';
  const atLeast = adoption.sinceIsKnown ? '' : 'at least ';
  return `The hand-over kept ${count(nodesKept, 'node')}${drifted}. The cluster had no Karpenter for ${atLeast}${secondsWithoutKarpenter} s.`;
}
