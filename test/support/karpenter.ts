// Stands in for Karpenter's hash, status, drift and termination controllers, with their lagging caches.
import { setTimeout as delay } from 'node:timers/promises';
import { ignoring, ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { terminateInstance } from './aws.ts';
import { defer } from './cleanup.ts';
import { condition } from './controller.ts';
import { classRef } from './fleet.ts';
import { classHash, meetsRequirements, NODE_CPUS, poolHash, roomIn } from './karpenter-rules.ts';

export const HASH = 'karpenter.k8s.aws/ec2nodeclass-hash';
export const VERSION = `${HASH}-version`;
export const TERMINATION = 'karpenter.sh/nodeclaim-termination-timestamp';
const POOL_HASH = 'karpenter.sh/nodepool-hash';
const CURRENT = 'v5';

const annotationsOf = (object) => object.metadata.annotations ?? {};
const has = (claim, type) => !!claim.status?.conditions?.some((each) => each.type === type);
const guarded = ({ metadata: { resourceVersion } }, patch) => ({
  ...patch,
  metadata: { ...patch.metadata, resourceVersion },
});

export const newClaim = (name, metadata, nodeClassRef = classRef()) => ({
  ...ref('NodeClaim'),
  metadata: { name, ...metadata },
  spec: { nodeClassRef, requirements: [] },
});

/** A claim as Karpenter leaves it when EC2 refuses its launch: Launched is Unknown, not False. */
export async function refusedClaim(guest, pool) {
  const claim = await guest.create(newClaim(`${pool}-refused`, { labels: { 'karpenter.sh/nodepool': pool } }));
  const refusal = { status: 'Unknown', reason: 'Unauthorized', message: 'not authorized to perform ec2:RunInstances' };
  return guest.setStatus(claim, { conditions: [condition('Launched', refusal)] });
}

/** All that remains of a claim for which EC2 had no capacity: Karpenter deletes it within a second. */
export const reportNoCapacity = (guest) =>
  guest.create({
    ...ref('Event', 'default/general-gone.1'),
    type: 'Warning',
    reason: 'InsufficientCapacityError',
    message: 'NodeClaim general-gone event: all requested instance types were unavailable during launch',
    lastTimestamp: new Date().toISOString().replace(/\.\d+/, ''),
    involvedObject: { apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', name: 'general-gone' },
  });

export class Karpenter {
  /** How late each cache is, in milliseconds. */
  lag = { EC2NodeClass: () => 0, NodeClaim: () => 0 };
  /** The claims that have had the condition Drifted, by every event of an unlagged watch. */
  everDrifted = new Set();
  /** The claims whose pods will not go. */
  stuck = new Set();
  /** If set, evicts what it can from a node, and says whether the node is empty. */
  drain;
  /** Every deletion, in order. */
  deletions = [];
  errors = [];
  #caches = { EC2NodeClass: new Map(), NodeClaim: new Map(), NodePool: new Map() };
  #queues = new Map();
  #pending = 0;
  #stops = [];
  #launched = 0;

  /** `observes` is false for Karpenter 1.0, which writes no observedGeneration. */
  static async start(cluster, { observes = true } = {}) {
    const karpenter = Object.assign(new Karpenter(), {
      api: await cluster.asKarpenter(),
      guest: cluster.guest,
      observes,
    });
    cluster.surroundings?.leaveClasses();
    cluster.karpenterStopped = false;
    defer(
      await cluster.guest.watch(
        ref('NodeClaim'),
        (_, claim) => has(claim, 'Drifted') && karpenter.everDrifted.add(claim.metadata.name),
      ),
    );
    defer(() => karpenter.stop());
    await karpenter.resume();
    await karpenter.settled();
    return karpenter;
  }

  async resume() {
    for (const [kind, cache] of Object.entries(this.#caches)) {
      cache.clear();
      let line = Promise.resolve();
      const receive = (type, object) => {
        const due = Date.now() + (this.lag[kind]?.() ?? 0);
        this.#pending++;
        line = line.then(async () => {
          if (due > Date.now()) await delay(due - Date.now());
          this.#deliver(type, object);
          this.#pending--;
        });
      };
      this.#stops.push(await this.api.watch(ref(kind), receive));
    }
  }

  async stop() {
    for (const stop of this.#stops.splice(0)) stop();
    await until('the double to stop', () => !this.#pending);
  }

  /** Waits until the caches are as the server has it, and all work on them is done. */
  settled() {
    return until('Karpenter to settle', async () => {
      if (this.errors.length) throw this.errors[0];
      const idle = !this.#pending;
      for (const [kind, cache] of Object.entries(this.#caches)) {
        const live = await this.guest.list(ref(kind));
        if (
          live.length !== cache.size ||
          live.some(({ metadata }) => cache.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion)
        )
          return false;
      }
      return idle && !this.#pending;
    });
  }

  /** Waits until every claim has the class's hash and version again, and gives the claims. */
  async restamped(className = 'default') {
    const claims = await until('the claims to be restamped', async () => {
      const [nodeClass, all] = await Promise.all([
        this.guest.get(ref('EC2NodeClass', className)),
        this.guest.list(ref('NodeClaim')),
      ]);
      return (
        all.every(
          (claim) => annotationsOf(claim)[HASH] === classHash(nodeClass) && annotationsOf(claim)[VERSION] === CURRENT,
        ) && all
      );
    });
    await this.settled();
    return claims;
  }

  async drifted() {
    return (await this.guest.list(ref('NodeClaim')))
      .filter((claim) => has(claim, 'Drifted'))
      .map(({ metadata }) => metadata.name);
  }

  /** Makes a claim, and gives a function that finishes its launch with the spec that was read at the start. */
  async beginLaunch(poolName = 'general') {
    const pool = await this.guest.get(ref('NodePool', poolName));
    const ownerReferences = [
      {
        apiVersion: pool.apiVersion,
        kind: pool.kind,
        name: poolName,
        uid: pool.metadata.uid,
        blockOwnerDeletion: true,
      },
    ];
    const { nodeClassRef } = pool.spec.template.spec;
    const nodeClass = await until('a class that is ready', () => {
      const cached = this.#caches.EC2NodeClass.get(nodeClassRef.name);
      return (
        (!this.observes || cached.status.conditions[0].observedGeneration === cached.metadata.generation) && cached
      );
    });
    const claim = await this.api.create(
      newClaim(
        `${poolName}-${++this.#launched}`,
        {
          labels: { 'karpenter.sh/nodepool': poolName, 'kubernetes.io/arch': 'amd64' },
          annotations: { [POOL_HASH]: poolHash(pool) },
          ownerReferences,
          finalizers: ['karpenter.sh/termination'],
        },
        nodeClassRef,
      ),
    );
    return async (instance) => {
      await this.api.patch(claim, { metadata: { annotations: { [HASH]: classHash(nodeClass), [VERSION]: CURRENT } } });
      const providerID = instance && `aws:///us-east-1a/${instance.id}`;
      return this.api.setStatus(claim, {
        providerID,
        imageID: nodeClass.spec.amiSelectorTerms[0].id,
        capacity: { cpu: String(NODE_CPUS) },
        conditions: [condition('Launched')],
      });
    };
  }

  async launch(instance, poolName) {
    return (await this.beginLaunch(poolName))(instance);
  }

  async launchMany(count) {
    await Promise.all(Array.from({ length: count }, () => this.launch()));
    await this.settled();
  }

  /** One batch for more pods than fit: every pool launches at once all that its limits allow. Gives how many were admitted. */
  async burst(most = 40) {
    const [pools, claims] = await Promise.all([this.guest.list(ref('NodePool')), this.guest.list(ref('NodeClaim'))]);
    const names = pools.flatMap((pool) => Array(Math.min(roomIn(pool, claims), most)).fill(pool.metadata.name));
    const launched = await Promise.all(names.map((name) => this.launch(undefined, name).catch(ignoring(403))));
    return launched.filter(Boolean).length;
  }

  #deliver(type, object) {
    const { kind, metadata } = object;
    if (type === 'DELETED') this.#caches[kind].delete(metadata.name);
    else this.#caches[kind].set(metadata.name, object);
    if (type === 'DELETED' && kind !== 'NodePool') this.deletions.push(kind);
    const claims = kind === 'NodeClaim' ? [metadata.name] : this.#caches.NodeClaim.keys();
    for (const name of claims) this.#enqueue('drift', 'NodeClaim', name, (claim) => this.#drift(claim));
    if (kind === 'NodePool') return;
    if (metadata.deletionTimestamp) this.#enqueue('end', kind, metadata.name, (each) => this.#terminate(each));
    else if (kind === 'EC2NodeClass') {
      this.#enqueue('hash', kind, metadata.name, (each) => this.#hash(each));
      this.#enqueue('status', kind, metadata.name, (each) => this.#status(each));
    }
  }

  /** One run at a time for each controller and object. A conflict is retried by the event that caused it. */
  async #enqueue(controller, kind, name, reconcile) {
    const key = `${controller} ${kind} ${name}`;
    const busy = this.#queues.has(key);
    this.#queues.set(key, true);
    if (busy) return;
    this.#pending++;
    while (this.#queues.get(key)) {
      this.#queues.set(key, false);
      const cached = this.#caches[kind].get(name);
      if (cached)
        await reconcile(cached)
          .catch(ignoring(404, 409))
          .catch((error) => this.errors.push(error));
    }
    this.#queues.delete(key);
    this.#pending--;
  }

  /** Sends the keys that differ from the cache, with no precondition. */
  async #annotate(object, wanted) {
    const changed = Object.entries(wanted).filter(([key, value]) => annotationsOf(object)[key] !== value);
    if (changed.length)
      await this.api.patch(object, { metadata: { annotations: Object.fromEntries(changed) } }).catch(ignoring(404));
  }

  async #hash(nodeClass) {
    const stamp = { [HASH]: classHash(nodeClass), [VERSION]: CURRENT };
    if (annotationsOf(nodeClass)[VERSION] !== CURRENT)
      for (const claim of [...this.#caches.NodeClaim.values()])
        if (claim.spec.nodeClassRef.name === nodeClass.metadata.name && annotationsOf(claim)[VERSION] !== CURRENT)
          await this.#annotate(claim, has(claim, 'Drifted') ? { [VERSION]: CURRENT } : stamp);
    await this.#annotate(nodeClass, stamp);
  }

  async #status(nodeClass) {
    const { metadata, spec, status } = nodeClass;
    if (!metadata.finalizers) return this.#addFinalizer(nodeClass);
    const amis = (spec.amiSelectorTerms ?? []).map(({ id }) => ({ id, requirements: [] }));
    const observedGeneration = this.observes ? metadata.generation : undefined;
    if (
      JSON.stringify(amis) === JSON.stringify(status?.amis) &&
      status.conditions[0].observedGeneration === observedGeneration
    )
      return;
    await this.api.patch(
      nodeClass,
      guarded(nodeClass, { status: { amis, conditions: [condition('Ready', { observedGeneration })] } }),
      '/status',
    );
  }

  /** The policy of a drain refuses this, and Karpenter then keeps trying. */
  async #addFinalizer(nodeClass) {
    const { kind, metadata } = nodeClass;
    try {
      await this.api.patch(
        nodeClass,
        guarded(nodeClass, { metadata: { finalizers: ['karpenter.k8s.aws/termination'] } }),
      );
    } catch (error) {
      ignoring(403)(error);
      setTimeout(
        () => this.#stops.length && this.#enqueue('status', kind, metadata.name, (each) => this.#status(each)),
        300,
      );
    }
  }

  async #drift(claim) {
    const nodeClass = this.#caches.EC2NodeClass.get(claim.spec.nodeClassRef.name);
    if (!nodeClass || !has(claim, 'Launched') || claim.metadata.deletionTimestamp) return;
    const [own, theirs] = [annotationsOf(claim), annotationsOf(nodeClass)];
    const byHash =
      !!(own[HASH] && theirs[HASH] && own[VERSION]) && own[VERSION] === theirs[VERSION] && own[HASH] !== theirs[HASH];
    const byAmi = nodeClass.status?.amis?.every(({ id }) => id !== claim.status.imageID) === true;
    const drifted = byHash || byAmi || this.#driftsFromPool(claim);
    if (drifted === has(claim, 'Drifted')) return;
    const conditions = [
      ...claim.status.conditions.filter(({ type }) => type !== 'Drifted'),
      ...(drifted ? [condition('Drifted')] : []),
    ];
    await this.api.patch(claim, guarded(claim, { status: { conditions } }), '/status');
  }

  /** Of a pool's requirements, only those count for which the claim has a label, as a real one has for all. */
  #driftsFromPool({ metadata: { labels = {}, annotations = {} } }) {
    const pool = this.#caches.NodePool.get(labels['karpenter.sh/nodepool']);
    if (!pool || !annotations[POOL_HASH]) return false;
    const requirements = pool.spec.template.spec.requirements.filter(({ key }) => key in labels);
    return (
      annotations[POOL_HASH] !== poolHash(pool) ||
      !meetsRequirements(labels, { spec: { template: { spec: { requirements } } } })
    );
  }

  async #terminate(object) {
    const isForced = Date.parse(annotationsOf(object)[TERMINATION]) <= Date.now();
    if (this.stuck.has(object.metadata.name) && !isForced) return;
    const { providerID, nodeName } = object.status ?? {};
    if (nodeName && this.drain && !(await this.drain(nodeName)) && !isForced)
      return void setTimeout(
        () =>
          this.#stops.length &&
          this.#enqueue('end', object.kind, object.metadata.name, (each) => this.#terminate(each)),
        100,
      );
    if (providerID) await terminateInstance(providerID.split('/').at(-1));
    if (nodeName) await this.api.remove(ref('Node', nodeName));
    await this.api.patch(object, { metadata: { finalizers: null } });
  }
}
