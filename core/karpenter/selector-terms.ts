import type { Capabilities } from './releases.ts';
import { celList, checked, list, map, matching, object, oneOf, rule, text, type Rule, type Schema } from './schema.ts';

const tags = checked(
  map(text(), { maxProperties: 20 }),
  rule("!self.exists(k, k == '' || self[k] == '')", 'a tag needs both a key and a value'),
);

const hasAny = (fields: string[]): string => fields.map((field) => `has(t.${field})`).join(' || ');
const needsOneOf = (...fields: string[]): Rule =>
  rule(`self.all(t, ${hasAny(fields)})`, `each term needs one of ${fields.join(', ')}`);

/** Karpenter applies most of these to `exists`: it refuses a list only when every term mixes the fields. */
const standsAlone = (macro: 'all' | 'exists', field: string, ...others: string[]): Rule =>
  rule(
    `self.${macro}(t, !has(t.${field}) || !(${hasAny(others)}))`,
    `a term with ${field} cannot also have ${others.join(', ')}`,
  );

const notEmpty = rule('size(self) > 0', 'needs at least one term');
const terms = (item: Schema, ...rules: Rule[]): Schema => checked(list(item, { maxItems: 30 }), ...rules);

export const subnetTerms = terms(
  object({ id: matching('subnet-[0-9a-z]+'), tags }),
  notEmpty,
  needsOneOf('tags', 'id'),
  standsAlone('exists', 'id', 'tags'),
);

export const securityGroupTerms = terms(
  object({ id: matching('sg-[0-9a-z]+'), name: text(), tags }),
  notEmpty,
  needsOneOf('tags', 'id', 'name'),
  standsAlone('exists', 'id', 'tags', 'name'),
  standsAlone('exists', 'name', 'tags', 'id'),
);

export const reservationFields = {
  id: matching('^cr-[0-9a-z]+$'),
  criteria: oneOf(['open', 'targeted']),
  owner: matching('^[0-9]{12}$'),
};

export const reservationTerms = terms(
  object({
    id: reservationFields.id,
    instanceMatchCriteria: reservationFields.criteria,
    ownerID: reservationFields.owner,
    tags,
  }),
  needsOneOf('tags', 'id', 'instanceMatchCriteria'),
  standsAlone('exists', 'id', 'tags', 'ownerID', 'instanceMatchCriteria'),
);

/** The families that an alias can name, in lower case. */
export const aliasFamilies = (release: Capabilities): string[] => [
  'AL2',
  'AL2023',
  'Bottlerocket',
  'Windows2019',
  'Windows2022',
  ...(release.schema.windows2025 ? ['Windows2025'] : []),
];

export function amiTerms(release: Capabilities): Schema {
  const families = aliasFamilies(release).map((family) => family.toLowerCase());
  const alias = checked(
    text({ maxLength: 30 }),
    rule(
      `self.matches('^(${families.join('|')})@.+$')`,
      `an alias is FAMILY@VERSION, with a family from ${celList(families)}`,
    ),
    rule(
      "!self.startsWith('windows') || self.matches('^[^@]*@latest(@|$)')",
      'a Windows alias takes only the version latest',
    ),
  );
  const item = object({
    alias,
    id: matching('ami-[0-9a-z]+'),
    name: text(),
    owner: text(),
    ssmParameter: release.schema.ssmParameter && text(),
    tags,
  });
  return {
    ...terms(
      item,
      needsOneOf('tags', 'id', 'name', 'alias', ...(release.schema.ssmParameter ? ['ssmParameter'] : [])),
      standsAlone('all', 'id', 'alias', 'tags', 'name', 'owner'),
      standsAlone('all', 'alias', 'id', 'tags', 'name', 'owner'),
      rule('size(self) == 1 || self.all(t, !has(t.alias))', 'an alias must be the only term'),
    ),
    minItems: 1,
  };
}
