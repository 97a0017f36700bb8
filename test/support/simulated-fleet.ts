// A fleet in which a cluster is a few named values, for driving the rollout's decision through many histories.
import { emptyLedger } from '../../core/contract/ledger.ts';
import { decide } from '../../delivery/rollout/decide.ts';

const RINGS = ['canary', 'early', 'rest'];
const revisionOf = (values) => JSON.stringify(values);
const partsOf = (from, to) =>
  Object.keys(to).flatMap((field) => (from[field] === to[field] ? [] : `${field}.${to[field]}`));
const partsIn = (values) => partsOf({}, values);

export class SimulatedFleet {
  now = 0;
  /** By part: `probe` if no node joins with it, or after how many milliseconds a cluster fails with it. */
  flaws = new Map();
  /** The parts that have been found to fail, since the last --retry. */
  failed = new Set();
  /** By part: the rings in which a cluster has really been Ready with it for a whole soak. */
  shown = new Map();
  isApiDown = false;
  #versions = 0;

  constructor(random) {
    this.random = random;
    const pace = {
      soakSeconds: this.pick([0, 60, 600]),
      maxUnhealthy: this.pick([0, 0, 1]),
      batchSize: this.pick([undefined, 2]),
    };
    this.policy = {
      rings: RINGS.map((name) => ({ name, ...pace })),
      timeoutSeconds: 1800,
      probe: 'first',
      onFailure: this.pick(['rollback', 'halt']),
    };
    const first = { release: 0, level: 0, limit: 0 };
    this.clusters = Array.from({ length: this.pick([3, 5, 8]) }, (_, i) => ({
      key: `local/ns/c${i}`,
      ring: RINGS[Math.min(Math.floor(i / this.pick([1, 2])), 2)],
      running: first,
      since: {},
      // Each agent's clock is wrong in its own way.
      skewMs: this.pick([0, -700_000, 700_000]),
      readySince: 0,
    }));
    const values = Object.fromEntries(this.clusters.map(({ key }) => [key, first]));
    this.sources = [values];
    this.commits = [{ values, ledger: emptyLedger() }];
  }

  pick = (items) => items[Math.floor(this.random() * items.length)];

  get tip() {
    return this.commits.at(-1);
  }

  /** A commit to the fleet directory: a new value or an earlier one, for all clusters or for one. */
  commitSource() {
    const field = this.pick(['release', 'level', 'limit']);
    const isRevert = this.random() < 0.25;
    const value = isRevert ? this.pick(this.sources)[this.clusters[0].key][field] : ++this.#versions;
    const flaw = this.pick([undefined, undefined, undefined, 0, 900_000, field === 'release' ? 'probe' : undefined]);
    if (!isRevert && flaw !== undefined) this.flaws.set(`${field}.${value}`, flaw);
    const only = this.random() < 0.3 && this.pick(this.clusters).key;
    const change = ([key, values]) => [key, only && only !== key ? values : { ...values, [field]: value }];
    this.sources.push(Object.fromEntries(Object.entries(this.sources.at(-1)).map(change)));
  }

