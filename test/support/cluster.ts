// What a hosted and a standalone cluster under test have in common.
import { load } from 'js-yaml';
import { basename, dirname, join } from 'node:path';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { startAgent } from './agent.ts';
import { defer } from './cleanup.ts';
import { fleet, fleetDir, merged, objectsIn, writeFiles } from './fleet.ts';
import { renderDir } from './render.ts';
import { Surroundings } from './surroundings.ts';

/** What Kustomize makes of a cluster's directory. A test compares the two. */
export function kustomized(tree, dir) {
  const { configMapGenerator, transformers } = load(tree[`${dir}/kustomization.yaml`]);
  const [{ name, namespace, files, options }] = configMapGenerator;
  const bundle = {
    ...ref('ConfigMap'),
    metadata: { name, namespace, labels: options.labels, annotations: options.annotations },
    data: Object.fromEntries(files.map((file) => [basename(file), tree[`${dir}/${file}`]])),
  };
  const { annotations } = load(transformers[0]);
  return [...objectsIn(tree, `${dir}/management/`), bundle].map((each) => merged(each, { metadata: { annotations } }));
}

export class Cluster {
  /** The classes that the tests give to tenants list no volumes. */
  settings = { policy: { requireEncryption: false } };
  documents = [];

  /** A reference to an object beside the two pods. */
  here = (kind, name = '', apiVersion) => ref(kind, `${this.namespace}/${name}`, apiVersion);

  async emptyGuest() {
    for (const kind of ['NodeClaim', 'NodePool', 'EC2NodeClass', 'CertificateSigningRequest', 'Node'])
      await this.guest.purge(kind);
    for (const kind of ['Event', 'PodDisruptionBudget']) await this.guest.remove(ref(kind, 'default/'));
    // An earlier test may have ended during a drain, or with a limit or a policy.
    for (const name of ['drain', 'limit', 'tenant-nodepools', 'tenant-ec2nodeclasses'])
      await this.guest.remove(ref('ValidatingAdmissionPolicyBinding', `hcp-karpenter-${name}`));
  }

  /** Renders the fleet, with these changes, and applies the cluster's directory: by kubectl, or to save time by its objects, less the one named `except`. */
  async sync({ settings, documents = this.documents, kubectl, except } = {}) {
    this.settings = merged(this.settings, settings);
    this.documents = documents;
    this.fleetDir = fleetDir(fleet(this.settings), this.source, ...documents);
    this.tree = renderDir(this.fleetDir);
    const dir = dirname(Object.keys(this.tree).find((path) => path.endsWith('/kustomization.yaml')));
    if (kubectl)
      return this.management.kubectl([
        'apply',
        '--server-side',
        '--force-conflicts',
        '--warnings-as-errors',
        '-k',
        join(writeFiles(this.tree), dir),
      ]);
    for (const object of kustomized(this.tree, dir).filter(({ metadata }) => metadata.name !== except))
      await this.management.apply(object, 'fieldManager=kubectl&force=true');
  }

  /** The revision of what was last rendered. */
  get revision() {
    const [, index] = Object.entries(this.tree).find(([path]) => /^clusters\/.*hcp-karpenter\.json$/.test(path));
    return JSON.parse(index).revision;
  }

  /** Starts the controllers that surround an agent. `shared` ones outlive their test. */
  async surround(shared) {
    this.surroundings = new Surroundings(this);
    if (!shared) defer(() => this.surroundings.stop());
    await this.surroundings.renewLease();
  }

  /** Starts an agent, and with the first one the controllers that surround it. */
  async startAgent(options) {
    if (!this.surroundings) await this.surround(options?.shared);
    return (this.agent = await startAgent(this.management, this.namespace, options));
  }

  async status() {
    return JSON.parse((await this.management.get(this.here('ConfigMap', 'hcp-karpenter-status'))).data['status.json']);
  }

  /** Waits for a condition to have this reason. */
  condition(type, reason, seconds) {
    const check = async () => {
      const found = (await this.status()).conditions.find((each) => each.type === type);
      if (found?.reason !== reason) throw new Error(`It is ${JSON.stringify(found)}`);
      return found;
    };
    return until(`${type} to be ${reason}`, check, seconds);
  }

  ready = () => this.condition('Ready', 'Ready');
  nodeClass = (name = 'default') => this.guest.get(ref('EC2NodeClass', name));

  /** Waits for a class to hold the present userData. */
  follows(name = 'default', seconds) {
    const check = async () => {
      const found = await this.nodeClass(name);
      return found?.spec.userData === this.userData && found;
    };
    return until(`the class ${name} to have the userData`, check, seconds);
  }
}

/** Stands for a Deployment of HyperShift's or OpenShift's own Karpenter. */
export function builtInDeployment(cluster, name) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: 'registry.example.com/built-in:1' }] } };
  return { ...cluster.here('Deployment', name), spec: { selector: { matchLabels: labels }, template } };
}
