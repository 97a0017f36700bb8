import type { Capabilities } from './releases.ts';
import {
  about,
  celList,
  checked,
  DNS_NAME,
  LABEL_TEXT,
  list,
  listType,
  matching,
  object,
  oneOf,
  rule,
  text,
  time,
  type Maybe,
  type Rule,
  type Schema,
} from './schema.ts';

export type Holder = 'pool' | 'claim' | 'overlay';

const QUALIFIED_NAME = String.raw`^(${DNS_NAME}(\/))?${LABEL_TEXT}$`;
export const LABEL_VALUE = { maxLength: 63, pattern: `^(${LABEL_TEXT})?$` };

/** The labels under karpenter.k8s.aws that a user may name. */
function awsLabels(release: Capabilities, holder: Holder): string[] {
  const instance = [
    'category',
    'hypervisor',
    'family',
    'generation',
    'local-nvme',
    'size',
    'cpu',
    'cpu-manufacturer',
    'memory',
  ];
  instance.push('encryption-in-transit-supported', 'ebs-bandwidth', 'network-bandwidth', 'gpu-memory');
  for (const device of ['gpu', 'accelerator'])
    instance.push(`${device}-name`, `${device}-manufacturer`, `${device}-count`);
  const names = instance.map((name) => `instance-${name}`);
  names.push(...release.instanceLabels);
  if (holder !== 'overlay') names.push(...release.placementLabels);
  return names.map((name) => `karpenter.k8s.aws/${name}`);
}

const KUBERNETES_LABELS = [
  ...['instance-type', 'os', 'arch'].map((name) => `beta.kubernetes.io/${name}`),
  ...['region', 'zone'].flatMap((name) => [
    `failure-domain.beta.kubernetes.io/${name}`,
    `topology.kubernetes.io/${name}`,
  ]),
  'kubernetes.io/arch',
  'kubernetes.io/os',
];

/** Rules that keep users out of reserved label domains. `key` is the CEL name of the label key under test. */
export function labelRules(release: Capabilities, holder: Holder, key: string): Rule[] {
  const within = (domain: string): string => `${key}.matches('^/*[^/]*${domain.replaceAll('.', '[.]')}(/|$)')`;
  const reserved = (domain: string, open: string[], openDomains: string[] = []): Rule =>
    rule(
      [`!${within(domain)}`, ...openDomains.map(within), ...(open.length ? [`${key} in ${celList(open)}`] : [])].join(
        ' || ',
      ),
      `only well-known labels may be used under ${domain}`,
    );
  const own = holder === 'pool' ? [] : ['karpenter.sh/nodepool'];
  const rules = [
    reserved('karpenter.sh', ['karpenter.sh/capacity-type', ...own]),
    reserved('karpenter.k8s.aws', awsLabels(release, holder)),
  ];
  if (release.schema.openKubernetesLabels)
    return [...rules, rule(`${key} != 'kubernetes.io/hostname'`, 'kubernetes.io/hostname is set by the kubelet')];
  return [
    ...rules,
    reserved('kubernetes.io', KUBERNETES_LABELS, ['node.kubernetes.io', 'node-restriction.kubernetes.io']),
    reserved('k8s.io', [], ['kops.k8s.io']),
  ];
}

export function requirements(release: Capabilities, holder: Holder): Schema {
  const inclusive = release.schema.inclusiveOperators ? ['Gte', 'Lte'] : [];
  const item = object({
    'key!': checked(matching(QUALIFIED_NAME, { maxLength: 316 }), ...labelRules(release, holder, 'self')),
    minValues: holder !== 'overlay' && { type: 'integer', minimum: 1, maximum: 50 },
    'operator!': oneOf([...inclusive, 'In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
    values: list(text(), { 'x-kubernetes-list-type': 'atomic', ...LABEL_VALUE }),
  });
  const needsValues = (operator: string): Rule =>
    rule(
      `self.all(r, r.operator != '${operator}' || has(r.values) && size(r.values) > 0)`,
      `operator ${operator} needs at least one value`,
    );
  const comparisons = ['Gt', 'Lt', ...inclusive];
  return checked(
    about('Constraints on the labels of a node.', list(item, { maxItems: 100, ...listType(release) })),
    needsValues('In'),
    holder === 'overlay' && needsValues('NotIn'),
    rule(
      `self.all(r, !(r.operator in ${celList(comparisons)}) || has(r.values) && size(r.values) == 1 && int(r.values[0]) > -1)`,
      `operators ${comparisons.join(', ')} take one whole number that is not negative`,
    ),
    holder !== 'overlay' &&
      rule(
        "self.all(r, r.operator != 'In' || !has(r.minValues) || r.minValues <= size(r.values))",
        'minValues cannot exceed the number of values',
      ),
  );
}

const DURATION = '([0-9]+(s|m|h))+';
export const durationOrNever = (release: Capabilities): string =>
  release.schema.anchoredDurations ? `^(${DURATION}|Never)$` : `^(${DURATION})|(Never)$`;

/** What a NodePool's template and a NodeClaim's spec share. */
export function nodeFields(release: Capabilities, holder: Holder): Record<string, Schema> {
  const filled = (schema: Schema): Schema =>
    checked(schema, release.schema.checkedClassReference && rule('size(self) > 0', 'must not be empty'));
  const reference = object({ 'group!': filled(matching('^[^/]*$')), 'kind!': filled(text()), 'name!': filled(text()) });
  const fixed = (field: string): Maybe<Rule> =>
    release.schema.checkedClassReference &&
    holder === 'pool' &&
    rule(`oldSelf.${field} == self.${field}`, `${field} cannot change`);
  const taint = object({
    'effect!': oneOf(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
    'key!': matching(QUALIFIED_NAME, { minLength: 1 }),
    timeAdded: time,
    value: matching(QUALIFIED_NAME),
  });
  return {
    expireAfter: about('The age at which a node is replaced.', matching(durationOrNever(release), { default: '720h' })),
    'nodeClassRef!': about('The EC2NodeClass to launch from.', checked(reference, fixed('group'), fixed('kind'))),
    'requirements!': requirements(release, holder),
    startupTaints: about(
      'Taints that something on the node removes once it is set up.',
      list(taint, listType(release)),
    ),
    taints: about('Taints that stay on the node.', list(taint, listType(release))),
    terminationGracePeriod: about('How long a drain may take before pods are forced off.', matching(`^${DURATION}$`)),
  };
}
