// The fleet's own pools and classes, against the settings `policy` and `limits`.
import { isObject, valueAt, type JsonObject } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { findLaunchable } from '../../core/ec2/launchable.ts';
import { Allowed, CAPACITY_TYPE_LABEL, CAPACITY_TYPES, poolRequirements } from '../../core/karpenter/requirements.ts';
import {
  describeRules,
  findClassBreaches,
  matchesPattern,
  type TenantPolicy,
} from '../../core/karpenter/tenant-policy.ts';
import type { Settings } from '../cluster.ts';
import { errorAt, itemsAt, warningAt, type Fault } from './fault.ts';

const REQUIREMENTS = ['template', 'spec', 'requirements'];

/** Before edition 3 a volume is plain unless it says otherwise. Such a class stays valid, and `aws iam` asks for the setting. */
const asksForPlainVolume = (spec: JsonObject): boolean =>
  itemsAt(spec, ['blockDeviceMappings']).some(({ item }) => valueAt(item, ['ebs', 'encrypted']) === false);

export const classPolicyFaults = (policy: TenantPolicy, spec: JsonObject): Fault[] =>
  findClassBreaches(policy, spec)
    .filter(({ rule }) => rule !== 'requireEncryption' || asksForPlainVolume(spec))
    .map(({ rule, path }) =>
      errorAt(
        'against-policy',
        path,
        `${describeRules(policy)[rule]} Or set policy.${rule}: ${!policy[rule]}, which migrate does for a fleet that runs so.`,
      ),
    );

/** The catalogue shows what any requirements allow, so the fleet's pools need not spell that out as a tenant's must. */
function policyFaults(spec: JsonObject, { policy: { instanceTypes, capacityTypes }, nodes }: Settings): Fault[] {
  const { types = [], newer = [] } = instanceTypes ? findLaunchable(spec, nodes) : {};
  const names = [...types.map(({ name }) => name), ...newer.map((name) => (name.includes('.') ? name : `${name}.*`))];
  const allowed = new Allowed(poolRequirements(spec), CAPACITY_TYPE_LABEL);
  const forbidden = {
    instanceTypes: names.filter((name) => !matchesPattern(instanceTypes ?? [], name)),
    capacityTypes: CAPACITY_TYPES.filter((each) => capacityTypes && allowed.has(each) && !capacityTypes.includes(each)),
  };
  return Object.entries(forbidden).flatMap(([rule, values]) =>
    values.length
      ? errorAt(
          'against-policy',
          REQUIREMENTS,
          `This allows ${listSome(values, 3)}, which policy.${rule} does not. Narrow the requirements.`,
        )
      : [],
  );
}

export function poolBoundFaults(spec: JsonObject, settings: Settings): Fault[] {
  const isBounded =
    !!settings.limits || spec.replicas !== undefined || (isObject(spec.limits) && Object.keys(spec.limits).length > 0);
  const unbounded = warningAt(
    'no-limit',
    ['limits'],
    'Neither this pool nor its cluster has a limit. Give the pool limits.cpu, or set limits for the cluster.',
  );
  return [...policyFaults(spec, settings), ...(isBounded ? [] : [unbounded])];
}
