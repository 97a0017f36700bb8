// What a cluster's instances may be launched from and into, beyond what carries the cluster's own tag.
import { uniqWith } from 'es-toolkit';
import { sameJson, type JsonObject, type StringMap } from '../base/json.ts';

/** EC2's resource types, each with the prefix of its ids. */
export const SOURCE_TYPES = {
  subnet: 'subnet',
  'security-group': 'sg',
  snapshot: 'snap',
  image: 'ami',
  'capacity-reservation': 'cr',
} as const;
export type SourceType = keyof typeof SOURCE_TYPES;

/** One resource, or all that have these tags. As in Karpenter's selectors, a value may hold the wildcards `*` and `?`. */
export type LaunchSource = { readonly type: SourceType } & ({ readonly id: string } | { readonly tags: StringMap });

/** A term of a class that IAM cannot express, such as a security group's name. */
export interface UnmatchedTerm {
  readonly type: SourceType;
  readonly term: JsonObject;
}

function listTerms(spec: JsonObject): UnmatchedTerm[] {
  const listed = (type: SourceType, field: string): UnmatchedTerm[] =>
    ((spec[field] ?? []) as JsonObject[]).map((term) => ({ type, term }));
  const devices = (spec.blockDeviceMappings ?? []) as { ebs?: { snapshotID?: string } }[];
  return [
    ...listed('subnet', 'subnetSelectorTerms'),
    ...listed('security-group', 'securityGroupSelectorTerms'),
    ...listed('capacity-reservation', 'capacityReservationSelectorTerms'),
    ...devices.flatMap(({ ebs }): UnmatchedTerm[] =>
      ebs?.snapshotID ? [{ type: 'snapshot', term: { id: ebs.snapshotID } }] : [],
    ),
  ];
}

/** What these specs of classes select. */
export function findLaunchSources(specs: readonly JsonObject[]): {
  sources: LaunchSource[];
  unmatched: UnmatchedTerm[];
} {
  const sources: LaunchSource[] = [];
  const unmatched: UnmatchedTerm[] = [];
  for (const { type, term } of uniqWith(specs.flatMap(listTerms), sameJson)) {
    if (typeof term.id === 'string') sources.push({ type, id: term.id });
    else if (Object.keys(term.tags ?? {}).length) sources.push({ type, tags: term.tags as StringMap });
    else unmatched.push({ type, term });
  }
  return { sources, unmatched };
}