  #isBroken({ running, since }) {
    return partsIn(running).some(
      (part) =>
        this.flaws.has(part) && (this.flaws.get(part) === 'probe' || this.now - since[part] >= this.flaws.get(part)),
    );
  }

  /** Lets time pass, in which the engine syncs the clusters that it can reach. */
  advance(ms) {
    for (const cluster of this.clusters) {
      const wanted = cluster.isStuck ? cluster.running : this.tip.values[cluster.key];
      for (const part of partsOf(cluster.running, wanted)) cluster.since[part] = this.now;
      cluster.running = wanted;
    }
    this.#noteHealth();
    this.now += ms;
    this.#noteHealth();
  }

  #noteHealth() {
    for (const cluster of this.clusters) {
      const isReady = !this.#isBroken(cluster) && !cluster.isDown;
      if (isReady && !cluster.wasReady) cluster.readySince = this.now;
      cluster.wasReady = isReady;
      for (const part of isReady ? partsIn(cluster.running) : [])
        if (
          this.now - Math.max(cluster.since[part] ?? 0, cluster.readySince) >=
          this.policy.rings[0].soakSeconds * 1000
        )
          this.shown.set(part, (this.shown.get(part) ?? new Set()).add(cluster.ring));
    }
  }

  observe = ({ id }) => {
    this.#noteHealth();
    const cluster = this.clusters.find(({ key }) => key === `local/${id}`);
    if (this.isApiDown) return { error: 'No answer.' };
    if (cluster.isUnseen) return {};
    const { probe } = this.tip.ledger;
    const isProbed = probe?.cluster === cluster.key && !cluster.isStuck && !cluster.isDown;
    const result = isProbed && (this.flaws.get(probe.trials[0].digest) === 'probe' ? 'Failed' : 'Passed');
    const reason = (cluster.isDown && 'AgentDown') || (cluster.wasReady ? 'Ready' : 'NoAvailablePod');
    const lastTransitionTime = new Date(cluster.readySince + cluster.skewMs).toISOString();
    const revision = revisionOf(cluster.running);
    return {
      row: {
        ready: cluster.wasReady,
        reason,
        agentAlive: !cluster.isDown,
        revision,
        syncedRevision: revision,
        conditions: [{ type: 'Ready', status: cluster.wasReady ? 'True' : 'False', reason, lastTransitionTime }],
        probe: isProbed ? { id: probe.id, result, removed: true, trial: 0, instances: [] } : undefined,
      },
    };
  };

  /** What a run with this commit of the fleet directory decides now. */
  decide(source, request) {
    const { values, ledger } = this.tip;
    const clusters = this.clusters.map(({ key, ring }) => {
      const parts = partsOf(values[key], source[key]);
      const nodeParts = parts.filter((part) => part.startsWith('release'));
      const change = { parts, nodeParts, lines: parts, replacesNodes: nodeParts.length > 0 };
      const probes = nodeParts.map((digest) => [{ label: digest, digest }]);
      const pending = parts.length
        ? { action: 'changed', revision: revisionOf(source[key]), change, probes, takesOrders: true }
        : undefined;
      const entry = { id: key.slice(6), managementCluster: 'local', state: 'active' };
      return { key, name: key, ring, entry, revision: revisionOf(values[key]), pending };
    });
    const tip = String(this.commits.length - 1);
    const state = {
      ledger,
      clusters,
      policy: this.policy,
      refusals: [],
      target: revisionOf(source),
      tip,
      observe: this.observe,
      now: this.now,
    };
    return { ...decide({ ...state, request: { consent: () => true, ...request } }), source, tip, request };
  }

  /** Lands a commit unless the branch has moved since it was decided. Gives the rules that it breaks. */
  land({ actions, ledger, source, tip, subject, request }) {
    if (Number(tip) !== this.commits.length - 1) return [];
    const values = { ...this.tip.values };
    if (request?.retry) this.failed.clear();
    const broken = [];
    for (const { type, cluster } of actions) {
      const { key } = cluster;
      if (type === 'restore') values[key] = this.commits[this.tip.ledger.clusters[key].tried.base].values[key];
      if (type === 'publish' && ledger.clusters[key].phase !== 'returning')
        broken.push(...this.#check(cluster, source, ledger));
      if (type === 'publish') values[key] = source[key];
    }
    for (const { parts } of ledger.failures) for (const part of parts) this.failed.add(part);
    this.commits.push({ values, ledger: JSON.parse(JSON.stringify(ledger)), subject });
    return broken;
  }

  #check({ key, ring, pending }, source) {
    const waitsFor = (part, earlier) =>
      this.clusters.some(
        (other) => other.ring === earlier && partsOf(this.tip.values[other.key], source[other.key]).includes(part),
      ) ||
      this.clusters.some(
        (other) => other.ring === earlier && partsIn(this.tip.values[other.key]).includes(part) && !part.endsWith('.0'),
      );
    return pending.change.parts.flatMap((part) => [
      ...(this.failed.has(part) ? [`${key} gets ${part}, which has failed`] : []),
      ...(this.flaws.get(part) === 'probe' ? [`${key} gets ${part} without a probe`] : []),
      ...RINGS.slice(0, RINGS.indexOf(ring))
        .filter((earlier) => waitsFor(part, earlier) && !this.shown.get(part)?.has(earlier))
        .map((earlier) => `${key} gets ${part}, which ${earlier} has not proved`),
    ]);
  }
}
