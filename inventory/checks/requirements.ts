// Requirements that no instance can meet, anywhere or in this cluster.
import { groupBy } from '../../core/base/collections.ts';
import type { Path } from '../../core/base/json.ts';
import { count, listSome } from '../../core/base/text.ts';
import { allTypes } from '../../core/ec2/catalogue.ts';
import { CATEGORY_LABEL, FAMILY_LABEL, GENERATION_LABEL, SIZE_LABEL, SIZE_PATTERN } from '../../core/ec2/labels.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  CAPACITY_TYPES,
  INSTANCE_TYPE_LABEL,
  OS_LABEL,
  REGION_LABEL,
  ZONE_LABEL,
  type PlacedRequirement,
} from '../../core/karpenter/requirements.ts';
import * as field from '../fields.ts';
import { errorAt, formFaults, warningAt, type CheckContext, type Fault } from './fault.ts';

/** The values that a label can have in a cluster. Every node has these labels. */
interface Domain {
  readonly takes: (value: string) => boolean;
  readonly remedy: string;
  /** All of its values, where they are few. */
  readonly values?: readonly string[];
  /** The form of its values in other regions. One list may serve several. */
  readonly elsewhere?: RegExp;
}

const among = (values: readonly string[], remedy: string): Domain => ({
  values,
  remedy,
  takes: (value) => values.includes(value),
});
const shapedLike = (pattern: RegExp, remedy: string, elsewhere?: RegExp): Domain => ({
  remedy,
  elsewhere,
  takes: (value) => pattern.test(value),
});

const NAME_DOMAINS = new Map([
  [INSTANCE_TYPE_LABEL, shapedLike(/^[a-z][-a-z0-9]*\.[-a-z0-9]+$/, 'Write a family and a size, such as m6i.large.')],
  [FAMILY_LABEL, shapedLike(/^[a-z][-a-z]*\d[-a-z0-9]*$/, 'Write a family without a size, such as m6i.')],
  [CATEGORY_LABEL, shapedLike(/^[a-z]+$/, 'Write the letters that a family begins with, such as m.')],
  [SIZE_LABEL, shapedLike(SIZE_PATTERN, 'Write a size such as large or 2xlarge.')],
]);

export const fitsLabel = (label: string, value: string): boolean => NAME_DOMAINS.get(label)?.takes(value) ?? true;

/** How a region's zone ids begin: `apse2` for `ap-southeast-2`. */
const zoneIdPrefix = (region: string): string =>
  region.replace(/gov|central|north|south|east|west/g, (word) => word.charAt(0)).replaceAll('-', '');

function buildDomains({ region, architectures }: CheckContext): Map<string, Domain> {
  const prefix = zoneIdPrefix(region);
  return new Map([
    [
      ARCHITECTURE_LABEL,
      among(
        architectures,
        `There is an AMI only for ${architectures.join(' and ')}. Use that, or add to nodes.architectures, which takes amd64 and arm64.`,
      ),
    ],
    [OS_LABEL, among(['linux'], 'Nodes boot RHCOS. Write linux.')],
    [CAPACITY_TYPE_LABEL, among(CAPACITY_TYPES, 'Write on-demand, spot or reserved.')],
    [REGION_LABEL, { ...among([region], `The cluster is in ${region}.`), elsewhere: /^[a-z]{2}(-[a-z]+)+-\d+$/ }],
    [
      ZONE_LABEL,
      shapedLike(
        new RegExp(`^${region}([a-z]|-[-a-z0-9]+)$`),
        `The cluster is in ${region}. Write a zone such as ${region}a.`,
        /^[a-z]{2}(-[a-z]+)+-\d+([a-z]|-[-a-z0-9]+)$/,
      ),
    ],
    [
      'topology.k8s.aws/zone-id',
      shapedLike(
        new RegExp(`^${prefix}-`),
        `The cluster is in ${region}. Write a zone id such as ${prefix}-az1.`,
        /^[a-z]{3,5}\d+(-\w+)*-w?[al]z\d+$/,
      ),
    ],
    ...NAME_DOMAINS,
  ]);
}

/** Undefined if they cannot be counted. */
function possibleValues(allowed: Allowed, domain?: Domain): string[] | undefined {
  return (allowed.listed ?? domain?.values)?.filter((value) => allowed.has(value) && domain?.takes(value) !== false);
}

function minValuesFaults(own: readonly PlacedRequirement[], choices?: number): Fault[] {
  if (!choices) return [];
  return own
    .filter(({ minValues = 0 }) => minValues > choices)
    .map(({ key, path }) =>
      errorAt(
        'min-values',
        [...path, 'minValues'],
        `Here ${key} can have only ${count(choices, 'value')}. Lower minValues, or allow more.`,
      ),
    );
}

