import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../core/base/json.ts';
import type { PolicyRule } from '../core/karpenter/rbac.ts';
import { withoutSerializer } from './api-objects.ts';

const Role = withoutSerializer(k8s.KubeRole);
const RoleBinding = withoutSerializer(k8s.KubeRoleBinding);
const ClusterRole = withoutSerializer(k8s.KubeClusterRole);
const ClusterRoleBinding = withoutSerializer(k8s.KubeClusterRoleBinding);

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

export interface Grant {
  readonly name: string;
  /** Without one, the rules hold across the cluster. */
  readonly namespace?: string;
  readonly to: Account;
  readonly rules?: PolicyRule[];
  readonly annotations?: StringMap;
}

/** Adds a role and its binding, and returns the role. */
export function grant(
  scope: Construct,
  { name, namespace, to, rules, annotations }: Grant,
): k8s.KubeRole | k8s.KubeClusterRole {
  const RoleKind = namespace ? Role : ClusterRole;
  const BindingKind = namespace ? RoleBinding : ClusterRoleBinding;
  const metadata = { name, namespace, annotations };
  const role = new RoleKind(scope, `role-${name}-${namespace ?? ''}`, { metadata, rules });
  new BindingKind(scope, `binding-${name}-${namespace ?? ''}`, {
    metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name },
    subjects: [{ kind: 'ServiceAccount', ...to }],
  });
  return role;
}
