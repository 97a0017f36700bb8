import { createHash } from 'node:crypto';

export const VERSION = '0.3.0';
export const PRODUCT = 'hcp-karpenter';
export const FLEET_API_VERSION = 'hcp-karpenter.dev/v1alpha1';

/** Objects beside the control plane. HyperShift deletes its own unprefixed names there on every reconcile. */
export const NAMES = {
  agent: 'hcp-karpenter-operator',
  karpenter: 'hcp-karpenter',
  credentials: 'hcp-karpenter-credentials',
  access: 'hcp-karpenter-access',
  status: 'hcp-karpenter-status',
  bundle: 'hcp-karpenter-guest',
  probe: 'hcp-karpenter-probe',
  rollout: 'hcp-karpenter-rollout',
  hold: 'hcp-karpenter-hold',
  /** In the guest's namespace kube-public. */
  notice: 'hcp-karpenter-nodes',
  subnets: 'karpenter-subnets',
  /** In the HostedCluster's namespace. */
  leaks: 'hcp-karpenter-leaks',
} as const;

/** Deployments of the Karpenter that HyperShift or OpenShift runs by itself. */
export const BUILT_IN_DEPLOYMENTS = ['karpenter-operator', 'karpenter'];

export const LABELS = {
  managedBy: 'app.kubernetes.io/managed-by',
  name: 'app.kubernetes.io/name',
  infraID: 'hcp-karpenter.dev/infra-id',
  /** On a Node: the OpenShift release that it has booted. */
  release: 'hcp-karpenter.dev/release',
  /** In a boot pool's `nodeLabels`: the digest of its kubelet configuration. */
  kubelet: 'hcp-karpenter.dev/kubelet-config',
  /** On a probe's node and in its boot pools' `nodeLabels`: the probe's id. It is also the key of that node's taint. */
  probe: 'hcp-karpenter.dev/probe',
} as const;

/** Keeps an object out of a Velero or OADP backup. A restore would bring back an old Karpenter and bundle, which only Git may deliver. */
export const NO_BACKUP = { 'velero.io/exclude-from-backup': 'true' } as const;

export const ANNOTATIONS = {
  roleARN: 'hcp-karpenter.dev/role-arn',
  /** On a cluster's own document, where `import` writes them. */
  managementCluster: 'hcp-karpenter.dev/management-cluster',
  instanceProfile: 'hcp-karpenter.dev/instance-profile',
  clusters: 'hcp-karpenter.dev/clusters',
  /** On any document of a fleet: the ids of the checks whose warnings it waives. */
  allow: 'hcp-karpenter.dev/allow',
  /** On a guest object: the digest of the manifest that the agent last applied. */
  applied: 'hcp-karpenter.dev/applied',
  /**
   * Marks a guest object that the agent created. The value is the object's own kind and name, so a tenant's copy
   * under another name is not taken for the agent's.
   */
  created: 'hcp-karpenter.dev/created',
  /** On a pool of a cluster with `limits`: the limits that the agent has set, and those that its owner asks for. Both as NAME=AMOUNT,… */
  limit: 'hcp-karpenter.dev/limit',
  ownLimit: 'hcp-karpenter.dev/own-limit',
  /** On every management object of a cluster: the digest of the rendered directory that it came from. */
  revision: 'hcp-karpenter.dev/revision',
  /** On the bundle's ConfigMap: its files with their digests, so that the agent can tell whether it is whole. */
  files: 'hcp-karpenter.dev/files',
  /** On a boot pool whose release is given by digest: the version of that release. */
  releaseVersion: 'hcp-karpenter.dev/release-version',
  /** On a cluster's copy of one of the fleet's ConfigMaps: the name that the fleet has for it. */
  source: 'hcp-karpenter.dev/source',
  /** On a Node: where it stands in a replacement. */
  replacement: 'hcp-karpenter.dev/replacement',
  /** On a Node, set to `true` by a tenant: the agent does not let it go. */
  defer: 'hcp-karpenter.dev/defer',
  /** On a Node of a change that was rolled back. It is also the key of that Node's taint. */
  failed: 'hcp-karpenter.dev/failed',
  /** On a tenant's class: the fleet's class whose boot profile it gets. */
  boot: 'hcp-karpenter.dev/boot',
  /** On a fleet's pool: the hand-over may take the guest's pool of that name. */
  adopt: 'hcp-karpenter.dev/adopt',
  /** On a pool that has left Git and still has nodes: since when it is being retired. It is also the key of its taint. */
  retiring: 'hcp-karpenter.dev/retiring',
  /** On a class: the hashes that token rotations superseded. */
  rotation: 'hcp-karpenter.dev/rotation',
  /** On a class: the generation at which the agent removed Karpenter's hash to see it return. */
  probe: 'hcp-karpenter.dev/hash-probe',
} as const;

