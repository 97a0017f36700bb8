// The admission policies of the settings `policy` and `limits`.
import type { Manifest } from '../core/base/manifest.ts';
import { ADMISSION_API, admissionRule, LIMIT_POLICY } from '../core/contract/admission.ts';
import { ANNOTATIONS, PRODUCT } from '../core/contract/names.ts';
import { NODE_POOL_LABEL } from '../core/karpenter/names.ts';
import { CAPACITY_TYPE_LABEL } from '../core/karpenter/requirements.ts';
import { describeRules, toExpression, TYPE_SUFFIXES, type TenantPolicy } from '../core/karpenter/tenant-policy.ts';
import type { Settings } from '../inventory/cluster.ts';
import { Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

const quote = JSON.stringify;

function withBinding(name: string, spec: object, binding: object = {}): Manifest[] {
  const common = { apiVersion: ADMISSION_API, metadata: { name } };
  return [
    { ...common, kind: 'ValidatingAdmissionPolicy', spec: { ...spec } },
    {
      ...common,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: name, validationActions: ['Deny'], ...binding },
    },
  ];
}

const listsOnly = (isAllowed: string): string =>
  `object.spec.template.spec.requirements.exists(r, r.operator == 'In' && has(r.values) && size(r.values) > 0 && r.values.all(v, ${isAllowed}))`;

type Rules = Partial<Record<keyof TenantPolicy, string | false>>;

const classRules = ({ requireIMDSv2, requireEncryption, allowPublicIP }: TenantPolicy): Rules => ({
  requireIMDSv2: requireIMDSv2 && "object.spec.?metadataOptions.?httpTokens.orValue('required') == 'required'",
  requireEncryption:
    requireEncryption &&
    'size(object.spec.?blockDeviceMappings.orValue([])) > 0 && object.spec.blockDeviceMappings.all(d, d.?ebs.?encrypted.orValue(false))',
  allowPublicIP: !allowPublicIP && '!object.spec.?associatePublicIPAddress.orValue(false)',
});

const poolRules = ({ instanceTypes, capacityTypes }: TenantPolicy): Rules => ({
  instanceTypes:
    instanceTypes &&
    listsOnly(
      `r.key in ${quote(TYPE_SUFFIXES)} && (v + ${quote(TYPE_SUFFIXES)}[r.key]).matches(${quote(toExpression(instanceTypes))})`,
    ),
  capacityTypes: capacityTypes && listsOnly(`r.key == ${quote(CAPACITY_TYPE_LABEL)} && v in ${quote(capacityTypes)}`),
});

/** `exempt` are the users of the agent and of Karpenter. In a hosted cluster the agent also writes as an admin, with its own field managers. */
function tenantPolicies(policy: TenantPolicy, exempt: readonly string[]): Manifest[] {
  const isAgentAsAdmin = `'system:masters' in request.userInfo.groups && has(request.options.fieldManager) && request.options.fieldManager.startsWith('${PRODUCT}')`;
  const matchConditions = [
    {
      name: 'spec-is-new',
      expression: 'has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)',
    },
    {
      name: 'not-the-platform',
      expression: `!(request.userInfo.username in ${quote(exempt)}) && !(${isAgentAsAdmin})`,
    },
  ];
  const kinds = [
    { group: 'karpenter.k8s.aws', plural: 'ec2nodeclasses', rules: classRules(policy) },
    { group: 'karpenter.sh', plural: 'nodepools', rules: poolRules(policy) },
  ];
  const messages = describeRules(policy);
  return kinds.flatMap(({ group, plural, rules }) => {
    const validations = Object.entries(rules).flatMap(([rule, expression]) =>
      expression
        ? {
            expression,
            reason: 'Forbidden',
            message: `By the platform's policy: ${messages[rule as keyof TenantPolicy]}`,
          }
        : [],
    );
    const matchConstraints = {
      resourceRules: (['CREATE', 'UPDATE'] as const).map((each) => admissionRule(group, plural, each)),
    };
    return validations.length
      ? withBinding(`${PRODUCT}-tenant-${plural}`, {
          failurePolicy: 'Fail',
          matchConstraints,
          matchConditions,
          validations,
        })
      : [];
  });
}

/** While the agent is down, or late, this keeps a pool from launching whose limits it has not set. It takes each pool as its parameter. */
function limitPolicy(): Manifest[] {
  const isKept =
    "e.split('=')[0] in params.spec.limits && quantity(string(params.spec.limits[e.split('=')[0]])).compareTo(quantity(e.split('=')[1])) <= 0";
  const spec = {
    // While the pools' own CRD is being installed, the policy cannot be evaluated.
    failurePolicy: 'Ignore',
    paramKind: { apiVersion: 'karpenter.sh/v1', kind: 'NodePool' },
    matchConstraints: { resourceRules: [admissionRule('karpenter.sh', 'nodeclaims', 'CREATE')] },
    matchConditions: [
      {
        name: 'of-this-pool',
        expression: `object.metadata.?labels[?${quote(NODE_POOL_LABEL)}].orValue('') == params.metadata.name`,
      },
    ],
    variables: [
      { name: 'share', expression: `params.metadata.?annotations[?${quote(ANNOTATIONS.limit)}].orValue('')` },
    ],
    validations: [
      {
        expression: `variables.share != '' && has(params.spec.limits) && variables.share.split(',').all(e, ${isKept})`,
        reason: 'Forbidden',
        message:
          "This cluster has a limit, and the pool's limits are not within its share of that. The platform's agent sets them.",
      },
    ],
  };
  return withBinding(LIMIT_POLICY, spec, { paramRef: { selector: {}, parameterNotFoundAction: 'Allow' } });
}

export function addTenantPolicies(
  file: ManifestFile,
  { policy, limits, state }: Settings,
  exempt: readonly string[],
): void {
  const isLimited = !!limits && state === 'active';
  for (const manifest of [...tenantPolicies(policy, exempt), ...(isLimited ? limitPolicy() : [])])
    new Verbatim(file, manifest);
}
