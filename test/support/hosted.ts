// A hosted cluster, with the part that HyperShift plays in its life.
import { randomBytes, randomUUID } from 'node:crypto';
import { base64, ref, unbase64 } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { clusters } from '../rig/servers.ts';
import { Cluster } from './cluster.ts';
import { ACCOUNT, hostedCluster, merged, nodePool } from './fleet.ts';

const ROLES = [
  'controlPlaneOperator',
  'imageRegistry',
  'ingress',
  'kubeCloudController',
  'network',
  'nodePoolManagement',
  'storage',
];

/** The fields that HyperShift's CRDs require, and that hcp-karpenter does not read. */
export const REQUIRED_SPEC = {
  dns: { baseDomain: 'example.com' },
  etcd: { managementType: 'Managed', managed: { storage: { type: 'PersistentVolume' } } },
  networking: { clusterNetwork: [{ cidr: '10.132.0.0/14' }], serviceNetwork: [{ cidr: '172.31.0.0/16' }] },
  pullSecret: { name: 'pull-secret' },
  sshKey: { name: 'ssh-key' },
  services: ['APIServer', 'OAuthServer', 'Konnectivity', 'Ignition'].map((service) => ({
    service,
    servicePublishingStrategy: { type: service === 'APIServer' ? 'LoadBalancer' : 'Route' },
  })),
  platform: {
    aws: { rolesRef: Object.fromEntries(ROLES.map((role) => [`${role}ARN`, `arn:aws:iam::${ACCOUNT}:role/${role}`])) },
  },
};

export function ignition(config, token = randomUUID(), pool) {
  const httpHeaders = [
    { name: 'Authorization', value: `Bearer ${base64(token)}` },
    ...(pool ? [{ name: 'NodePool', value: pool }] : []),
    { name: 'TargetConfigVersionHash', value: config },
  ];
  return JSON.stringify({
    ignition: {
      config: { merge: [{ httpHeaders, source: 'https://ignition.example.com/ignition' }] },
      version: '3.2.0',
    },
  });
}

export class Hosted extends Cluster {
  documents = [nodePool('general')];
  /** Every userData that HyperShift has issued, oldest first. */
  issued = [];

  constructor({ servers = clusters(), capi = 'v1beta2', cluster, name = `c${randomBytes(3).toString('hex')}` } = {}) {
    super();
    Object.assign(this, servers, {
      capi,
      name,
      id: `clusters/${name}`,
      infraID: `${name}-x1`,
      namespace: `clusters-${name}`,
    });
    this.source = hostedCluster(name, cluster);
    this.controlPlane = this.here('HostedControlPlane', name);
    this.capiCluster = this.here('Cluster', this.infraID, `cluster.x-k8s.io/${capi}`);
  }

  get userData() {
    return this.issued.at(-1);
  }

  async createControlPlane(changes) {
    const labels = {
      'pod-security.kubernetes.io/enforce': 'restricted',
      'pod-security.kubernetes.io/warn': 'restricted',
    };
    await this.management.apply(ref('Namespace', 'clusters'));
    await this.management.apply(merged(ref('Namespace', this.namespace), { metadata: { labels } }));
    const { release, ...spec } = this.source.spec;
    await this.management.apply({
      ...this.controlPlane,
      spec: merged(merged(REQUIRED_SPEC, { ...spec, releaseImage: release.image }), changes),
    });
    await this.management.apply({ ...this.capiCluster, spec: { paused: false } });
  }

  writeKubeconfig(user = this.guest.server.admin, url) {
    return this.writeSecret(`${this.infraID}-kubeconfig`, this.guest.kubeconfigText(user, url));
  }

  writeSecret(name, value, labels) {
    return this.management.apply({
      ...merged(this.here('Secret', name), { metadata: { labels } }),
      data: { value: base64(value) },
    });
  }

  /** A new token, in the same Secret; unless HyperShift has refused the NodePool, and so leaves that Secret as it is. */
  async rotate() {
    if (this.surroundings?.refused.size) return undefined;
    this.issued.push(ignition(this.config));
    return this.writeSecret(this.secret, this.userData);
  }

  /** Makes the Secret look as if it was last written hours ago, and gives that time. */
  async ageToken(hours) {
    const secret = await this.management.get(this.here('Secret', this.secret));
    const time = new Date(Date.now() - hours * 3_600_000).toISOString().replace(/\.\d+/, '');
    // The server ignores a change of the time alone.
    const managedFields = secret.metadata.managedFields.map((each) => ({ ...each, time, manager: 'earlier' }));
    await this.management.patch(secret, { metadata: { managedFields } });
    return time;
  }

  /** A new release: another userData Secret, and the MachineDeployment turned to it. */
  async release(ami = AMIS.amd64, version = '4.18.3') {
    this.config = randomBytes(4).toString('hex');
    this.secret = `user-data-${this.name}-karpenter-${this.config}`;
    await this.rotate();
    await this.machines(ami, version);
  }

  async machines(ami, version = '4.18.3', suffix = '', secret = this.secret) {
    const name = `${this.name}-karpenter${suffix}`;
    const template = this.here(
      'AWSMachineTemplate',
      `${name}-${randomBytes(3).toString('hex')}`,
      'infrastructure.cluster.x-k8s.io/v1beta2',
    );
    await this.management.apply({
      ...template,
      spec: { template: { spec: { instanceType: 'm5.large', ami: { id: ami } } } },
    });
    const group =
      this.capi === 'v1beta1' ? { apiVersion: template.apiVersion } : { apiGroup: 'infrastructure.cluster.x-k8s.io' };
    const infrastructureRef = { ...group, kind: template.kind, name: template.metadata.name };
    const [clusterName, bootstrap] = [this.infraID, { dataSecretName: secret }];
    await this.management.apply({
      ...this.here('MachineDeployment', name, this.capiCluster.apiVersion),
      spec: {
        clusterName,
        replicas: 0,
        selector: { matchLabels: { name } },
        template: { spec: { clusterName, version, bootstrap, infrastructureRef } },
      },
    });
  }

  async access() {
    const secret = await this.management.get(this.here('Secret', 'hcp-karpenter-access'));
    return secret && Object.fromEntries(Object.entries(secret.data).map(([key, value]) => [key, unbase64(value)]));
  }

  /** The guest, with no more than the token that Karpenter's pod mounts. */
  async asKarpenter() {
    return this.guest.withToken((await this.access())['guest-token']);
  }

  async finalizers() {
    return (await this.management.get(this.controlPlane))?.metadata.finalizers ?? [];
  }
}

/** A cluster whose control plane is up and whose directory is synced, with an empty guest and no agent yet. */
export async function synced({ settings, documents, kubectl, controlPlane, boot = true, ...options } = {}) {
  const cluster = new Hosted(options);
  await Promise.all([cluster.emptyGuest(), cluster.createControlPlane(controlPlane)]);
  await Promise.all([
    cluster.sync({ settings, documents, kubectl }),
    cluster.writeKubeconfig(),
    boot && cluster.release(),
  ]);
  return cluster;
}

/** The same, with an agent that is ready. */
export async function running(options) {
  const cluster = await synced(options);
  await cluster.startAgent(options?.agent);
  await cluster.ready();
  return cluster;
}
