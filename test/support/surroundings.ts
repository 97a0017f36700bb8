// Stands in for the controllers whose reports the agent reads: the Deployment controller, HyperShift's NodePool
// controller, and Karpenter's Lease and readiness controllers. All is healthy until a test calls `change`.
import { createHash } from 'node:crypto';
import { ref } from '../rig/api.ts';
import { condition, Controller, ensureStatus } from './controller.ts';

const LEASE_RENEWAL_MS = 5000;

const digest = (value) => createHash('sha1').update(JSON.stringify(value)).digest('hex').slice(0, 9);
const versionOf = (image) => /:(\d+\.\d+\.\d+)/.exec(image)?.[1] ?? '';
const minorOf = (version) => Number(version.split('.')[1]);
const microTime = (time) => new Date(time).toISOString().replace('Z', '000Z');

function readiness({ metadata }, cause) {
  const observedGeneration = metadata.generation;
  if (!cause) return [condition('Ready', { observedGeneration })];
  const failed = { status: 'False', observedGeneration };
  return [
    condition('Ready', { ...failed, reason: 'UnhealthyDependents', message: `${cause.type}=False` }),
    condition(cause.type, { ...failed, ...cause }),
  ];
}

/** Why HyperShift refuses a NodePool this release. `had` is the version in its status. */
function releaseRefusal(wanted, controlPlane, had) {
  if (wanted.localeCompare(controlPlane, 'en', { numeric: true }) > 0) return `${wanted} is newer than ${controlPlane}`;
  if (had && minorOf(wanted) < minorOf(had)) return `y-stream downgrade from "${had}" to "${wanted}" is not supported`;
}

const NO_AMI = { type: 'AMIsReady', reason: 'AMINotFound', message: 'AMISelector did not match any AMIs' };
const NO_CLASS = { type: 'NodeClassReady', reason: 'NodeClassNotReady', message: 'Its NodeClass is not ready' };

const HEALTHY = {
  /** By Deployment: `down`, `rolling` (only its old pod is available) or `stalled`. */
  pods: {},
  /** By class: the condition that Karpenter finds False. */
  classFaults: {},
  /** Karpenter has a pod, but last renewed its Lease minutes ago. */
  leaseStale: false,
  /** The Lease stays fresh for an hour, however long a loaded machine keeps this process from renewing it. */
  leaseLasts: false,
  /** The Lease is still held by a pod from before Karpenter's last rollout. */
  oldLeader: false,
  /** The Machine Config Operator's complaint, if it can build no payload from a boot pool's configuration. */
  payloadError: undefined,
  /** HyperShift does not get round to its NodePools. */
  hyperShiftIdle: false,
};

export class Surroundings {
  state = HEALTHY;
  /** The boot pools that HyperShift refuses. It no longer renews their userData. */
  refused = new Set();
  #controllers;
  #classes;
  #pools;
  #renewals;
  #replicaSet = 'hcp-karpenter-0';