function domainFaults(key: string, allowed: Allowed, domain: Domain, path: Path): Fault[] {
  const possible = possibleValues(allowed, domain);
  const useless = allowed.listed?.filter((value) => !domain.takes(value) && !domain.elsewhere?.test(value)) ?? [];
  if (possible?.length === 0)
    return [errorAt('impossible-requirement', path, `No instance can have such a ${key}. ${domain.remedy}`)];
  return useless.length
    ? [
        warningAt(
          'impossible-requirement',
          path,
          `No instance has ${listSome(useless)} as its ${key}. ${domain.remedy}`,
        ),
      ]
    : [];
}

/** A label of the template is a requirement too, and leaves only its own value. */
function narrowingLabelFaults(own: readonly PlacedRequirement[]): Fault[] {
  const [label, ...others] = own;
  if (!label?.path.includes('labels')) return [];
  const lost = new Allowed(others, label.key).listed?.filter((value) => !label.values?.includes(value)) ?? [];
  const message = `Karpenter takes this label for a requirement, so the pool never uses ${listSome(lost)}. Remove the label: each node gets the value that it is launched with.`;
  return lost.length ? [warningAt('settings-cancel-out', label.path, message)] : [];
}

function keyFaults(key: string, own: readonly PlacedRequirement[], domain?: Domain): Fault[] {
  const allowed = new Allowed(own, key);
  const path = own.at(-1)?.path ?? [];
  if (allowed.impossible)
    return [
      errorAt(
        'impossible-requirement',
        path,
        `No value of ${key} meets all of its requirements and labels at once. Put the values that you want into one In.`,
      ),
    ];
  return [
    ...narrowingLabelFaults(own),
    ...(domain ? domainFaults(key, allowed, domain, path) : []),
    ...minValuesFaults(own, possibleValues(allowed, domain)?.length),
  ];
}

/** The labels that all types of a known type's or family's name share. A name that the catalogue lacks has none. */
function labelsOfName(key: string, name: string): [string, string][] {
  const type = allTypes().find(({ labels }) => labels[key] === name);
  const shared = [FAMILY_LABEL, ...(key === INSTANCE_TYPE_LABEL ? [SIZE_LABEL] : []), CATEGORY_LABEL, GENERATION_LABEL];
  return [...shared, ARCHITECTURE_LABEL].flatMap((label) => (type?.labels[label] ? [[label, type.labels[label]]] : []));
}

/** Instance types or families of which none fits the other requirements, or the cluster's AMIs. */
function namedInstanceFaults(all: readonly PlacedRequirement[], { architectures }: CheckContext): Fault[] {
  const withAmis = [...all, { key: ARCHITECTURE_LABEL, operator: 'In', values: architectures }];
  return [INSTANCE_TYPE_LABEL, FAMILY_LABEL].flatMap((key) => {
    const findConflict = (name: string): [string, string] | undefined =>
      labelsOfName(key, name).find(([label, value]) => !new Allowed(withAmis, label).has(value));
    const names = new Allowed(all, key).listed ?? [];
    const conflict = names[0] && names.every(findConflict) && findConflict(names[0]);
    if (!conflict) return [];
    const other =
      conflict[0] === ARCHITECTURE_LABEL ? 'the other requirements or nodes.architectures' : 'the other requirements';
    const path = all.findLast((each) => each.key === key)?.path ?? [];
    return [
      errorAt(
        'impossible-requirement',
        path,
        `None of these can launch. ${names[0]} has ${conflict.join('=')}, which ${other} rule out. Correct one of them.`,
      ),
    ];
  });
}

/** What Karpenter refuses at run time, although the CRD lets it through. */
export const requirementFormFaults = (all: readonly PlacedRequirement[]): Fault[] =>
  all.flatMap(({ key, values = [], path }) => [
    ...formFaults(field.labelKey, key, path),
    ...values.flatMap((value, i) => formFaults(field.labelValue, value, [...path, 'values', i])),
  ]);

export function requirementFaults(all: readonly PlacedRequirement[], context: CheckContext): Fault[] {
  const domains = buildDomains(context);
  const faults = [
    ...requirementFormFaults(all),
    ...[...groupBy(all, ({ key }) => key)].flatMap(([key, own]) => keyFaults(key, own, domains.get(key))),
  ].filter(({ check }) => check !== 'min-values' || context.settings.minValuesPolicy !== 'BestEffort');
  return faults.some(({ severity }) => severity === 'error')
    ? faults
    : [...faults, ...namedInstanceFaults(all, context)];
}
