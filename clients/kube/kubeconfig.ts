// Finds, reads and merges kubeconfigs by kubectl's rules. client-node is used for no request: its serializer drops fields,
// and its watches stall.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { BlockList, isIP, isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { CORE_SCHEMA, loadAll, mergeTag } from 'js-yaml';
import { getProxyForUrl } from 'proxy-from-env';
import { Failure } from '../../core/base/errors.ts';
import { isObject, mergeJson, omit, valueAt, type JsonObject } from '../../core/base/json.ts';
import { connectorFor, type Connector, type Endpoint } from './connection.ts';

/** One file. `dir` is what its relative paths start from. */
interface KubeconfigFile {
  readonly content: unknown;
  readonly dir: string;
}

const PATH_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Hides the parser's own message, which would quote the file with its private keys. */
function parse(source: string, text: string): unknown {
  try {
    // With `json`, a key may be repeated.
    const [content] = loadAll(text, { schema: CORE_SCHEMA.withTags(mergeTag), json: true });
    if (!content || (isObject(content) && (content.kind ?? 'Config') === 'Config')) return content;
  } catch {
    // Reported below.
  }
  throw new Failure(`${source} is not a valid kubeconfig. Check it with: kubectl config view`);
}

const listIn = ({ content }: KubeconfigFile, section: string): unknown[] =>
  [valueAt(content, [`${section}s`]) ?? []].flat();

/** A plugin's command is a path only if it has a slash; otherwise it is looked up on PATH. */
function withAbsolutePaths(entry: JsonObject, dir: string): JsonObject {
  const command = valueAt(entry, ['exec', 'command']);
  const paths = PATH_KEYS.filter((key) => entry[key]).map((key): [string, string] => [
    key,
    resolve(dir, String(entry[key])),
  ]);
  const exec = typeof command === 'string' && command.includes('/') ? { exec: { command: resolve(dir, command) } } : {};
  return mergeJson(
    omit(entry, (key) => entry[key] === ''),
    { ...Object.fromEntries(paths), ...exec },
  );
}

/** The first file that has an entry of this name decides it. */
function entryNamed(
  files: readonly KubeconfigFile[],
  section: 'context' | 'cluster' | 'user',
  name: unknown,
): JsonObject | undefined {
  for (const file of files) {
    const found = listIn(file, section).findLast((each) => String(valueAt(each, ['name'])) === String(name));
    const entry = valueAt(found, [section]);
    if (found) return withAbsolutePaths(isObject(entry) ? entry : {}, file.dir);
  }
  return undefined;
}

function findEndpoint(files: readonly KubeconfigFile[], chosen?: string): Endpoint {
  const name = chosen ?? files.map(({ content }) => valueAt(content, ['current-context'])).find(Boolean);
  if (!name) throw new Failure('The kubeconfig has no current context. Choose one with --context.');
  const context = entryNamed(files, 'context', name);
  if (!context) {
    const names = files.flatMap((file) => listIn(file, 'context')).map((each) => valueAt(each, ['name']));
    throw new Failure(`The kubeconfig has no context ${name as string}. It has: ${names.join(', ')}.`);
  }
  const cluster = entryNamed(files, 'cluster', context.cluster);
  if (!cluster?.server)
    throw new Failure(
      `The kubeconfig names no server for the context ${name as string}. Check it with: kubectl config view`,
    );
  return { cluster, user: entryNamed(files, 'user', context.user) ?? {} };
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

function connectUntrusted(source: string, text: string): Connector {
  const content = parse(source, text);
  const unsafe = unsafeKeysIn(content);
  if (unsafe.length) {
    throw new Failure(
      `${source} holds a kubeconfig with ${unsafe.join(', ')}, which would run a program or read a file here. Only embedded credentials are accepted.`,
    );
  }
  return connectorFor(findEndpoint([{ content, dir: '/' }]), proxyFromEnvironment);
}

/** A kubeconfig from a Secret. Whoever can write that Secret must not gain a way to run programs or read files here. */
export function fromSecret(source: string, text: () => string): Connector {
  let loaded: { text: string; connect: Connector } | undefined;
  return async () => {
    const now = text();
    if (loaded?.text !== now) loaded = { text: now, connect: connectUntrusted(source, now) };
    return loaded.connect();
  };
}

/** As Go reads HTTPS_PROXY: never for loopback, and NO_PROXY may hold address ranges, and domains without a leading dot. */
function proxyFromEnvironment(server: string): string | undefined {
  const host = new URL(server).hostname.replace(/[[\]]/g, '');
  const exempt = [
    'localhost',
    '127.0.0.0/8',
    '::1/128',
    ...(process.env.no_proxy || process.env.NO_PROXY || '').split(/[\s,]+/),
  ];
  const covers = (entry: string): boolean => {
    const [address = '', prefix] = entry.split('/');
    if (!prefix || !isIP(address)) return host === entry || host.endsWith(`.${entry}`);
    const range = new BlockList();
    range.addSubnet(address, Number(prefix), isIPv6(address) ? 'ipv6' : 'ipv4');
    return !!isIP(host) && range.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
  };
  return exempt.filter(Boolean).some(covers) ? undefined : getProxyForUrl(server) || undefined;
}

export function fromFiles(candidates: readonly string[], context?: string): Connector {
  let loaded: { stamp: string; connect: Connector } | undefined;
  return async () => {
    const files = candidates.filter((file) => existsSync(file));
    if (!files.length)
      throw new Failure(`There is no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG, or name the file.`);
    // A pipe, as from a shell's <( ), can be read only once.
    const stamp = files
      .map((file) => statSync(file))
      .map((stats) => stats.isFile() && stats.ctimeMs)
      .join();
    if (loaded?.stamp !== stamp) {
      const contents = files.map((file) => ({ content: parse(file, readFileSync(file, 'utf8')), dir: dirname(file) }));
      loaded = { stamp, connect: connectorFor(findEndpoint(contents, context), proxyFromEnvironment) };
    }
    return loaded.connect();
  };
}

function fromPod(host: string): Connector {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT}`;
  return connectorFor({
    cluster: { server, 'certificate-authority': `${SERVICE_ACCOUNT_DIR}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT_DIR}/token` },
  });
}

/** The named file, else KUBECONFIG, else ~/.kube/config, else the pod's identity. */
export function fromEnvironment({ kubeconfig, context }: { kubeconfig?: string; context?: string } = {}): Connector {
  const named = kubeconfig ? [kubeconfig] : process.env.KUBECONFIG?.split(delimiter).filter(Boolean);
  if (named?.length) return fromFiles(named, context);
  const usual = join(process.env.HOME ?? homedir(), '.kube/config');
  const host = process.env.KUBERNETES_SERVICE_HOST;
  return host && !context && !existsSync(usual) ? fromPod(host) : fromFiles([usual], context);
}
