import { k8s } from 'cdk8s-plus-28';
import { NAMES, PRODUCT } from '../core/contract/names.ts';
import { allow, READ } from '../core/karpenter/rbac.ts';
import { MANAGED } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

/** All that `rollout`, `status` and `import` need of a management cluster. Users bind it to the identity of their CI. */
export function addReaderRole(file: ManifestFile): void {
  new k8s.KubeClusterRole(file, 'role', {
    metadata: { name: `${PRODUCT}-reader`, labels: MANAGED },
    rules: [
      allow('', ['configmaps'], READ, [NAMES.agent, NAMES.status, NAMES.leaks]),
      allow('apps', ['deployments'], READ, [NAMES.agent]),
      allow('rbac.authorization.k8s.io', ['rolebindings'], READ, [NAMES.agent]),
      allow('hypershift.openshift.io', ['hostedclusters', 'nodepools'], ['list']),
    ],
  });
  // For `doctor`. It reads each guest's kubeconfig, and RBAC cannot pick those Secrets by name. See docs/security.md.
  new k8s.KubeClusterRole(file, 'doctor', {
    metadata: { name: `${PRODUCT}-doctor`, labels: MANAGED },
    rules: [
      allow('', ['configmaps'], READ, [NAMES.agent, NAMES.status, NAMES.leaks]),
      allow('', ['configmaps', 'secrets', 'serviceaccounts'], ['get']),
      allow('apps', ['deployments'], ['get']),
      allow('apps', ['deployments'], READ, [NAMES.agent]),
      allow('rbac.authorization.k8s.io', ['roles', 'rolebindings'], ['get']),
      allow('monitoring.coreos.com', ['podmonitors', 'prometheusrules'], ['get']),
      allow('hypershift.openshift.io', ['hostedcontrolplanes', 'nodepools'], ['get', 'list']),
    ],
  });
  // For `hold` and `resume`. A hold can only stop things.
  new k8s.KubeClusterRole(file, 'holder', {
    metadata: { name: `${PRODUCT}-holder`, labels: MANAGED },
    rules: [
      allow('', ['configmaps'], READ, [NAMES.agent, NAMES.status]),
      allow('apps', ['deployments'], READ, [NAMES.agent]),
      allow('', ['configmaps'], ['get', 'create', 'update', 'patch', 'delete'], [NAMES.hold]),
    ],
  });
}
