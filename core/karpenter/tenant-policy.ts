// The setting `policy`: what a cluster's pools and classes may ask of EC2. `charts/tenant-policy.ts` says the same in CEL.
import { escapeRegExp, memoize } from 'es-toolkit';
import { valueAt, type Path } from '../base/json.ts';
import { CAPACITY_TYPE_LABEL, INSTANCE_TYPE_LABEL, poolRequirements } from './requirements.ts';

export interface TenantPolicy {
  readonly requireIMDSv2: boolean;
  readonly requireEncryption: boolean;
  readonly allowPublicIP: boolean;
  /** Patterns in which `*` stands for any text. */
  readonly instanceTypes?: string[] | undefined;
  readonly capacityTypes?: string[] | undefined;
}

export const DEFAULT_POLICY: TenantPolicy = { requireIMDSv2: true, requireEncryption: true, allowPublicIP: false };

/** A regular expression that JavaScript and CEL read alike. */
export const toExpression = (patterns: readonly string[]): string =>
  `^(${patterns.map((pattern) => pattern.split('*').map(escapeRegExp).join('.*')).join('|')})$`;

const compile = memoize((expression: string) => new RegExp(expression));

export const matchesPattern = (patterns: readonly string[], name: string): boolean =>
  compile(toExpression(patterns)).test(name);

/** By label: what stands for the rest of a type's name. Only a `*` matches it, so a value passes only if all its types do. */
export const TYPE_SUFFIXES: Readonly<Record<string, string>> = {
  [INSTANCE_TYPE_LABEL]: '',
  'karpenter.k8s.aws/instance-family': '.?',
  'karpenter.k8s.aws/instance-category': '?',
};

/** By rule: what to change in an object that breaks it. */
export const describeRules = ({
  instanceTypes = [],
  capacityTypes = [],
}: TenantPolicy): Record<keyof TenantPolicy, string> => ({
  requireIMDSv2: 'Nodes have to require IMDSv2. Set spec.metadataOptions.httpTokens to required.',
  requireEncryption:
    'Volumes have to be encrypted. List the root volume, /dev/xvda, in spec.blockDeviceMappings, and give every volume ebs.encrypted: true.',
  allowPublicIP: 'Nodes may have no public address. Set spec.associatePublicIPAddress to false.',
  instanceTypes: `Only the instance types ${instanceTypes.join(', ')} are allowed. Add a requirement with the operator In on ${Object.keys(TYPE_SUFFIXES).slice(0, 2).join(' or ')}, which lists no others.`,
  capacityTypes: `Only the capacity types ${capacityTypes.join(', ')} are allowed. Add a requirement with the operator In on ${CAPACITY_TYPE_LABEL}, which lists no others.`,
});

export interface Breach {
  readonly rule: keyof TenantPolicy;
  /** From the object's `spec`. */
  readonly path: Path;
}

/** Without a mapping, the root volume is as its AMI has it, and OpenShift's are not encrypted. */
function isEncrypted(spec: unknown): boolean {
  const devices = valueAt(spec, ['blockDeviceMappings']);
  return (
    Array.isArray(devices) &&
    devices.length > 0 &&
    devices.every((device) => valueAt(device, ['ebs', 'encrypted']) === true)
  );
}

export function findClassBreaches(policy: TenantPolicy, spec: unknown): Breach[] {
  const tokens = ['metadataOptions', 'httpTokens'];
  const address = ['associatePublicIPAddress'];
  const rules: [boolean, Breach][] = [
    [policy.requireIMDSv2 && valueAt(spec, tokens) === 'optional', { rule: 'requireIMDSv2', path: tokens }],
    [policy.requireEncryption && !isEncrypted(spec), { rule: 'requireEncryption', path: ['blockDeviceMappings'] }],
    [!policy.allowPublicIP && valueAt(spec, address) === true, { rule: 'allowPublicIP', path: address }],
  ];
  return rules.flatMap(([isBroken, breach]) => (isBroken ? breach : []));
}

/** A pool keeps a rule if one of its requirements lists nothing else. */
export function findPoolBreaches({ instanceTypes, capacityTypes }: TenantPolicy, spec: unknown): Breach[] {
  const lists = poolRequirements(spec).filter(({ operator }) => operator === 'In');
  const listsOnly = (isAllowed: (key: string, value: string) => boolean): boolean =>
    lists.some(({ key, values = [] }) => values.length > 0 && values.every((value) => isAllowed(key, value)));
  const isType = (key: string, value: string): boolean =>
    Object.hasOwn(TYPE_SUFFIXES, key) && matchesPattern(instanceTypes ?? [], value + TYPE_SUFFIXES[key]);
  const isCapacity = (key: string, value: string): boolean =>
    key === CAPACITY_TYPE_LABEL && !!capacityTypes?.some((each) => each === value);
  const path = ['template', 'spec', 'requirements'];
  return [
    ...(instanceTypes && !listsOnly(isType) ? [{ rule: 'instanceTypes', path } as const] : []),
    ...(capacityTypes && !listsOnly(isCapacity) ? [{ rule: 'capacityTypes', path } as const] : []),
  ];
}
