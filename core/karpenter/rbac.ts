import { LEADER_LEASE } from './names.ts';
import { getCapabilities, KNOWN_GATES, KNOWN_RELEASES } from './releases.ts';

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export const READ = ['get', 'list', 'watch'];
const EDIT = ['update', 'patch'];

export function allow(group: string, resources: string[], verbs: string[], resourceNames?: string[]): PolicyRule {
  return { apiGroups: [group], resources, verbs, resourceNames };
}

interface Controller {
  readonly version: string;
  readonly featureGates: Readonly<Record<string, boolean>>;
  readonly settings?: Readonly<Record<string, unknown>>;
}

/** Whether it schedules pods by their dynamic resource claims. */
export const usesResourceClaims = ({ version, settings }: Controller): boolean =>
  getCapabilities(version).readsResourceClaims && settings?.ignoreDRARequests === false;

/** What the controller needs across the cluster. */
export function clusterRules(controller: Controller): PolicyRule[] {
  const { version, featureGates: gates } = controller;
  const release = getCapabilities(version);
  const rules = [
    allow('karpenter.sh', ['nodepools', 'nodepools/status', 'nodeclaims', 'nodeclaims/status'], [...READ, ...EDIT]),
    allow('karpenter.sh', ['nodeclaims'], ['create', 'delete']),
    // OpenShift enforces OwnerReferencesPermissionEnforcement, which upstream's chart does not allow for.
    allow('karpenter.sh', ['nodepools/finalizers', 'nodeclaims/finalizers'], ['update']),
    allow('karpenter.k8s.aws', ['ec2nodeclasses', 'ec2nodeclasses/status'], [...READ, ...EDIT]),
    allow(
      '',
      ['pods', 'nodes', 'namespaces', 'persistentvolumes', 'persistentvolumeclaims', 'replicationcontrollers'],
      READ,
    ),
    allow('', ['nodes'], [...EDIT, 'delete']),
    allow('', ['pods'], ['delete']),
    allow('', ['pods/eviction'], ['create']),
    allow('', ['events'], ['create', 'patch', ...(release.readsEvents ? READ : [])]),
    allow('storage.k8s.io', ['storageclasses', 'csinodes', 'volumeattachments'], READ),
    allow('policy', ['poddisruptionbudgets'], READ),
    allow('apps', ['daemonsets', 'deployments', 'replicasets', 'statefulsets'], READ),
  ];
  if (release.collectsNodeLeases) rules.push(allow('coordination.k8s.io', ['leases'], READ));
  if (release.readsNodeOverlays) {
    rules.push(allow('karpenter.sh', ['nodeoverlays'], READ), allow('karpenter.sh', ['nodeoverlays/status'], EDIT));
  }
  if (gates.CapacityBuffer) {
    rules.push(
      allow('', ['podtemplates'], READ),
      allow('autoscaling.x-k8s.io', ['capacitybuffers'], READ),
      allow('autoscaling.x-k8s.io', ['capacitybuffers/status'], EDIT),
    );
  }
  if (usesResourceClaims(controller))
    rules.push(allow('resource.k8s.io', ['resourceclaims', 'resourceslices', 'deviceclasses'], READ));
  if (gates.PodDeletionCostManagement && release.gates.includes('PodDeletionCostManagement'))
    rules.push(allow('', ['pods'], ['patch']));
  return rules;
}

/** What the controller needs in single namespaces, by namespace. */
export function namespaceRules(version: string, leaseNamespace: string): Record<string, PolicyRule[]> {
  const leases = (verbs: string[], names?: string[]): PolicyRule =>
    allow('coordination.k8s.io', ['leases'], verbs, names);
  return {
    [leaseNamespace]: [leases(['get', 'watch', 'create']), leases(EDIT, [LEADER_LEASE])],
    ...(getCapabilities(version).collectsNodeLeases && { 'kube-node-lease': [leases([...READ, 'delete'])] }),
  };
}

/** Every right that some release needs with some settings. */
export function rulesOfAnyRelease(): PolicyRule[] {
  const featureGates = Object.fromEntries(KNOWN_GATES.map((gate) => [gate, true]));
  return KNOWN_RELEASES.flatMap((version) => [
    ...clusterRules({ version, featureGates, settings: { ignoreDRARequests: false } }),
    ...Object.values(namespaceRules(version, '')).flat(),
  ]);
}
