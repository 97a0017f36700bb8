// Which changes to an EC2NodeClass make Karpenter replace nodes.
import type { Manifest } from '../../../core/base/manifest.ts';
import { isHashedField } from '../../../core/karpenter/names.ts';
import { changeAt, changedPaths, type Effect, type FieldChange } from './cause.ts';
import { asHashed } from './hashed.ts';
import { metadataEffects } from './metadata.ts';

const termsIn = (terms: unknown): Set<string> =>
  new Set((Array.isArray(terms) ? terms : []).map((term) => JSON.stringify(term)));

/** An instance needs one of the subnets or reservations, so more of them change nothing. It needs all of the groups. */
function isHarmless(name: string, { from, to }: FieldChange): boolean {
  if (name === 'ipPrefixCount') return true;
  const now = termsIn(to);
  const onlyAdds = [...termsIn(from)].every((term) => now.has(term));
  return onlyAdds && ['subnetSelectorTerms', 'capacityReservationSelectorTerms'].includes(name);
}

export function classEffects(before: Manifest, after: Manifest): Effect[] {
  const old = asHashed(before);
  const now = asHashed(after);
  const ofSpec = changedPaths(old, now, ['spec'], 1).flatMap((path): Effect[] => {
    const name = String(path[1]);
    const change = changeAt(old, now, path);
    if (isHarmless(name, change)) return [];
    return [{ ...change, fate: isHashedField(name) ? 'replaced' : 'may be replaced' }];
  });
  return [...ofSpec, ...metadataEffects(before, after)];
}
