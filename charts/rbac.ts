import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../contract/json.ts';
import type { PolicyRule } from '../karpenter/rbac.ts';
import { asGiven } from './part.ts';

const NAMESPACED = [asGiven(k8s.KubeRole), asGiven(k8s.KubeRoleBinding)] as const;
const CLUSTER_WIDE = [asGiven(k8s.KubeClusterRole), asGiven(k8s.KubeClusterRoleBinding)] as const;

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

export interface Grant {
  readonly name: string;
  /** Without one, the rules hold across the cluster. */
  readonly namespace?: string;
  readonly to: Account;
  readonly rules: PolicyRule[];
  readonly annotations?: StringMap;
}

/** A role and its binding. */
export function grant(scope: Construct, { name, namespace, to, rules, annotations }: Grant): void {
  const [Role, Binding] = namespace ? NAMESPACED : CLUSTER_WIDE;
  const metadata = { name, namespace, annotations };
  const role = new Role(scope, `role-${name}-${namespace ?? ''}`, { metadata, rules });
  new Binding(scope, `binding-${name}-${namespace ?? ''}`, {
    metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name },
    subjects: [{ kind: 'ServiceAccount', ...to }],
  });
}
