// Stands in for Karpenter's provisioning and disruption: it launches nodes for pods, and replaces drifted nodes within
// each pool's budget, the replacement first. It heeds do-not-disrupt on Nodes and pods, and the pods' disruption budgets.
import { setTimeout as delay } from 'node:timers/promises';
import { ignoring, ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { karpenterTags, launchInstance } from './aws.ts';
import { defer } from './cleanup.ts';
import { condition } from './controller.ts';
import { driftBudget, roomIn } from './karpenter-rules.ts';
import { Workloads } from './workloads.ts';

const POOL = 'karpenter.sh/nodepool';
const PASS_MS = 150;
const TAINT = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };
const isDrifted = (claim) => claim.status?.conditions?.some(({ type }) => type === 'Drifted');

const isInitialized = (claim) =>
  !claim.status.conditions.some(({ type, status }) => type === 'Initialized' && status !== 'True');

/** The configuration that a node has booted with, as its userData names it. */
export const configOf = (node) => node.metadata.labels['example.com/config'];

export class Disruption {
  /** The names of the nodes that were disrupted for drift, in order. */
  replaced = [];
  /** How long a node takes to join, the nodes that it never takes, and whether a new node keeps its startup taint. */
  joinMs = 0;
  skips = new Set();
  staysUninitialized = () => false;
  #stopped = false;
  #error;
  #abandoned = [];

  /** Gives the cluster these apps, and waits until they run. */
  static async start(cluster, apps) {
    const self = Object.assign(new Disruption(), {
      cluster,
      guest: cluster.guest,
      workloads: new Workloads(cluster.guest),
    });
    await self.workloads.start();
    self.workloads.apps = new Map(Object.entries(apps));
    cluster.karpenter.drain = (node) => self.workloads.drain(node);
    const loop = self.#loop().catch((error) => (self.#error = error));
    defer(() => ((self.#stopped = true), loop));
    await self.allRunning();
    return self;
  }

  nodes = async () =>
    (await this.guest.list(ref('Node'))).filter(({ metadata }) => metadata.labels?.[POOL] && configOf({ metadata }));

  /** Waits until every pod has a node, and no node is on its way out. */
  allRunning() {
    const wanted = [...this.workloads.apps.values()].reduce((sum, { replicas }) => sum + replicas, 0);
    return until('every pod to run', async () => {
      if (this.#error) throw this.#error;
      const [pods, claims] = await Promise.all([this.workloads.pods(), this.guest.list(ref('NodeClaim'))]);
      return (
        pods.filter(({ status }) => status.phase === 'Running').length === wanted &&
        !claims.some(({ metadata }) => metadata.deletionTimestamp)
      );
    });
  }

  async #loop() {
    while (!this.#stopped) {
      await this.#pass().catch(ignoring(404, 409));
      await delay(PASS_MS);
    }
  }

  async #pass() {
    const [pools, claims] = await Promise.all([this.guest.list(ref('NodePool')), this.guest.list(ref('NodeClaim'))]);
    const open = pools.find((pool) => roomIn(pool, claims));
    if ((await this.workloads.step(await this.nodes())) && open) return this.launch(open);
    for (const pool of pools) {
      const going = claims.find(
        ({ metadata }) => metadata.labels?.[POOL] === pool.metadata.name && !metadata.deletionTimestamp,
      );
      const fits = roomIn(
        pool,
        claims.filter((claim) => claim !== going),
      );
      await this.#disruptOne(pool, fits ? pool : open);
    }
  }

  /** As Karpenter does when a successor has not initialized in ten minutes. */
  async giveUp() {
    for (const node of this.#abandoned.splice(0))
      await this.guest.patch(node, { spec: { taints: node.spec.taints ?? [] } });
  }

  async launch(pool) {
    const { karpenter, infraID } = this.cluster;
    const finish = await karpenter.beginLaunch(pool.metadata.name);
    const nodeClass = await this.guest.get(ref('EC2NodeClass', pool.spec.template.spec.nodeClassRef.name));
    const instance = await launchInstance(karpenterTags(infraID));
    const claim = await finish(instance);
    const labels = {
      [POOL]: pool.metadata.name,
      'example.com/config': /VersionHash","value":"(\w+)/.exec(nodeClass.spec.userData)[1],
    };
    // What a claim is annotated with while it boots reaches its Node.
    const annotations = Object.fromEntries(
      Object.entries((await this.guest.get(claim)).metadata.annotations).filter(([key]) => !key.includes('hash')),
    );
    await delay(this.joinMs);
    const metadata = { name: instance.name, labels, annotations };
    const isStuck = this.staysUninitialized({ metadata });
    const spec = { taints: isStuck ? [{ key: 'example.com/starting', effect: 'NoSchedule' }] : [] };
    await this.guest.create({ ...ref('Node'), metadata, spec, status: { conditions: [condition('Ready')] } });
    const initialized = condition('Initialized', isStuck ? { status: 'Unknown', reason: 'StartupTaintsExist' } : {});
    await this.guest.setStatus(claim, {
      nodeName: instance.name,
      conditions: [...claim.status.conditions, initialized],
    });
    return !isStuck;
  }

  async #disruptOne(pool, successor) {
    // The claims are read first. A Node that is read later has every hold that came before the claim drifted.
    const claims = (await this.guest.list(ref('NodeClaim'))).filter(
      ({ metadata }) => metadata.labels?.[POOL] === pool.metadata.name,
    );
    const leaving = claims.filter(({ metadata }) => metadata.deletionTimestamp).length;
    if (!successor || !claims.some(isDrifted) || leaving >= driftBudget(pool, claims.length)) return;
    const [nodes, pods] = await Promise.all([this.nodes(), this.workloads.pods()]);
    for (const claim of claims.filter((each) => isDrifted(each) && !each.metadata.deletionTimestamp)) {
      const node = nodes.find(({ metadata }) => metadata.name === claim.status.nodeName);
      const own = pods.filter(({ spec }) => spec.nodeName === node?.metadata.name);
      if (!node || node.metadata.annotations?.['karpenter.sh/do-not-disrupt'] === 'true') continue;
      if (
        this.skips.has(node.metadata.name) ||
        !isInitialized(claim) ||
        node.spec.taints?.some(({ key }) => key === TAINT.key)
      )
        continue;
      if (!own.every((pod) => this.workloads.mayEvict(pod, pods))) continue;
      this.replaced.push(node.metadata.name);
      await this.guest.patch(node, { spec: { taints: [...(node.spec.taints ?? []), TAINT] } });
      // The old node stays for as long as its successor is not initialized.
      if (own.length && !(await this.launch(successor))) return void this.#abandoned.push(node);
      return this.guest.remove(claim);
    }
  }
}
