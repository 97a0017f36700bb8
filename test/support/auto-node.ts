// A hosted cluster as HyperShift's AutoNode has it.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { crdsFor } from '../../core/karpenter/crds.ts';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { anotherServer, clusters } from '../rig/servers.ts';
import { hasUpstream, SHARED, standIn, upstream } from '../rig/upstream.ts';
import { defer } from './cleanup.ts';
import { issueBootDataForPools } from './cloud.ts';
import { kustomized } from './cluster.ts';
import { condition } from './controller.ts';
import { ACCOUNT, classRef, cliJson, fleet, merged, nodePool, release, writeFiles, yaml } from './fleet.ts';
import { Hosted, ignition, REQUIRED_SPEC } from './hosted.ts';
import { HASH, Karpenter, newClaim, VERSION } from './karpenter.ts';
import { kubeProxy } from './proxy.ts';
import { renderDir } from './render.ts';

const OPENSHIFT = 'karpenter.hypershift.openshift.io/v1';
export const openshiftClass = (name, version = 'v1') =>
  ref('OpenshiftEC2NodeClass', name, OPENSHIFT.replace(/v1$/, version));
export const THEIR_POLICY = ref('ValidatingAdmissionPolicy', 'karpenter.ec2nodeclass.hypershift.io');
export const THEIR_BINDING = ref('ValidatingAdmissionPolicyBinding', 'karpenter-binding.ec2nodeclass.hypershift.io');

function forkCrds() {
  const dir = 'hypershift/autonode';
  if (hasUpstream) return readdirSync(join(SHARED, 'upstream', dir)).flatMap((file) => upstream(`${dir}/${file}`));
  return [...crdsFor('1.14.1'), merged(standIn(OPENSHIFT, 'OpenshiftEC2NodeClass'), { spec: { scope: 'Cluster' } })];
}

/** Serves OpenshiftEC2NodeClass in this version alone. Up to OpenShift 4.22 that is v1beta1. */
const servedAs = (name) => (crd) =>
  crd.spec.names.kind === 'OpenshiftEC2NodeClass'
    ? merged(crd, { spec: { versions: [{ ...crd.spec.versions[0], name }] } })
    : crd;

async function addClass({ guest, infraID, classVersion }, name, kubelet) {
  const finalizers = ['ec2-nodeclass-finalizer', 'karpenter-kubelet-config-finalizer'].map(
    (each) => `hypershift.openshift.io/${each}`,
  );
  const owner = await guest.create(
    merged(openshiftClass(name, classVersion), { metadata: { finalizers }, spec: { kubelet, monitoring: 'Detailed' } }),
  );
  await guest.setStatus(owner, { releaseImage: release('4.18.3') });
  const metadata = {
    annotations: { [HASH]: `fork-${name}`, [VERSION]: 'v5' },
    finalizers: ['karpenter.k8s.aws/termination'],
    ownerReferences: [
      { apiVersion: owner.apiVersion, kind: owner.kind, name, uid: owner.metadata.uid, controller: true },
    ],
  };
  const spec = {
    userData: ignition('theirs'),
    amiFamily: 'Custom',
    amiSelectorTerms: [{ id: AMIS.amd64 }, { id: AMIS.arm64 }],
    instanceProfile: 'auto-node',
    subnetSelectorTerms: [
      { tags: { 'kubernetes.io/role/internal-elb': '1', [`kubernetes.io/cluster/${infraID}`]: '*' } },
    ],
    securityGroupSelectorTerms: [{ tags: { 'karpenter.sh/discovery': infraID } }],
    blockDeviceMappings: [
      { deviceName: '/dev/xvda', ebs: { volumeSize: '120Gi', volumeType: 'gp3', encrypted: true } },
    ],
    detailedMonitoring: true,
    kubelet: kubelet && { maxPods: kubelet.maxPods },
  };
  await guest.create({ ...merged(ref('EC2NodeClass', name), { metadata }), spec });
  await guest.create(nodePool(name, { spec: { template: { spec: { nodeClassRef: classRef(name) } } } }));
}