  constructor(cluster) {
    const { management, guest, controlPlane } = cluster;
    this.cluster = cluster;
    this.#classes = new Controller(guest, ref('EC2NodeClass'), (each) => this.#nodeClass(each));
    this.#pools = new Controller(guest, ref('NodePool'), (each) => this.#pool(each));
    const bootPools = ref('NodePool', 'clusters/', controlPlane?.apiVersion);
    this.#controllers = [
      new Controller(management, cluster.here('Deployment'), (each) => this.#deployment(each)),
      ...(controlPlane ? [new Controller(management, bootPools, (each) => this.#bootPool(each))] : []),
      this.#classes,
      this.#pools,
    ];
    this.#renewals = setInterval(() => this.renewLease(), LEASE_RENEWAL_MS).unref();
  }

  /** Makes these things go wrong, and all else right. */
  async change(faults = {}) {
    this.state = { ...HEALTHY, ...faults };
    await Promise.all([this.renewLease(), ...this.#controllers.map((each) => each.resync())]);
  }

  /** For the fuller stand-in for Karpenter, which writes the status of classes itself. */
  leaveClasses() {
    this.classesLeft = true;
  }

  async stop() {
    clearInterval(this.#renewals);
    await Promise.all(this.#controllers.map((each) => each.stop()));
  }

  renewLease() {
    const { guest, controlPlane, namespace, karpenterStopped } = this.cluster;
    if (karpenterStopped) return undefined;
    const id = `${controlPlane ? 'kube-system' : namespace}/karpenter-leader-election`;
    const renewTime = microTime(
      Date.now() - (this.state.leaseStale ? 120_000 : 0) + (this.state.leaseLasts ? 3_600_000 : 0),
    );
    const pod = `${this.state.oldLeader ? 'hcp-karpenter-earlier' : this.#replicaSet}-x7k2p`;
    const spec = { holderIdentity: `${pod}_4c1f`, leaseDurationSeconds: 15, renewTime };
    return guest.apply({ ...ref('Lease', id, 'coordination.k8s.io/v1'), spec });
  }

  async #deployment(deployment) {
    const { metadata, spec } = deployment;
    const replicaSet = `${metadata.name}-${digest(spec.template)}`;
    if (metadata.name === 'hcp-karpenter' && replicaSet !== this.#replicaSet) {
      this.#replicaSet = replicaSet;
      await this.renewLease();
    }
    const trouble = this.state.pods[metadata.name];
    const available = trouble === 'down' ? 0 : spec.replicas;
    const surge = trouble === 'rolling' || trouble === 'stalled' ? 1 : 0;
    const progress =
      trouble === 'stalled'
        ? {
            status: 'False',
            reason: 'ProgressDeadlineExceeded',
            message: 'ReplicaSet "next" has timed out progressing.',
          }
        : { reason: 'NewReplicaSetAvailable', message: `ReplicaSet "${replicaSet}" has successfully progressed.` };
    return ensureStatus(this.cluster.management, deployment, {
      observedGeneration: metadata.generation,
      replicas: spec.replicas + surge,
      updatedReplicas: spec.replicas,
      readyReplicas: available,
      availableReplicas: available,
      conditions: [condition('Progressing', progress)],
    });
  }

  async #bootPool(pool) {
    const { management, name } = this.cluster;
    if (pool.spec.clusterName !== name || this.state.hyperShiftIdle) return;
    const { spec } = await management.get(this.cluster.controlPlane);
    const [wanted, controlPlane] = [pool.spec.release.image, spec.releaseImage].map(versionOf);
    const message = releaseRefusal(wanted, controlPlane, pool.status?.version);
    this.refused[message ? 'add' : 'delete'](pool.metadata.name);
    if (!message) await this.cluster.issueBootData?.(pool);
    const seen = { observedGeneration: pool.metadata.generation, message: 'As expected' };
    const { payloadError } = this.state;
    await ensureStatus(management, pool, {
      version: message ? pool.status?.version : wanted,
      conditions: [
        condition('ValidReleaseImage', {
          ...seen,
          ...(message && { status: 'False', reason: 'ValidationFailed', message }),
        }),
        // HyperShift leaves this status empty if no payload can be built, and issues userData all the same.
        condition('ValidGeneratedPayload', {
          ...seen,
          ...(payloadError && { status: '', reason: 'InvalidConfig', message: payloadError }),
        }),
        condition('AllMachinesReady', { ...seen, status: 'False', message: 'NodePool set to no replicas' }),
      ],
    });
  }

  async #nodeClass(nodeClass) {
    const cause = nodeClass.spec.amiSelectorTerms?.length ? this.state.classFaults[nodeClass.metadata.name] : NO_AMI;
    void this.#pools.resync();
    if (!this.classesLeft)
      await ensureStatus(this.cluster.guest, nodeClass, { conditions: readiness(nodeClass, cause) });
  }

  #pool(pool) {
    const [ready] = pool.status?.conditions ?? [];
    const { generation } = pool.metadata;
    // Karpenter's controllers answer a new spec one by one, and until the last has, the pool is not known to be ready.
    if (ready?.status === 'True' && ready.observedGeneration !== generation) {
      const conditions = [
        condition('Ready', { status: 'Unknown', reason: 'ReconcilingDependents', observedGeneration: generation }),
      ];
      return ensureStatus(this.cluster.guest, pool, { conditions });
    }
    const nodeClass = this.#classes.objects.get(pool.spec.template.spec.nodeClassRef.name);
    const usable = nodeClass?.status?.conditions?.[0].status === 'True';
    return ensureStatus(this.cluster.guest, pool, { conditions: readiness(pool, usable ? undefined : NO_CLASS) });
  }
}
