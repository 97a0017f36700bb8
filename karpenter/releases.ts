/** The releases whose CRDs are defined here. Any other needs `karpenter.crdDir`. */
export const SUPPORTED_VERSIONS = ['1.0.7', '1.9.2', '1.14.1'];
export const DEFAULT_VERSION = '1.14.1';

export const minorOf = (version: string): number => Number(version.split('.')[1]);
export const defaultImage = (version: string): string => `public.ecr.aws/karpenter/controller:${version}`;

/** The first Karpenter minor that supports each OpenShift 4 minor. */
const FIRST_SUPPORT = new Map([
  [18, 0],
  [19, 2],
  [20, 5],
  [21, 6],
  [22, 9],
  [23, 13],
]);

/** The newest OpenShift 4 minor that a release supports. */
export const newestOpenShift = (version: string): number =>
  Math.max(...[...FIRST_SUPPORT].filter(([, first]) => first <= minorOf(version)).map(([openshift]) => openshift));

/** The oldest OpenShift 4 minor whose API server takes a release's CRDs. */
export const oldestOpenShift = (version: string): number => (minorOf(version) < 5 ? 12 : 13);

/** Early 1.0 deletes a node that registers without the `karpenter.sh/unregistered` taint. */
export const needsUnregisteredTaint = (version: string): boolean =>
  minorOf(version) === 0 && Number(version.split('.')[2]) < 14;

export interface ControllerOptions {
  readonly version: string;
  readonly clusterName: string;
  readonly endpoint: string;
  readonly region: string;
  readonly leaseNamespace: string;
  readonly logLevel: string;
  readonly interruptionQueue?: string;
  readonly featureGates: Record<string, boolean>;
}

export function controllerEnv(options: ControllerOptions): Record<string, string | undefined> {
  const gates = Object.entries(options.featureGates).map(([gate, on]) => `${gate}=${on}`);
  const lease =
    minorOf(options.version) === 0
      ? { SYSTEM_NAMESPACE: options.leaseNamespace, DISABLE_WEBHOOK: 'true' }
      : { LEADER_ELECTION_NAMESPACE: options.leaseNamespace };
  return {
    CLUSTER_NAME: options.clusterName,
    CLUSTER_ENDPOINT: options.endpoint,
    // Custom userData never uses this bundle, but 1.12 and later hash it: a constant keeps a CA rotation from replacing nodes.
    CLUSTER_CA_BUNDLE: btoa('unused'),
    AWS_REGION: options.region,
    LOG_LEVEL: options.logLevel,
    METRICS_PORT: '8080',
    HEALTH_PROBE_PORT: '8081',
    INTERRUPTION_QUEUE: options.interruptionQueue,
    FEATURE_GATES: gates.sort().join(',') || undefined,
    ...lease,
  };
}
