// The tests' own way to an API server. It shares no code with the client under test.
import { readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { output, scratch, until } from './process.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const HYPERSHIFT = 'hypershift.openshift.io/v1beta1';
const VERSIONS = Object.fromEntries(
  Object.entries({
    v1: 'ConfigMap Secret Namespace Node Pod Event ServiceAccount',
    'apps/v1': 'Deployment',
    'policy/v1': 'PodDisruptionBudget',
    'monitoring.coreos.com/v1': 'PrometheusRule',
    [RBAC]: 'Role RoleBinding ClusterRole ClusterRoleBinding',
    [ADMISSION]: 'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
    [HYPERSHIFT]: 'HostedCluster HostedControlPlane',
    'apiextensions.k8s.io/v1': 'CustomResourceDefinition',
    'certificates.k8s.io/v1': 'CertificateSigningRequest',
    'karpenter.sh/v1': 'NodePool NodeClaim',
    'karpenter.k8s.aws/v1': 'EC2NodeClass',
    'argoproj.io/v1alpha1': 'Application ApplicationSet AppProject',
    'machine.openshift.io/v1beta1': 'MachineSet',
  }).flatMap(([version, kinds]) => kinds.split(' ').map((kind) => [kind, version])),
);

export const pluralOf = (kind) => `${kind.toLowerCase()}s`.replace(/ss$/, 'ses').replace(/cys$/, 'cies');

/** A reference to an object, or without a name to a collection. `id` is `name`, `namespace/name` or `namespace/`. */
export function ref(kind, id = '', apiVersion = VERSIONS[kind]) {
  const [name, namespace] = id.split('/').reverse();
  return { apiVersion, kind, metadata: { name: name || undefined, namespace } };
}

function pathOf({ apiVersion, kind, metadata: { name, namespace } }) {
  const parts = [
    apiVersion === 'v1' ? 'api' : 'apis',
    apiVersion,
    namespace && `namespaces/${namespace}`,
    pluralOf(kind),
    name,
  ];
  return `/${parts.filter(Boolean).join('/')}`;
}

const collection = (object) => ({ ...object, metadata: { namespace: object.metadata.namespace } });
export const base64 = (value) => Buffer.from(value).toString('base64');
export const unbase64 = (value) => Buffer.from(value, 'base64').toString();

export class Api {
  #agent = new https.Agent({ keepAlive: true, maxSockets: 32 });

  constructor(server, headers = {}) {
    this.server = server;
    this.headers = { authorization: `Bearer ${server.token}`, ...headers };
  }

  withToken = (token) => new Api({ ...this.server, token });
  as = (user, groups) => new Api(this.server, { 'impersonate-user': user, 'impersonate-group': groups });

  #open(method, path, body, type, agent) {
    const headers = { ...this.headers, 'content-type': type };
    return new Promise((resolve, reject) =>
      https
        .request(this.server.url + path, { method, headers, ca: this.server.ca, agent }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body)),
    );
  }

  async call(method, path, body, type = 'application/json') {
    const payload = body && { ...body };
    const response = await this.#open(method, path, payload, type, this.#agent);
    const answer = await text(response);
    const json = answer.startsWith('{') ? JSON.parse(answer) : answer;
    if (response.statusCode < 300) return json;
    throw Object.assign(new Error(`${method} ${path}: ${response.statusCode} ${json.message ?? answer}`), {
      status: response.statusCode,
    });
  }

  get = (object) => this.call('GET', pathOf(object)).catch(ignoring(404));
  list = async (object, query = '') =>
    (await this.call('GET', `${pathOf(object)}?${query}`).catch(ignoring(404)))?.items.map((item) => ({
      ...item,
      apiVersion: object.apiVersion,
      kind: object.kind,
    })) ?? [];
  create = (object, query = '') => this.call('POST', `${pathOf(collection(object))}?${query}`, object);
  replace = (object, query = '') => this.call('PUT', `${pathOf(object)}?${query}`, object);
  apply = (object, query = 'fieldManager=test&force=true') =>
    this.call('PATCH', `${pathOf(object)}?${query}`, object, 'application/apply-patch+yaml');
  patch = (object, patch, suffix = '') =>
    this.call('PATCH', pathOf(object) + suffix, patch, 'application/merge-patch+json');
  setStatus = (object, status) => this.patch(object, { status }, '/status');
  remove = (object) => this.call('DELETE', pathOf(object)).catch(ignoring(404));
  exists = (object) => until(`${object.kind} ${object.metadata.name}`, () => this.get(object));
  gone = (object) => until(`${object.kind} ${object.metadata.name} to go`, async () => !(await this.get(object)));

  /** Removes every object of a kind, whatever its finalizers. */
  async purge(kind, apiVersion) {
    const all = ref(kind, '', apiVersion);
    await until(`no ${kind}`, async () => {
      await this.remove(all).catch(ignoring(405));
      const left = await this.list(all);
      await Promise.all(
        left.map((each) => this.remove(each).then(() => this.patch(each, { metadata: { finalizers: null } }))),
      );
      return !left.length;
    });
  }

  async token(id, audiences = []) {
    const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { audiences } };
    return (await this.call('POST', `${pathOf(ref('ServiceAccount', id))}/token`, request)).status.token;
  }

  /** Gives every object as it is, and then every event. Resolves to a function that ends the watch. Without `onEnd`, a failure is fatal. */
  async watch(object, onEvent, onEnd) {
    const { items, metadata } = await this.call('GET', pathOf(object));
    const response = await this.#open(
      'GET',
      `${pathOf(object)}?watch=true&resourceVersion=${metadata.resourceVersion}`,
      undefined,
      'application/json',
      false,
    );
    // For a moment after its CRD has changed, a kind can be listed but not watched.
    if (response.statusCode === 404) {
      response.resume();
      return this.watch(object, onEvent, onEnd);
    }
    for (const item of items) onEvent('ADDED', { ...item, apiVersion: object.apiVersion, kind: object.kind });
    if (onEnd) response.on('close', onEnd);
    createInterface({ input: response })
      .on('error', () => {})
      .on('line', (line) => {
        const event = JSON.parse(line);
        if (event.object?.metadata?.name) onEvent(event.type, event.object);
        else if (!onEnd) throw new Error(`A watch of the tests failed: ${line}`);
      });
    return () => void response.destroy();
  }

  kubeconfigText(user = { token: this.server.token }, url = this.server.url) {
    return JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'rig', cluster: { server: url, 'certificate-authority-data': base64(this.server.ca) } }],
      users: [{ name: 'rig', user }],
      contexts: [{ name: 'rig', context: { cluster: 'rig', user: 'rig' } }],
      'current-context': 'rig',
    });
  }

  kubeconfig(user, url) {
    const file = join(scratch(), 'kubeconfig');
    writeFileSync(file, this.kubeconfigText(user, url));
    return file;
  }

  kubectl = (args, options) => output('kubectl', ['--kubeconfig', this.kubeconfig(), ...args], options);

  async establish(crds) {
    await Promise.all(crds.map((crd) => this.apply(crd)));
    for (const crd of crds)
      await until(crd.metadata.name, async () =>
        (await this.get(crd)).status.conditions.some(({ type, status }) => type === 'Established' && status === 'True'),
      );
  }

  /** A function that gives the requests made from now on, by anyone but the tests' own user. */
  audit() {
    const from = readFileSync(this.server.auditLog).length;
    return () =>
      readFileSync(this.server.auditLog)
        .subarray(from)
        .toString()
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line));
  }
}

/** Whether an entry of the audit log is a write. */
export const isWrite = ({ verb }) => !['get', 'list', 'watch'].includes(verb);

export const ignoring =
  (...statuses) =>
  (error) => {
    if (!statuses.includes(error.status)) throw error;
  };
