import { k8s } from 'cdk8s-plus-28';
import { DRAIN_WEBHOOK, drainPolicy } from '../core/contract/drain-policy.ts';
import { GATED_KINDS } from '../core/contract/gated-kinds.ts';
import {
  accountUser,
  MACHINE_API_NAMESPACE,
  NAMES,
  WEB_IDENTITY_AUDIENCE,
  WEB_IDENTITY_DIR,
} from '../core/contract/names.ts';
import { LEADER_LEASE, NODE_POOL_LABEL } from '../core/karpenter/names.ts';
import { allow, READ, rulesOfAnyRelease, type PolicyRule } from '../core/karpenter/rbac.ts';
import type { Cluster, StandalonePlatform } from '../inventory/cluster.ts';
import { Verbatim } from './api-objects.ts';
import { addCrdGuards } from './crd-guard.ts';
import type { Conventions, Layout, PodIdentity } from './layout.ts';
import { ManifestFile } from './manifest-file.ts';
import {
  addAdmissionPolicy,
  addOwnPolicies,
  addCrds,
  addKarpenterRbac,
  listGatedKinds,
  NEVER_PRUNE,
} from './prerequisites.ts';
import { grant, type Account } from './rbac.ts';

const identity: PodIdentity = {
  inCluster: true,
  mounts: [{ name: 'web-identity', mountPath: WEB_IDENTITY_DIR, readOnly: true }],
  volumes: [
    {
      name: 'web-identity',
      projected: {
        sources: [{ serviceAccountToken: { audience: WEB_IDENTITY_AUDIENCE, path: 'token', expirationSeconds: 3600 } }],
      },
    },
  ],
};

const conventions: Conventions = {
  scheduling: {
    priorityClassName: 'system-cluster-critical',
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    tolerations: ['master', 'control-plane'].map((role) => ({
      key: `node-role.kubernetes.io/${role}`,
      operator: 'Exists',
      effect: 'NoSchedule',
    })),
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchExpressions: [{ key: NODE_POOL_LABEL, operator: 'DoesNotExist' }] }],
        },
      },
    },
  },
};

const AGENT_CLUSTER_RULES = [
  allow('karpenter.k8s.aws', ['ec2nodeclasses'], [...READ, 'create', 'patch', 'delete']),
  allow('karpenter.sh', ['nodepools'], [...READ, 'create', 'patch', 'delete']),
  // `create` is for a dry run, which proves that the drain's policy is in force.
  allow('karpenter.sh', ['nodeclaims'], [...READ, 'create', 'patch', 'delete']),
  // `patch` is to hold a node.
  allow('', ['nodes'], [...READ, 'patch']),
  // To see whether workloads run on new nodes, and what keeps a node from being emptied. `delete` is for a rollback.
  allow('', ['pods'], ['get', 'list', 'delete']),
  allow('apps', ['daemonsets'], ['list']),
  allow('', ['configmaps'], ['get', 'create', 'patch'], [NAMES.notice]),
  allow('policy', ['poddisruptionbudgets'], ['list']),
  allow('', ['events'], [...READ, 'create']),
  allow('certificates.k8s.io', ['certificatesigningrequests'], READ),
  allow('certificates.k8s.io', ['certificatesigningrequests/approval'], ['update']),
  allow(
    'certificates.k8s.io',
    ['signers'],
    ['approve'],
    ['kubernetes.io/kube-apiserver-client-kubelet', 'kubernetes.io/kubelet-serving'],
  ),
];

const MACHINE_API_RULES = [allow('machine.openshift.io', ['machinesets'], READ), allow('', ['secrets'], ['get'])];
const LEASE_RULES = [allow('coordination.k8s.io', ['leases'], ['get'], [LEADER_LEASE])];

const gatedRules = (kinds: readonly (typeof GATED_KINDS)[number][]): PolicyRule[] =>
  kinds.map(({ apiVersion, plural }) =>
    allow(apiVersion.replace(/\/.*/, ''), [plural], [...READ, 'create', 'patch', 'delete']),
  );

/** Every right that a standalone cluster's roles may hold, whatever its settings. */
export const standaloneRules = (): PolicyRule[] => [
  ...AGENT_CLUSTER_RULES,
  ...MACHINE_API_RULES,
  ...LEASE_RULES,
  ...gatedRules(GATED_KINDS),
  ...rulesOfAnyRelease(),
];

function addAdmission(file: ManifestFile, { settings, podNamespace }: Cluster, karpenter: Account): void {
  const draining = settings.state === 'draining';
  if (settings.admissionPolicies === false) {
    if (draining) new Verbatim(file, DRAIN_WEBHOOK);
    return;
  }
  addAdmissionPolicy(file, accountUser(podNamespace, NAMES.agent), karpenter, settings);
  for (const manifest of drainPolicy(draining)) new Verbatim(file, manifest);
  addCrdGuards(file);
}

/** The GitOps engine applies CRDs and RBAC here, so that the agent needs no right to grant rights. */
export function standaloneLayout(cluster: Cluster, { apiServerURL }: StandalonePlatform): Layout {
  const namespace = cluster.podNamespace;
  const { architectures, machineSet, amis } = cluster.settings.nodes;
  const agent = { namespace, name: NAMES.agent };
  const karpenter = { namespace, name: NAMES.karpenter };
  return {
    config: { type: 'standalone', architectures, machineSet, amis: amis === 'follow' ? undefined : amis },
    endpoint: apiServerURL,
    leaseNamespace: namespace,
    noProxy: ['.svc', '.cluster.local', '$(KUBERNETES_SERVICE_HOST)'],
    agent: { ...identity, env: { AWS_WEB_IDENTITY_TOKEN_FILE: `${WEB_IDENTITY_DIR}/token` } },
    karpenter: identity,
    agentRules: LEASE_RULES,
    conventions: () => conventions,
    addToGuest: () => undefined,
    addToManagement(chart) {
      const base = new ManifestFile(chart, 'namespace');
      // Never prune the namespace: OpenShift's own Karpenter operator uses it too.
      new k8s.KubeNamespace(base, 'namespace', {
        metadata: {
          name: namespace,
          annotations: { ...NEVER_PRUNE, 'argocd.argoproj.io/sync-wave': '-2' },
          labels: { 'openshift.io/cluster-monitoring': 'true' },
        },
      });
      addCrds(new ManifestFile(chart, 'crds'), cluster, NEVER_PRUNE);
      const access = new ManifestFile(chart, 'access');
      addKarpenterRbac(access, cluster, karpenter);
      const gated = gatedRules(listGatedKinds(cluster));
      grant(access, { name: NAMES.agent, to: agent, rules: [...AGENT_CLUSTER_RULES, ...gated] });
      grant(access, { name: NAMES.agent, namespace: MACHINE_API_NAMESPACE, to: agent, rules: MACHINE_API_RULES });
      if (cluster.settings.monitoring) {
        const prometheus = { namespace: 'openshift-monitoring', name: 'prometheus-k8s' };
        grant(access, { name: 'hcp-karpenter-metrics', namespace, to: prometheus, rules: [allow('', ['pods'], READ)] });
      }
      addAdmission(access, cluster, karpenter);
      addOwnPolicies(chart, cluster);
    },
  };
}
