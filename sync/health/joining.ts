// Whether claims become nodes, and at which step they stop if they do not.
import { partition } from 'es-toolkit';
import { MINUTE_MS } from '../../core/base/clock.ts';
import { count } from '../../core/base/text.ts';
import type { CertificateState } from '../csr/reconciler.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import { bad, healthy, joinWarnings, warning, type Verdict } from '../verdict.ts';

/** Karpenter launches a claim within seconds, and gives up after 5 minutes. */
const LAUNCH_LIMIT_MS = 2 * MINUTE_MS;
/** A node takes some 5 minutes to join, and Karpenter gives up after 15. */
const JOIN_LIMIT_MS = 10 * MINUTE_MS;
/** A request can be refused for a moment while its claim and Node catch up with each other. */
const REFUSAL_GRACE_MS = 2 * MINUTE_MS;
/** How long a pool's failure is held against its later claims. */
const MEMORY_MS = 30 * MINUTE_MS;

export interface JoinFailure {
  readonly step: 'LaunchFailed' | 'ClientCertificateMissing' | 'NodeNotRegistered' | 'ServingCertificateMissing';
  readonly message: string;
  readonly pool: string;
  /** When the claim that failed was made or launched. */
  readonly since: number;
}

type Finding = Pick<JoinFailure, 'step' | 'message'> | undefined;

/** One claim's certificate of one type. */
type Certificate = { approved: boolean; refusal?: string };

function launchFailure({ launchError }: Claim, ageMs: number): Finding {
  if (launchError) return { step: 'LaunchFailed', message: `cannot launch: ${launchError}` };
  return ageMs > LAUNCH_LIMIT_MS
    ? { step: 'LaunchFailed', message: 'has had no instance for over 2 minutes' }
    : undefined;
}

function registrationFailure({ approved, refusal }: Certificate, ageMs: number): Finding {
  if (!approved && refusal && ageMs > REFUSAL_GRACE_MS)
    return { step: 'ClientCertificateMissing', message: `gets no client certificate: ${refusal}` };
  if (ageMs <= JOIN_LIMIT_MS) return undefined;
  if (approved)
    return {
      step: 'NodeNotRegistered',
      message: 'has its client certificate, but no Node 10 minutes after its launch',
    };
  return { step: 'ClientCertificateMissing', message: 'has no client certificate 10 minutes after its launch' };
}

function servingFailure({ approved, refusal }: Certificate, ageMs: number): Finding {
  if (approved || !refusal || ageMs <= REFUSAL_GRACE_MS) return undefined;
  return { step: 'ServingCertificateMissing', message: `has a Node, but gets no serving certificate: ${refusal}` };
}

/** The claims that are failing now. */
export function joinFailures(
  claims: readonly Claim[],
  { approvals, refusals }: CertificateState,
  now: number,
): JoinFailure[] {
  const approved = new Set(approvals.map(({ claim, type }) => `${type} ${claim}`));
  const refused = new Map(refusals.map(({ claim, type, reason }) => [`${type} ${claim}`, reason]));
  return claims.flatMap((claim) => {
    const { metadata, since, pool = '' } = claim;
    if (metadata.deletionTimestamp) return [];
    const key = `${claim.node ? 'serving' : 'client'} ${metadata.name}`;
    const certificate = { approved: approved.has(key), refusal: refused.get(key) };
    const check = claim.node ? servingFailure : registrationFailure;
    const finding = claim.instance || claim.node ? check(certificate, now - since) : launchFailure(claim, now - since);
    return finding ? [{ ...finding, message: `The NodeClaim ${metadata.name} ${finding.message}.`, pool, since }] : [];
  });
}

/**
 * The earlier failures that still count. Karpenter deletes a claim that fails and makes another, which looks healthy
 * while it is young. So a failure stands until a later claim of its pool has passed that step, or for half an hour.
 */
export function unresolved(earlier: readonly JoinFailure[], claims: readonly Claim[], now: number): JoinFailure[] {
  return earlier.filter(({ step, pool, since }) => {
    const passed = (claim: Claim): boolean => !!(step === 'LaunchFailed' ? claim.instance : claim.node);
    const later = claims.filter((claim) => (claim.pool ?? '') === pool && claim.since >= since);
    return now - since < MEMORY_MS && !later.some(passed);
  });
}

export interface JoinFacts {
  readonly failures: readonly JoinFailure[];
  readonly fleetPools: ReadonlySet<string>;
  /** Karpenter's message, if EC2 has lately had no capacity. */
  readonly shortage?: string;
}

export function joiningVerdict({ failures, fleetPools, shortage }: JoinFacts): Verdict {
  // Karpenter waits until every claim has an instance, so one that cannot launch stops all pools, whoever made it.
  const [serious, tenants] = partition(failures, ({ step, pool }) => step === 'LaunchFailed' || fleetPools.has(pool));
  const launches = serious.filter(({ step }) => step === 'LaunchFailed');
  const first = launches.find(({ pool }) => fleetPools.has(pool)) ?? launches[0] ?? serious[0];
  if (first) {
    const others = serious.length > 1 ? ` ${count(serious.length, 'claim')} fail in all.` : '';
    return bad(fleetPools.has(first.pool) ? first.step : 'TenantLaunchFailed', first.message + others);
  }
  const warnings: Verdict[] = [];
  if (shortage) warnings.push(warning('InsufficientCapacity', `EC2 has had no capacity: ${shortage}`));
  if (tenants[0]) warnings.push(warning('TenantNodesNotJoining', `In a pool of the tenant's: ${tenants[0].message}`));
  return joinWarnings(warnings) ?? healthy('Joining', 'No claim is failing.');
}
