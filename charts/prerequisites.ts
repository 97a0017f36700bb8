// What Karpenter needs in the cluster whose nodes it manages.
import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../core/base/json.ts';
import { ADMISSION_API, admissionRule } from '../core/contract/admission.ts';
import { AUTO_NODE_USER } from '../core/contract/auto-node.ts';
import { GATED_KINDS } from '../core/contract/gated-kinds.ts';
import { accountUser, NAMES } from '../core/contract/names.ts';
import { OWNED_FIELDS } from '../core/contract/node-class.ts';
import { findSchema } from '../core/karpenter/crds.ts';
import { clusterRules, namespaceRules } from '../core/karpenter/rbac.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { Verbatim, withoutSerializer } from './api-objects.ts';
import { ManifestFile } from './manifest-file.ts';
import { grant, type Account } from './rbac.ts';
import { addTenantPolicies } from './tenant-policy.ts';

const CustomResourceDefinition = withoutSerializer(k8s.KubeCustomResourceDefinition);

/** Removing a CRD removes every object of its kind, and with those the only record of running instances. */
export const NEVER_PRUNE: StringMap = {
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

export function addCrds(file: ManifestFile, { crds }: Cluster, annotations?: StringMap): void {
  for (const crd of crds) {
    const props = {
      metadata: { ...crd.metadata, annotations },
      spec: crd.spec as unknown as k8s.CustomResourceDefinitionSpec,
    };
    new CustomResourceDefinition(file, `${crd.kind}-${crd.metadata.name}`, props);
  }
}

export function addKarpenterRbac(file: ManifestFile, { settings }: Cluster, to: Account): void {
  const { version } = settings.karpenter;
  grant(file, { name: NAMES.karpenter, to, rules: clusterRules(settings.karpenter) });
  for (const [namespace, rules] of Object.entries(namespaceRules(version, to.namespace))) {
    grant(file, { name: NAMES.karpenter, namespace, to, rules });
  }
}

export const addAccount = (scope: Construct, metadata: Account & { annotations?: StringMap }): k8s.KubeServiceAccount =>
  new k8s.KubeServiceAccount(scope, 'account', { metadata });

/** The team's own admission policies. */
export function addOwnPolicies(chart: Construct, { ownPolicies = [] }: Cluster): void {
  if (!ownPolicies.length) return;
  const file = new ManifestFile(chart, 'policies');
  for (const manifest of ownPolicies) new Verbatim(file, manifest);
}

/** Refuses anyone else's change to the fields that the agent owns, and what the settings `policy` and `limits` forbid. */
export function addAdmissionPolicy(
  file: ManifestFile,
  agentUser: string,
  karpenter: Account,
  settings: Cluster['settings'],
): void {
  // cdk8s-plus-28 has constructs for these kinds only in v1beta1, whose spec has the same fields as v1's.
  const apiVersion = ADMISSION_API;
  const metadata = { name: 'hcp-karpenter-boot-data' };
  // AutoNode is exempt so that a cluster can go back to it.
  const users = [agentUser, accountUser(karpenter.namespace, karpenter.name), AUTO_NODE_USER];
  const exempt = JSON.stringify(users);
  addTenantPolicies(file, settings, users);
  const unchanged = (field: string): string =>
    `has(oldObject.spec.${field}) ? has(object.spec) && has(object.spec.${field}) && object.spec.${field} == oldObject.spec.${field} : !has(object.spec) || !has(object.spec.${field})`;
  const rule = admissionRule('karpenter.k8s.aws', 'ec2nodeclasses', 'UPDATE');
  new Verbatim(file, {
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
    } satisfies k8s.ValidatingAdmissionPolicySpecV1Beta1,
  });
  new Verbatim(file, {
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: {
      policyName: metadata.name,
      validationActions: ['Deny'],
    } satisfies k8s.ValidatingAdmissionPolicyBindingSpecV1Beta1,
  });
}

/** The kinds besides pools and classes that the cluster has CRDs and gates for. */
export const listGatedKinds = ({ crds, settings }: Cluster): (typeof GATED_KINDS)[number][] =>
  GATED_KINDS.filter(({ kind }) => settings.karpenter.featureGates[kind] && findSchema(crds, kind));
