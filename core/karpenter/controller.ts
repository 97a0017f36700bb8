import { getCapabilities } from './releases.ts';

export const defaultImage = (version: string): string => `public.ecr.aws/karpenter/controller:${version}`;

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
  const { leaseNamespaceVariable, hasWebhook, providerGates } = getCapabilities(options.version);
  const joinGates = (gates: [string, boolean][]): string | undefined =>
    gates
      .map(([gate, on]) => `${gate}=${on}`)
      .sort()
      .join(',') || undefined;
  const gates = Object.entries(options.featureGates);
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
    FEATURE_GATES: joinGates(gates.filter(([gate]) => !providerGates.includes(gate))),
    AWS_FEATURE_GATES: joinGates(gates.filter(([gate]) => providerGates.includes(gate))),
    [leaseNamespaceVariable]: options.leaseNamespace,
    DISABLE_WEBHOOK: hasWebhook ? 'true' : undefined,
  };
}
