// The admission policy that keeps a drained cluster empty without deleting a tenant's pools. The agent applies it to a
// hosted cluster's guest. On a standalone cluster the agent may not write policies, so there it is rendered into Git.
import type { Manifest } from '../base/manifest.ts';
import { ADMISSION_API, admissionRule } from './admission.ts';
import { GUEST_ACCOUNT, LABELS, PRODUCT } from './names.ts';

export const DRAIN_POLICY = 'hcp-karpenter-drain';

/** Karpenter's finalizer on a class. Nothing removes it once Karpenter has gone. */
export const CLASS_FINALIZER = 'karpenter.k8s.aws/termination';

const hasFinalizer = (object: string): string =>
  `has(${object}.metadata.finalizers) && '${CLASS_FINALIZER}' in ${object}.metadata.finalizers`;

/** The policy and its binding. Unless `draining`, the policy matches no request. */
export function drainPolicy(draining: boolean, name = DRAIN_POLICY): Manifest[] {
  const apiVersion = ADMISSION_API;
  const metadata = { name, labels: { [LABELS.managedBy]: PRODUCT } };
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: {
      resourceRules: [
        admissionRule('karpenter.sh', 'nodeclaims', 'CREATE'),
        admissionRule('karpenter.k8s.aws', 'ec2nodeclasses', 'UPDATE'),
      ],
    },
    matchConditions: [{ name: 'draining', expression: String(draining) }],
    validations: [
      {
        expression: "request.operation != 'CREATE'",
        reason: 'Forbidden',
        message: 'The fleet has this cluster as state: draining, so Karpenter may launch no node.',
      },
      {
        expression: `request.operation != 'UPDATE' || !(${hasFinalizer('object')}) || (${hasFinalizer('oldObject')})`,
        reason: 'Forbidden',
        message: 'Karpenter is being removed from this cluster, and its finalizer would leave this class undeletable.',
      },
    ],
  };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

export const DRAIN_WEBHOOK_NAME = `${DRAIN_POLICY}.hcp-karpenter.dev`;

/** For a guest before OpenShift 4.17, which has no admission policies. Nothing serves this webhook, so it refuses all. */
export const DRAIN_WEBHOOK: Manifest = {
  apiVersion: ADMISSION_API,
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: DRAIN_POLICY, labels: { [LABELS.managedBy]: PRODUCT } },
  webhooks: [
    {
      name: DRAIN_WEBHOOK_NAME,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      failurePolicy: 'Fail',
      timeoutSeconds: 1,
      clientConfig: { service: { namespace: GUEST_ACCOUNT.namespace, name: DRAIN_POLICY } },
      rules: [{ apiGroups: ['karpenter.sh'], apiVersions: ['*'], operations: ['CREATE'], resources: ['nodeclaims'] }],
    },
  ],
};
