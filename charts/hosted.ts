import { constant } from '../core/base/json.ts';
import {
  ACCESS_KEYS,
  BOOT_USER,
  GUEST_ACCOUNT,
  kubeconfigSecret,
  NAMES,
  WEB_IDENTITY_AUDIENCE,
  WEB_IDENTITY_DIR,
} from '../core/contract/names.ts';
import { allow, READ, type PolicyRule } from '../core/karpenter/rbac.ts';
import type { Cluster, HostedPlatform } from '../inventory/cluster.ts';
import { addBootPools, buildBootConfig } from './boot-pools.ts';
import { resources } from './component.ts';
import { hostedConventions } from './hosted-conventions.ts';
import type { Layout, PodIdentity } from './layout.ts';
import { addSharedFile, ManifestFile } from './manifest-file.ts';
import { addAccount, addAdmissionPolicy, addOwnPolicies, addCrds, addKarpenterRbac } from './prerequisites.ts';

const ENDPOINT = 'https://kube-apiserver:6443';
const KUBECONFIG_DIR = '/etc/karpenter/guest';
const KUBECONFIG = `${KUBECONFIG_DIR}/kubeconfig`;
const TOKEN_FILE = `${WEB_IDENTITY_DIR}/token`;
const guestMount = { name: 'guest', mountPath: KUBECONFIG_DIR, readOnly: true };
const tokenMount = { name: 'web-identity', mountPath: WEB_IDENTITY_DIR, readOnly: true };
const common = { inCluster: false, env: { KUBECONFIG }, mounts: [guestMount, tokenMount] };

function fromAgent(): PodIdentity {
  const volume = (name: string, keys: string[]): NonNullable<PodIdentity['volumes']>[number] => ({
    name,
    secret: { secretName: NAMES.access, items: keys.map((key) => ({ key, path: key })) },
  });
  return {
    ...common,
    needsAccessSecret: true,
    volumes: [
      volume('guest', [ACCESS_KEYS.kubeconfig, ACCESS_KEYS.guestToken]),
      volume('web-identity', [ACCESS_KEYS.webIdentity]),
    ],
  };
}

function fromTokenMinter({ infraID, settings }: Cluster): PodIdentity {
  const tool = (name: string): { name: string; image?: string; command: string[]; resources: object } => ({
    name,
    image: settings.images.controlPlaneOperator,
    command: ['/usr/bin/control-plane-operator', name],
    resources: resources({ cpu: '10m', memory: '30Mi' }),
  });
  const minter = {
    ...tool('token-minter'),
    restartPolicy: 'Always',
    args: [
      `--service-account-namespace=${GUEST_ACCOUNT.namespace}`,
      `--service-account-name=${GUEST_ACCOUNT.name}`,
      `--token-audience=${WEB_IDENTITY_AUDIENCE}`,
      `--token-file=${TOKEN_FILE}`,
      `--kubeconfig=${KUBECONFIG}`,
    ],
    volumeMounts: [guestMount, { ...tokenMount, readOnly: undefined }],
    startupProbe: { exec: { command: ['test', '-s', TOKEN_FILE] }, periodSeconds: 2, failureThreshold: 60 },
  };
  const prober = tool('availability-prober');
  return {
    ...common,
    initContainers: [{ ...prober, command: [...prober.command, '--target', `${ENDPOINT}/readyz`] }, minter],
    volumes: [
      {
        name: 'guest',
        secret: { secretName: kubeconfigSecret(infraID), items: [{ key: 'value', path: 'kubeconfig' }] },
      },
      { name: 'web-identity', emptyDir: { medium: 'Memory' } },
    ],
  };
}

const COMMON_AGENT_RULES = [
  // The userData Secret's name changes with every release, and RBAC cannot match a prefix. So the agent may get any
  // Secret whose name it knows, but may list and watch only two.
  allow('', ['secrets'], ['get']),
  allow('', ['secrets'], ['create', 'patch', 'delete'], [NAMES.access]),
  allow('', ['configmaps'], [...READ, 'create', 'patch', 'delete'], [NAMES.subnets]),
  allow('cluster.x-k8s.io', ['machinedeployments', 'clusters'], READ),
  allow('infrastructure.cluster.x-k8s.io', ['awsmachinetemplates'], READ),
].map(constant);

/** What the agent needs in the control plane namespace, beyond what every agent does. */
export const hostedAgentRules = (
  { name, infraID }: Pick<Cluster, 'name' | 'infraID'>,
  adopts?: boolean,
): PolicyRule[] => [
  ...COMMON_AGENT_RULES,
  allow('', ['secrets'], ['list', 'watch'], [kubeconfigSecret(infraID), NAMES.access]),
  allow('hypershift.openshift.io', ['hostedcontrolplanes'], [...READ, 'patch'], [name]),
  // A hand-over waits for AutoNode's pods, which outlast their Deployments.
  ...(adopts ? [allow('', ['pods'], ['list'])] : []),
];

export function hostedLayout(cluster: Cluster, hosted: HostedPlatform): Layout {
  const { admissionPolicies = true } = cluster.settings;
  const { credentials, version, featureGates, settings } = cluster.settings.karpenter;
  return {
    config: { type: 'hosted', hostedControlPlane: cluster.name, credentials, ...buildBootConfig(cluster) },
    endpoint: ENDPOINT,
    leaseNamespace: GUEST_ACCOUNT.namespace,
    pullSecret: 'pull-secret',
    noProxy: ['kube-apiserver'],
    proxyCA: hosted.proxyCA,
    agent: { inCluster: true },
    karpenter: credentials === 'agent' ? fromAgent() : fromTokenMinter(cluster),
    agentRules: hostedAgentRules(cluster, cluster.settings.adopt),
    conventions: (deployment) => hostedConventions(deployment, cluster.podNamespace, hosted),
    addToManagement: (chart) => addBootPools(new ManifestFile(chart, 'node-pools'), cluster, hosted),
    addToGuest(chart) {
      addSharedFile(chart, 'crds', cluster.crds, (file) => addCrds(file, cluster));
      const { policy, limits, state } = cluster.settings;
      const contentKey = JSON.stringify([version, featureGates, settings, admissionPolicies, policy, !!limits, state]);
      addSharedFile(chart, 'access', contentKey, (access) => {
        addAccount(access, GUEST_ACCOUNT);
        addKarpenterRbac(access, cluster, GUEST_ACCOUNT);
        if (admissionPolicies) addAdmissionPolicy(access, BOOT_USER, GUEST_ACCOUNT, cluster.settings);
      });
      addOwnPolicies(chart, cluster);
    },
  };
}
