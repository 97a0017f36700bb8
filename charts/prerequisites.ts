// What Karpenter needs in the cluster whose nodes it manages.
import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../contract/json.ts';
import { accountUser, NAMES } from '../contract/names.ts';
import { OWNED_FIELDS } from '../contract/node-class.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { clusterRules, namespaceRules } from '../karpenter/rbac.ts';
import { Part, Verbatim } from './part.ts';
import { grant, type Account } from './rbac.ts';

/** Removing a CRD removes every object of its kind, and with those the only record of running instances. */
export const KEEP: StringMap = {
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

export function addCrds(part: Part, { crds }: Cluster, annotations?: StringMap): void {
  for (const crd of crds) new Verbatim(part, { ...crd, metadata: { ...crd.metadata, annotations } });
}

export function addKarpenterRbac(part: Part, { settings }: Cluster, to: Account): void {
  const { version, featureGates } = settings.karpenter;
  grant(part, { name: NAMES.karpenter, to, rules: clusterRules(version, featureGates) });
  for (const [namespace, rules] of Object.entries(namespaceRules(version, to.namespace))) {
    grant(part, { name: NAMES.karpenter, namespace, to, rules });
  }
}

export function addAccount(
  scope: Construct,
  metadata: Account & { annotations?: StringMap },
  pullSecret?: string,
): void {
  new k8s.KubeServiceAccount(scope, 'account', {
    metadata,
    imagePullSecrets: pullSecret ? [{ name: pullSecret }] : undefined,
  });
}

/** Refuses anyone else's change to the fields that the agent owns. */
export function addAdmissionPolicy(part: Part, agentUser: string, karpenter: Account): void {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: 'hcp-karpenter-boot-data' };
  const exempt = JSON.stringify([agentUser, accountUser(karpenter.namespace, karpenter.name)]);
  const unchanged = (field: string): string =>
    `has(oldObject.spec.${field}) ? has(object.spec) && has(object.spec.${field}) && object.spec.${field} == oldObject.spec.${field} : !has(object.spec) || !has(object.spec.${field})`;
  const rule = {
    apiGroups: ['karpenter.k8s.aws'],
    apiVersions: ['*'],
    operations: ['UPDATE'],
    resources: ['ec2nodeclasses'],
    scope: '*',
  };
  new Verbatim(part, {
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: {
      failurePolicy: 'Fail',
      matchConstraints: { resourceRules: [rule] },
      matchConditions: [
        { name: 'someone-else', expression: `!(request.userInfo.username in ${exempt})` },
        { name: 'not-being-deleted', expression: '!has(oldObject.metadata.deletionTimestamp)' },
        { name: 'has-a-spec', expression: 'has(oldObject.spec)' },
      ],
      validations: OWNED_FIELDS.map((field) => ({
        expression: unchanged(field),
        reason: 'Forbidden',
        message: `hcp-karpenter keeps spec.${field} current. Leave ${OWNED_FIELDS.join(', ')} out of your manifest, and apply it rather than replace it.`,
      })),
    },
  });
  new Verbatim(part, {
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: { policyName: metadata.name, validationActions: ['Deny'] },
  });
}
