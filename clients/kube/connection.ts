// One cluster and one user to the options of a request. client-node does most of that; this adds what kubectl does beyond it.
import { readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { proxyAgentFor } from '../../core/base/http.ts';
import { canonical, omit, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { execCredentials, type ExecConfig, type ExecCredential } from './exec-plugin.ts';

export interface Connection {
  readonly server: string;
  readonly options: RequestOptions;
}

/** Asked before each request, so that rotated credentials are picked up. */
export type Connector = () => Promise<Connection>;

/** A cluster's and a user's fields as a kubeconfig spells them, with absolute paths. */
export interface Endpoint {
  readonly cluster: JsonObject;
  readonly user: JsonObject;
}

/** kubectl takes an address without a scheme for plain HTTP, whatever the entry says of TLS. */
function readServerUrl({ cluster }: Endpoint): string {
  const server = String(cluster.server).replace(/\/+$/, '');
  return server.includes('://') ? server : `http://${server}`;
}

function impersonation(user: JsonObject): Record<string, string | string[]> {
  const extra = Object.entries(user['as-user-extra'] ?? {}).map(([key, values]): [string, unknown] => [
    `impersonate-extra-${encodeURIComponent(key)}`,
    values,
  ]);
  return canonical({
    'impersonate-group': user['as-groups'],
    'impersonate-uid': user['as-uid'],
    ...Object.fromEntries(extra),
  }) as StringMap;
}

/** client-node's own agents serve only SOCKS here: it makes a new one for each call, which would cost each request a TLS handshake. */
function agentFor(
  server: string,
  proxy: string | undefined,
  fromClientNode: RequestOptions['agent'],
): RequestOptions['agent'] | Agent {
  if (!proxy) return undefined;
  return proxy.startsWith('socks') ? fromClientNode : proxyAgentFor(server, proxy);
}

/** The token or certificate that is not written in the kubeconfig itself. */
async function outsideCredentials(user: JsonObject, plugin?: () => Promise<ExecCredential>): Promise<ExecCredential> {
  if (typeof user.tokenFile === 'string') return { token: readFileSync(user.tokenFile, 'utf8').trim() };
  return plugin && !user.token ? plugin() : {};
}

function withCredentials(
  options: RequestOptions,
  { token, clientCertificateData, clientKeyData }: ExecCredential,
): RequestOptions {
  return {
    ...options,
    ...(clientCertificateData && { cert: clientCertificateData, key: clientKeyData }),
    headers: { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) },
  };
}

/** `proxyFor` gives the proxy of a server whose entry names none. */
export function connectorFor(
  endpoint: Endpoint,
  proxyFor: (server: string) => string | undefined = () => undefined,
): Connector {
  const server = readServerUrl(endpoint);
  const secure = server.startsWith('https:');
  // Like kubectl, send no credential in the clear.
  const user = secure ? endpoint.user : omit(endpoint.user, (key) => !key.startsWith('as'));
  const proxy = (endpoint.cluster['proxy-url'] as string | undefined) || proxyFor(server);
  const cluster = {
    ...endpoint.cluster,
    server,
    // Like kubectl, have a SOCKS proxy resolve the name.
    'proxy-url': proxy?.replace(/^socks5:/, 'socks5h:'),
    ...(!secure && { 'insecure-skip-tls-verify': true }),
  };
  const plugin = user.exec ? execCredentials(user.exec as ExecConfig, { ...endpoint.cluster, server }) : undefined;
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name: 'it', cluster }],
      users: [{ name: 'it', user: { ...user, exec: undefined } }],
      contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
      'current-context': 'it',
    }),
  );
  return async () => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    const host = options.servername ?? new URL(server).hostname.replace(/[[\]]/g, '');
    const own: RequestOptions = {
      ...options,
      agent: agentFor(server, proxy, options.agent),
      headers: { ...options.headers, ...impersonation(user) },
      // Through a proxy, Node would check the certificate of an IP address against "localhost".
      ...(proxy && { checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate) }),
    };
    return { server, options: withCredentials(own, await outsideCredentials(user, plugin)) };
  };
}
