// A guest on paper: nodes, pods, a scheduler and Karpenter, with a clock. It knows which change is bad, and the guard does not.
import { newProgress, recoverProgress } from '../../sync/replacement/changes.ts';
import { decide } from '../../sync/replacement/decide.ts';
import { NOW, pod, POOL, SETTINGS } from './guard.ts';

const TICK_MS = 20_000;
const MINUTE = 60_000;
const iso = (time) => new Date(time).toISOString();

export class GuardWorld {
  now = NOW;
  nodes = [];
  pods = [];
  /** For each old node that has gone: the workloads that it ran when Karpenter took it. */
  lost = [];
  verdicts = new Set();
  #made = 0;

  /** `fault` is `none`, `workload` (the victim crashes on new nodes) or `init` (new nodes never initialize). */
  constructor(random, fault) {
    const upTo = (most) => Math.floor(random() * (most + 1));
    Object.assign(this, { random, upTo, fault, room: 2 + upTo(3), budget: 1 + upTo(4) });
    this.apps = Array.from({ length: 1 + upTo(5) }, (_, i) => ({
      name: `app${i}`,
      replicas: 1 + upTo(4),
      // All but the first, which is the victim, may be slow to start, or broken wherever they run.
      startMinutes: i && random() < 0.2 ? 5 + upTo(30) : upTo(3),
      isBroken: i > 0 && random() < 0.15,
    }));
    const all = this.apps.flatMap((app) => Array(app.replicas).fill(app)).sort(() => random() - 0.5);
    for (const [i, app] of all.entries()) {
      if (i % this.room === 0)
        this.nodes.push({
          name: `old${i}`,
          launchedAt: NOW - 9e7,
          readyAt: NOW - 9e7,
          isOld: true,
          mark: 'held',
          skips: upTo(9) === 0 ? 40 : 0,
        });
      this.pods.push({
        app,
        name: `p${this.#made++}`,
        node: this.nodes.at(-1),
        createdAt: NOW - 9e7,
        placedAt: NOW - 9e7,
      });
    }
    this.progress = newProgress(iso(NOW), {});
  }

  #launch() {
    const joinedAt = this.now + this.upTo(10) * MINUTE;
    const node = {
      name: `new${this.#made++}`,
      launchedAt: this.now,
      joinedAt,
      readyAt: this.fault === 'init' ? Infinity : joinedAt,
    };
    this.nodes.push(node);
    return node;
  }

  #hasRoom = (node) =>
    node.readyAt <= this.now && !node.successor && this.pods.filter((each) => each.node === node).length < this.room;

  /** Karpenter launches a successor first, and gives up on it after a while. It may also pass over a node for some time. */
  #disrupt(node) {
    if (!node.successor) {
      if (!['released', 'empty'].includes(node.mark) || node.skips-- > 0 || this.random() < 0.3) return;
      node.successor = node.mark === 'empty' ? { readyAt: 0 } : this.#launch();
    }
    if (node.successor.readyAt > this.now) return;
    const own = this.pods.filter((each) => each.node === node);
    this.lost.push(own.map(({ app }) => app.name));
    this.nodes = this.nodes.filter((each) => each !== node);
    for (const each of own) Object.assign(each, { node: undefined, createdAt: this.now, name: `p${this.#made++}` });
  }

  #schedule() {
    for (const each of this.pods.filter(({ node }) => !node)) {
      const free = this.nodes.filter(this.#hasRoom);
      Object.assign(each, { node: free[this.upTo(free.length - 1)], placedAt: this.now });
    }
    if (this.pods.some(({ node }) => !node) && this.nodes.every(({ readyAt }) => readyAt <= this.now)) this.#launch();
  }

  isDown = ({ app, node }) => app.isBroken || (this.fault === 'workload' && app === this.apps[0] && !node?.isOld);

  #describePod(each) {
    const { app, name, node, createdAt, placedAt } = each;
    const readyAt = node && !this.isDown(each) ? placedAt + app.startMinutes * MINUTE : Infinity;
    const isReady = readyAt <= this.now;
    // Most pods are as they were a tick ago.
    const state = `${node?.name} ${placedAt} ${isReady}`;
    if (each.described?.state === state) return each.described.facts;
    const conditions = [
      { type: 'PodScheduled', status: node ? 'True' : 'False', lastTransitionTime: iso(placedAt) },
      { type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: iso(isReady ? readyAt : placedAt) },
    ];
    const startupProbe = app.startMinutes >= 5 ? { periodSeconds: 60, failureThreshold: app.startMinutes } : undefined;
    const facts = pod(app.name, {
      metadata: { name, creationTimestamp: iso(createdAt) },
      spec: { nodeName: node?.name, containers: [{ startupProbe }] },
      status: { conditions },
    });
    each.described = { state, facts };
    return facts;
  }

  #describeNodes() {
    const { now } = this;
    return this.nodes.map((node) => ({
      name: node.name,
      pool: 'general',
      launchedAt: node.launchedAt,
      initializedAt: node.readyAt <= now ? node.readyAt : undefined,
      uninitialized: node.joinedAt <= now && now < node.readyAt ? 'NodeNotReady' : undefined,
      isOld: !!node.isOld,
      isDrifted: !!node.isOld,
      isReleased: node.mark === 'released',
      isTaken: !!node.successor,
      pods: this.pods.filter((each) => each.node === node).map((each) => this.#describePod(each)),
      readAt: now,
    }));
  }

  loseStatus() {
    if (this.nodes.some(({ mark }) => mark))
      this.progress = recoverProgress(newProgress(iso(NOW), {}), this.#describeNodes());
  }

  step({ stop } = {}) {
    this.now += TICK_MS;
    for (const node of this.nodes.filter(({ isOld }) => isOld)) this.#disrupt(node);
    this.#schedule();
    const { progress, marks } = decide({
      now: this.now,
      settings: SETTINGS,
      progress: this.progress,
      isStored: true,
      nodes: this.#describeNodes(),
      pools: new Map([['general', { ...POOL, budget: this.budget }]]),
      pending: this.pods.filter(({ node }) => !node).map((each) => this.#describePod(each)),
      budgets: new Map(),
      stop,
    });
    // What a later agent gets is what the status holds.
    this.progress = JSON.parse(JSON.stringify(progress));
    this.verdicts.add(progress.state);
    for (const node of this.nodes) node.mark = marks.get(node.name);
  }
}