/** Whether only hcp-karpenter may set this label or annotation on an object that it renders. */
export const isReservedKey = (key: string): boolean =>
  key === LABELS.managedBy || key === LABELS.name || key.startsWith('hcp-karpenter.dev/');

export const FINALIZER = 'hcp-karpenter.dev/teardown';
export const CONFIG_KEY = 'config.json';
export const STATUS_KEY = 'status.json';
/** Beside it, for the engines' health checks, whose languages cannot read JSON. */
export const SUMMARY_KEYS = { ready: 'ready', reason: 'reason', message: 'message' } as const;

/** The guest account that Karpenter runs as, and that the IAM role trusts. */
export const GUEST_ACCOUNT = { namespace: 'kube-system', name: 'karpenter' } as const;
export const WEB_IDENTITY_AUDIENCE = 'openshift';
export const WEB_IDENTITY_DIR = '/var/run/secrets/openshift/serviceaccount';
export const ACCESS_KEYS = { kubeconfig: 'kubeconfig', guestToken: 'guest-token', webIdentity: 'token' } as const;

/**
 * The user that the agent impersonates to write boot data. The agent's kubeconfig and the tenant's are both for
 * `system:admin`, so without this the admission policy could not tell them apart.
 */
export const BOOT_USER = 'hcp-karpenter:agent';

export const STANDALONE_NAMESPACE = 'openshift-karpenter';
export const MACHINE_API_NAMESPACE = 'openshift-machine-api';

export const DISCOVERY_TAG = 'karpenter.sh/discovery';
export const INTERNAL_ELB_TAG = 'kubernetes.io/role/internal-elb';

export const clusterTag = (infraID: string): string => `kubernetes.io/cluster/${infraID}`;
export const hypershift = (key: string): string => `hypershift.openshift.io/${key}`;
export const kubeconfigSecret = (infraID: string): string => `${infraID}-kubeconfig`;
export const accountUser = (namespace: string, name: string): string => `system:serviceaccount:${namespace}:${name}`;

/** The Role in which the agent keeps its right to the boot pools that it has had. */
export const formerPoolsRole = (cluster: string): string => fitName(cluster, '-karpenter-boot-pools', 253);

export const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

/** `base + suffix`. If that is longer than the limit, the end of the base is replaced by a hash of the whole base. */
export function fitName(base: string, suffix = '', limit = 63): string {
  if (base.length + suffix.length <= limit) return base + suffix;
  return `${base.slice(0, limit - suffix.length - 9).replace(/[-.]+$/, '')}-${shortHash(base)}${suffix}`;
}

/** On a HostedCluster: the instance profile that AutoNode gives its classes. */
export const AUTO_NODE_PROFILE = hypershift('aws-karpenter-default-instance-profile');

/** On a Node: the Node Tuning Operator gives it the tuning configs of the HyperShift NodePool that this names. */
export const BOOT_POOL_LABEL = hypershift('nodePool');
/** On a Node: it gets the cluster's global pull secret. */
export const PULL_SECRET_LABEL = hypershift('nodepool-globalps-enabled');
