// On a standalone cluster the GitOps engine applies Karpenter's CRDs, so the agent cannot hold a downgrade back. These
// admission policies do: each takes every class or pool as its parameter, and refuses a CRD that lacks a field in use.
import { ADMISSION_API, admissionRule } from '../core/contract/admission.ts';
import { Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

const apiVersion = ADMISSION_API;
const NEW_FIELDS = 'object.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties';

/** A CEL list of the fields of the parameter's spec that the new CRD lacks. */
const LOST_FIELDS = `params.spec.filter(field, !(field in ${NEW_FIELDS}))`;

/** The same for a class's volumes, the one deeper place in which releases differ. */
const LOST_VOLUME_FIELDS = `!has(params.spec.blockDeviceMappings) ? [] : params.spec.blockDeviceMappings.filter(device, has(device.ebs)).map(device, device.ebs.filter(field, !(field in ${NEW_FIELDS}.blockDeviceMappings.items.properties.ebs.properties))).filter(fields, size(fields) > 0).map(fields, 'blockDeviceMappings.ebs.' + fields[0])`;

const GUARDED = [
  {
    group: 'karpenter.k8s.aws',
    kind: 'EC2NodeClass',
    plural: 'ec2nodeclasses',
    lost: `${LOST_FIELDS} + (${LOST_VOLUME_FIELDS})`,
  },
  { group: 'karpenter.sh', kind: 'NodePool', plural: 'nodepools', lost: LOST_FIELDS },
];

export function addCrdGuards(file: ManifestFile): void {
  for (const { group, kind, plural, lost } of GUARDED) {
    const metadata = { name: `hcp-karpenter-keep-fields-${plural}` };
    const rule = {
      ...admissionRule('apiextensions.k8s.io', 'customresourcedefinitions', 'UPDATE'),
      resourceNames: [`${plural}.${group}`],
    };
    new Verbatim(file, {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: {
        // While the parameter's own CRD is being installed the policy cannot be evaluated, and must not block that.
        failurePolicy: 'Ignore',
        paramKind: { apiVersion: `${group}/v1`, kind },
        matchConstraints: { resourceRules: [rule] },
        variables: [{ name: 'lost', expression: lost }],
        validations: [
          {
            expression: 'size(variables.lost) == 0',
            reason: 'Forbidden',
            messageExpression: `'This CRD would erase spec.' + string(variables.lost[0]) + ' of ${kind}/' + string(params.metadata.name) + '. Remove that field first, or keep the newer Karpenter.'`,
          },
        ],
      },
    });
    new Verbatim(file, {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: {
        policyName: metadata.name,
        validationActions: ['Deny'],
        paramRef: { selector: {}, parameterNotFoundAction: 'Allow' },
      },
    });
  }
}
