// The one module that uses client-node, and only for kubeconfigs: its serializer drops fields, and its watches stall.
import { existsSync, statSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { CORE_SCHEMA, load as loadYaml, mergeTag } from 'js-yaml';
import { Failure } from '../base/errors.ts';
import { proxyAgentFor } from '../base/http.ts';
import { valueAt } from '../base/json.ts';

export interface Connection {
  readonly server: string;
  readonly options: RequestOptions;
}

/** Asked before each request, so that rotated credentials are picked up. */
export type Connector = () => Promise<Connection>;

async function connect(config: KubeConfig): Promise<Connection> {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Failure('The kubeconfig has no current context. Choose one with --context.');
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  // client-node makes a new agent for each call, which would cost each request a TLS handshake.
  const agent = cluster.proxyUrl ? proxyAgentFor(cluster.server, cluster.proxyUrl) : undefined;
  return {
    server: cluster.server.replace(/\/+$/, ''),
    options: { ...options, agent, servername: cluster.tlsServerName },
  };
}

/** Hides the parser's own message, which would quote the file with its private keys. */
function parsing<T>(source: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw new Failure(`${source} is not a valid kubeconfig. Check it with: kubectl config view`);
  }
}

function load(source: string, fill: (config: KubeConfig) => void): KubeConfig {
  const config = new KubeConfig();
  parsing(source, () => fill(config));
  return config;
}

/** The keys with which a kubeconfig runs a program, or reads a local file and sends it to the server. */
const UNSAFE_KEYS = {
  user: ['exec', 'auth-provider', 'client-certificate', 'client-key', 'tokenFile', 'token-file'],
  cluster: ['certificate-authority'],
};

function unsafeKeysIn(kubeconfig: unknown): string[] {
  return Object.entries(UNSAFE_KEYS).flatMap(([section, keys]) => {
    const entries = Object.values(valueAt(kubeconfig, [`${section}s`]) ?? []);
    return keys.filter((key) => entries.some((entry) => valueAt(entry, [section, key])));
  });
}

function loadUntrusted(source: string, text: string): KubeConfig {
  const parsed = parsing(source, () => loadYaml(text, { schema: CORE_SCHEMA.withTags(mergeTag) }));
  const unsafe = unsafeKeysIn(parsed);
  if (unsafe.length) {
    throw new Failure(
      `${source} holds a kubeconfig with ${unsafe.join(', ')}, which would run a program or read a file here. Only embedded credentials are accepted.`,
    );
  }
  // Hand on what was checked, and not the text: client-node has a YAML parser of its own, which might read it otherwise.
  return load(source, (config) => config.loadFromString(JSON.stringify(parsed)));
}

/** A kubeconfig from a Secret. Whoever can write that Secret must not gain a way to run programs or read files here. */
export function fromSecret(source: string, text: () => string): Connector {
  let loaded: { text: string; config: KubeConfig } | undefined;
  return async () => {
    const now = text();
    if (loaded?.text !== now) loaded = { text: now, config: loadUntrusted(source, now) };
    return connect(loaded.config);
  };
}

function merged(files: readonly string[], context?: string): KubeConfig {
  const parts = files.map((file) => load(file, (config) => config.loadFromFile(file)));
  const config = new KubeConfig();
  // Lookups take the first of a name, as kubectl's do.
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: context ?? parts.find((part) => part.currentContext)?.currentContext,
  });
  if (context && !config.getContextObject(context))
    throw new Failure(
      `The kubeconfig has no context ${context}. It has: ${config.contexts.map(({ name }) => name).join(', ')}.`,
    );
  return config;
}

export function fromFiles(candidates: readonly string[], context?: string): Connector {
  let loaded: { stamp: string; config: KubeConfig } | undefined;
  return async () => {
    const files = candidates.filter((file) => existsSync(file));
    if (!files.length)
      throw new Failure(`There is no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG, or name the file.`);
    const stamp = files.map((file) => statSync(file).ctimeMs).join();
    if (loaded?.stamp !== stamp) loaded = { stamp, config: merged(files, context) };
    return connect(loaded.config);
  };
}

/** The named file, else KUBECONFIG, else the pod's identity, else ~/.kube/config. */
export function fromEnvironment({ kubeconfig, context }: { kubeconfig?: string; context?: string } = {}): Connector {
  const named = kubeconfig ? [kubeconfig] : process.env.KUBECONFIG?.split(delimiter).filter(Boolean);
  if (named?.length) return fromFiles(named, context);
  if (!process.env.KUBERNETES_SERVICE_HOST || context) return fromFiles([join(homedir(), '.kube/config')], context);
  const config = load("The pod's service account", (each) => each.loadFromCluster());
  return () => connect(config);
}