/** Twenty claims in the classes `default` and `dense`. The one named `drifted` is from an earlier spec. */
async function addClaims({ guest }) {
  await Promise.all(
    Array.from({ length: 20 }, async (_, i) => {
      const own = i % 2 ? 'dense' : 'default';
      const metadata = {
        labels: { 'karpenter.sh/nodepool': own },
        annotations: { [HASH]: i ? `fork-${own}` : 'fork-earlier', [VERSION]: 'v5' },
      };
      const claim = await guest.create(newClaim(i ? `claim-${i}` : 'drifted', metadata, classRef(own)));
      await guest.setStatus(claim, {
        imageID: AMIS.amd64,
        conditions: [condition('Launched'), ...(i ? [] : [condition('Drifted')])],
      });
    }),
  );
}

async function addPolicy({ guest }) {
  const resourceRules = [
    {
      apiGroups: ['karpenter.k8s.aws'],
      apiVersions: ['*'],
      operations: ['CREATE', 'UPDATE', 'DELETE'],
      resources: ['ec2nodeclasses'],
    },
  ];
  const expression =
    "request.userInfo.username == 'system:hosted-cluster-config' || (request.operation == 'UPDATE' && object.spec == oldObject.spec)";
  await guest.create({ ...THEIR_POLICY, spec: { matchConstraints: { resourceRules }, validations: [{ expression }] } });
  await guest.create({
    ...THEIR_BINDING,
    spec: { policyName: THEIR_POLICY.metadata.name, validationActions: ['Deny'] },
  });
}

export class AutoNodeCluster extends Hosted {
  karpenterStopped = true;

  /** It has a guest of its own, since the fork's CRDs would disturb other tests. */
  static async start(classVersion = 'v1') {
    const cluster = new AutoNodeCluster({
      servers: { ...clusters(), guest: await anotherServer('guest') },
      cluster: { metadata: { annotations: undefined } },
    });
    const { management, guest, source } = Object.assign(cluster, { classVersion });
    await Promise.all([cluster.createControlPlane(), guest.establish(forkCrds().map(servedAs(classVersion)))]);
    const roleARN = `arn:aws:iam::${ACCOUNT}:role/auto-node`;
    const autoNode = { provisionerConfig: { name: 'Karpenter', karpenter: { platform: 'AWS', aws: { roleARN } } } };
    cluster.live = await management.apply(
      merged(source, { spec: { ...merged(REQUIRED_SPEC, source.spec), autoNode } }),
    );
    defer(() => management.remove(cluster.live));
    await Promise.all([
      addClass(cluster, 'default'),
      addClass(cluster, 'dense', { maxPods: 400, podPidsLimit: 8192 }),
      cluster.writeKubeconfig(),
    ]);
    await Promise.all([
      addClaims(cluster),
      addPolicy(cluster),
      guest.create(ref('ServiceAccount', 'kube-system/karpenter')),
    ]);
    issueBootDataForPools(cluster);
    cluster.dir = writeFiles({ 'fleet.yaml': `# Ours.\n${yaml(fleet())}` });
    return cluster;
  }

  adopt = (...flags) =>
    cliJson(['adopt', this.dir, '--cluster', this.id, '--kubeconfig', this.management.kubeconfig(), ...flags]);

  /** Applies what the fleet directory now renders. */
  async syncDirectory() {
    this.tree = renderDir(this.dir);
    for (const object of kustomized(this.tree, `clusters/local/${this.id}`))
      await this.management.apply(object, 'fieldManager=kubectl&force=true');
  }
}

/** Starts an agent that is killed at random, just after one of its writes has reached the guest, and started again. Gives a function that ends this. */
export async function startAgentUnderKills(cluster, random) {
  const proxy = await kubeProxy(cluster.guest);
  await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, proxy.url);
  let kills = 0;
  let restart;
  proxy.intercept = async (request, response) => {
    if (request.method === 'GET' || request.url.includes('/token') || restart || random() > 0.15) return false;
    restart = request.forward().then(async (answer) => {
      answer.resume();
      await cluster.agent.stop();
      response.destroy();
      kills++;
      await cluster.startAgent();
      restart = undefined;
    });
    return true;
  };
  await cluster.startAgent();
  return async () => {
    proxy.intercept = undefined;
    await restart;
    return kills;
  };
}

/** Starts the double of Karpenter as a pod would start: as soon as it has its Secret and its rights. */
export async function startKarpenterOnAccess(cluster) {
  await until("Karpenter's access", async () => (await cluster.asKarpenter()).list(ref('NodeClaim')), 120);
  return Karpenter.start(cluster);
}
