// Nodes that are replaced although nothing has drifted them: for `notBefore`, or before they expire in a closed time.
import { HOUR_MS, SECOND_MS } from '../../core/base/clock.ts';
import { nextOpening, type Replacement } from '../../core/contract/windows.ts';
import type { Claim } from '../../clients/guest/objects.ts';

/** Before a claim's pool hash, this makes Karpenter find it drifted. Taking it off again undoes that. */
export const RENEW = 'renew-';

/** Open time within this long of closing is the last, so that a long opening does not renew nodes at its start. */
const LEAD_MS = 24 * HOUR_MS;

/** Gives a function that says why a claim is to be renewed, if it is. */
export function findRenewals(settings: Replacement, now: number): (claim: Claim) => 'notBefore' | 'expiry' | undefined {
  const notBefore = Date.parse(settings.notBefore ?? '');
  const nextChance = nextOpening(settings, now + LEAD_MS);
  const isOpen = nextOpening(settings, now) <= now;
  const mayRenew = (poolHash = ''): boolean => isOpen || poolHash.startsWith(RENEW);
  return ({ metadata, since, lifetimeSeconds = Infinity, poolHash }) => {
    if (since < notBefore && notBefore <= now) return 'notBefore';
    const lifetimeMs = lifetimeSeconds * SECOND_MS;
    const expiresAt = Date.parse(metadata.creationTimestamp ?? '') + lifetimeMs;
    if (!(expiresAt < nextChance)) return undefined;
    const reopensAt = nextOpening(settings, expiresAt);
    // A successor that would expire in the same closed time is of no use.
    const helps = reopensAt > expiresAt && now + lifetimeMs >= reopensAt;
    return helps && mayRenew(poolHash) ? 'expiry' : undefined;
  };
}
