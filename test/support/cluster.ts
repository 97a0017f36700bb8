// What a hosted and a standalone cluster under test have in common.
import { basename, dirname, join } from 'node:path';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { startAgent } from './agent.ts';
import { fleet, fleetDir, merged, objectsIn, writeFiles } from './fleet.ts';
import { renderDir } from './render.ts';

export class Cluster {
  settings = {};
  documents = [];

  /** A reference to an object beside the two pods. */
  here = (kind, name = '', apiVersion) => ref(kind, `${this.namespace}/${name}`, apiVersion);

  async emptyGuest() {
    for (const kind of ['NodeClaim', 'NodePool', 'EC2NodeClass', 'CertificateSigningRequest', 'Node'])
      await this.guest.purge(kind);
  }

  /** Renders the fleet, with these changes, and applies the cluster's directory: by kubectl, or to save time by its objects. */
  async sync({ settings, documents = this.documents, kubectl } = {}) {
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
    const [{ name, files }] = objectsIn(this.tree, 'kustomization').one('Kustomization').configMapGenerator;
    const data = Object.fromEntries(files.map((file) => [basename(file), this.tree[`${dir}/${file}`]]));
    for (const object of [...objectsIn(this.tree, '/management/'), { ...this.here('ConfigMap', name), data }])
      await this.management.apply(object, 'fieldManager=kubectl&force=true');
  }

  async startAgent(options) {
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

  /** Does what the deployment controller would, if pods ran. */
  setAvailable(name, replicas = 1) {
    return this.management.setStatus(this.here('Deployment', name), {
      replicas,
      readyReplicas: replicas,
      availableReplicas: replicas,
    });
  }
}

/** Stands for a Deployment of HyperShift's or OpenShift's own Karpenter. */
export function builtInDeployment(cluster, name) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: 'registry.example.com/built-in:1' }] } };
  return { ...cluster.here('Deployment', name), spec: { selector: { matchLabels: labels }, template } };
}
