// How both pods reach AWS: through a proxy, with its CA, and at the cluster's own endpoints.
import type { k8s } from 'cdk8s-plus-28';
import type { Cluster } from '../inventory/cluster.ts';
import type { Layout } from './layout.ts';

type Env = Record<string, string | undefined>;

const CA_DIR = '/etc/hcp-karpenter/ca';
const CA_FILE = 'ca-bundle.crt';

/** The services that Karpenter and the agent call, by OpenShift's name for each, with the AWS SDKs' name. */
const SERVICES = new Map([
  ...['ec2', 'sts', 'iam', 'sqs', 'ssm', 'pricing'].map((name): [string, string] => [name, name.toUpperCase()]),
  ['api.pricing', 'PRICING'],
]);

export interface Egress {
  readonly env: Env;
  readonly volumes: k8s.Volume[];
  readonly mounts: k8s.VolumeMount[];
}

function proxyEnv({ settings: { proxy } }: Cluster, layout: Layout): Env {
  if (!proxy?.httpProxy && !proxy?.httpsProxy) return {};
  return {
    HTTP_PROXY: proxy.httpProxy,
    HTTPS_PROXY: proxy.httpsProxy,
    NO_PROXY: [proxy.noProxy, ...layout.noProxy].filter(Boolean).join(),
  };
}

function endpointEnv({ serviceEndpoints = [] }: Cluster): Env {
  const used = serviceEndpoints.filter(({ name }) => SERVICES.has(name));
  return Object.fromEntries(used.map(({ name, url }) => [`AWS_ENDPOINT_URL_${SERVICES.get(name)}`, url]));
}

export function buildEgress(cluster: Cluster, layout: Layout): Egress {
  const proxy = proxyEnv(cluster, layout);
  const env = { ...proxy, ...endpointEnv(cluster) };
  const name = cluster.settings.proxy?.trustedCA ?? (Object.keys(proxy).length ? layout.proxyCA : undefined);
  if (!name) return { env, volumes: [], mounts: [] };
  return {
    // Node reads the first and Go the second, each beside its usual roots.
    env: { ...env, NODE_EXTRA_CA_CERTS: `${CA_DIR}/${CA_FILE}`, SSL_CERT_DIR: CA_DIR },
    volumes: [{ name: 'trusted-ca', configMap: { name, items: [{ key: CA_FILE, path: CA_FILE }] } }],
    mounts: [{ name: 'trusted-ca', mountPath: CA_DIR, readOnly: true }],
  };
}
