// A fleet in which a cluster's files are a few named values. It drives the rollout's decision, and plays the engine, the
// agents and the workloads. It alone knows which values are bad, and never asks the ledger what has failed.
import * as assert from 'uvu/assert';
import { emptyLedger, ledgerSchema } from '../../core/contract/ledger.ts';
import { describeCause } from '../../delivery/rollout/report/causes.ts';
import { decide } from '../../delivery/rollout/schedule/decide.ts';

export const MINUTE = 60_000;
export const NODE_MS = 2 * MINUTE;
/** `release` and `pools` describe nodes. `freeze` and a higher `limit` are brakes. */
const FIRST = { release: 0, level: 0, pools: 1, limit: 0, freeze: 0, state: 'active' };
export const START = Date.parse('2026-01-01');
const FREEZE = { from: '2026-01-01', until: '2026-01-10', timeZone: 'UTC' };

const versionOf = (files) =>
  files &&
  (files.version ??= Object.keys(FIRST)
    .map((field) => files[field])
    .join('/'));
export const valuesIn = (files) => ['release', 'level'].map((field) => `${field}=${files[field]}`);
const nameIn = (key) => key.slice('local/ns/'.length);

function describeChange(from, to) {
  const changed = Object.keys(FIRST).filter((field) => from[field] !== to[field]);
  const marks = changed.map((field) => `${field}=${to[field]}`);
  const hasRelease = changed.includes('release');
  const removal = to.pools < from.pools ? `pool ${from.pools}` : undefined;
  const brakes = {
    ...(changed.includes('freeze') && { freeze: to.freeze }),
    ...(to.limit > from.limit && { limit: to.limit }),
  };
  return {
    lines: marks,
    marks,
    revision: versionOf(to),
    state: to.state,
    replacement: { freezes: to.freeze ? [FREEZE] : [] },
    setup: `${to.release}/${to.pools}`,
    changesSetup: hasRelease || changed.includes('pools'),
    nodeMark: hasRelease || removal ? `release=${to.release}` : undefined,
    removal,
    probes: hasRelease ? [[{ label: 'a node', digest: `release=${to.release}` }]] : [],
    brakes: Object.keys(brakes).length ? brakes : undefined,
    needsGate: changed.some((field) => !(field in brakes)),
  };
}

/** Every cluster that waits can be told why. */
function requireWords({ obstacles = [] }) {
  for (const { cluster, kind, cause } of obstacles) {
    assert.match(kind, /^(moving|indefinite|blocked|halted|putOff)$/);
    assert.not.match(JSON.stringify(describeCause(cause, cluster.name, 0)), /undefined|NaN|^\{"what":"[^"]*"\}$/);
  }
}

export class SimulatedFleet {
  now = START;
  /** By value, such as `release=2`: `{ after, only, reason }`. With `noNodeJoins`, a probe finds it. */
  flaws = {};
  /** Gives a check's result for a cluster's name. */
  check = () => 'passed';
  /** What has been done to clusters, such as `change a b`. */
  log = [];
  ledger = emptyLedger();
  hasBranch = true;
  /** Whether each ledger is held to its stored format, which is too slow for thousands of histories. */
  isStrict = true;
  /** By number: the files of each cluster. */
  builds = new Map();

  /** `layout` has the rings' clusters, as in `a bc de`. `rings` are the settings of single rings, by index. */
  constructor(layout, { rings = {}, timeoutSeconds = 1800, probe = 'first', onFailure = 'rollback', ...pace } = {}) {
    const groups = layout.split(' ');
    const ringAt = (_, i) => ({
      name: `r${i}`,
      soakSeconds: 60,
      maxUnhealthy: 0,
      waitForNodes: false,
      ...pace,
      ...rings[i],
    });
    this.policy = { rings: groups.map(ringAt), timeoutSeconds, probe, onFailure };
    this.clusters = {};
    this.source = {};
    for (const [ring, names] of groups.entries()) for (const name of names) this.join(name, ring);
    this.publish();
    this.sync();
    this.log = [];
  }

  /** A cluster has `nodes`, and may be `held`, `down`, `unseen`, `gone`, `stuck`, `unguarded`, `blocked` or `faulty`. */
  join(name, ring) {
    this.clusters[name] = { name, ring: `r${ring}`, nodes: 2, since: {}, readySince: 0 };
    this.source = { ...this.source, [name]: { ...(Object.values(this.source)[0] ?? FIRST) } };
    return this;
  }

  leave(name) {
    this.source = Object.fromEntries(Object.entries(this.source).filter(([other]) => other !== name));
    return this;
  }

  /** A commit to the fleet directory, for the clusters with these names. */
  commit(values, names = Object.keys(this.source)) {
    const changed = [...names].map((name) => [name, { ...this.source[name], ...values, version: undefined }]);
    this.source = { ...this.source, ...Object.fromEntries(changed) };
    return this;
  }

  set(names, fields) {
    this.#noteHealth();
    for (const name of names) Object.assign(this.clusters[name], fields);
    this.#noteHealth();
    return this;
  }

  /** As `publish` does it, for all clusters or for some. */
  publish(names) {
    const number = (this.ledger.builds.at(-1)?.number ?? 0) + 1;
    const picked = [...(names ?? Object.keys(this.source))];
    const passed = names ? [] : this.policy.rings.map(({ name }) => name);
    const clusters = { ...this.ledger.clusters };
    this.builds.set(number, { ...this.branch, ...Object.fromEntries(picked.map((name) => [name, this.source[name]])) });
    for (const name of picked) {
      const version = versionOf(this.source[name]);
      const stop = { build: number, version, revision: version, state: 'active', settled: names ? undefined : true };
      const stops = [...(clusters[`local/ns/${name}`]?.stops ?? []), stop];
      clusters[`local/ns/${name}`] = { stops, progress: { phase: names ? 'published' : 'settled' } };
    }
    const builds = [
      ...this.ledger.builds,
      { number, id: String(number), kind: names ? 'partial' : 'source', at: '', passed },
    ];
    this.#store({ ...this.ledger, builds, clusters, lastGiven: number });
    return this;
  }

  #store(ledger) {
    this.ledger = ledger;
    const filesOf = (name, { stops }) => this.builds.get(stops.at(-1).filesOf ?? stops.at(-1).build)[name];
    this.branch = Object.fromEntries(
      Object.entries(ledger.clusters).map(([key, entry]) => [nameIn(key), filesOf(nameIn(key), entry)]),
    );
  }

  entry = (name) => this.ledger.clusters[`local/ns/${name}`];

  /** The names of the clusters whose files on the branch have these values. */
  having = (values) =>
    Object.keys(this.branch)
      .filter((name) => Object.entries(values).every(([field, value]) => this.branch[name][field] === value))
      .sort()
      .join('');

  /** The engine delivers the branch, and each agent applies it. A held one applies only a way back. */
  sync() {
    for (const [name, files] of Object.entries(this.branch)) {
      const cluster = this.clusters[name];
      const { running, stuck, held, down } = cluster;
      if (running === files || stuck || down || (held && this.entry(name).progress.phase !== 'returning')) continue;
      for (const value of valuesIn(files))
        if (!running || !valuesIn(running).includes(value)) cluster.since[value] = this.now;
      if (running && running.release !== files.release)
        cluster.replacing = { at: this.now, number: (cluster.replacing?.number ?? 0) + 1, doneMs: 0 };
      cluster.running = files;
    }
    this.#noteHealth();
  }

  /** The bad value that shows in a cluster right now. */
  findFlaw = ({ name, running, since }) =>
    valuesIn(running).find((value) => {
      const { after = 0, only = name } = this.flaws[value] ?? { after: Infinity };
      return only.includes(name) && this.now - since[value] >= after;
    });

  #findReason(cluster) {
    if (cluster.down) return 'AgentDown';
    if (cluster.held) return 'OnHold';
    const flaw = this.findFlaw(cluster);
    const usual = flaw?.startsWith('release') ? 'WorkloadRegressed' : 'NoAvailablePod';
    if (flaw) return this.flaws[flaw].reason ?? usual;
    if (this.entry(cluster.name)?.progress.phase === 'draining') return cluster.blocked ? 'Draining' : 'Drained';
    return cluster.faulty ?? { active: 'Ready', detached: 'Detached' }[cluster.running.state];
  }

  #noteHealth() {
    for (const cluster of Object.values(this.clusters)) {
      const reason = cluster.running && this.#findReason(cluster);
      if (reason === 'Ready' && cluster.reason !== 'Ready') cluster.readySince = this.now;
      cluster.reason = reason;
      this.onHealth?.(cluster);
    }
  }

  countOldNodes = ({ nodes, replacing }) =>
    replacing ? Math.max(nodes - Math.floor(replacing.doneMs / NODE_MS), 0) : 0;

  advance(ms) {
    this.sync();
    for (const { replacing, reason, blocked, waiting } of Object.values(this.clusters))
      if (replacing && reason === 'Ready' && !blocked && !waiting) replacing.doneMs += ms;
    this.now += ms;
    this.#noteHealth();
    return this;
  }

  #describeReplacement(cluster) {
    const { replacing, nodes, unguarded, reason, blocked, waiting } = cluster;
    if (!replacing || unguarded || !nodes) return undefined;
    const oldNodes = this.countOldNodes(cluster);
    const states = {
      Regressed: reason === 'WorkloadRegressed',
      Finished: !oldNodes,
      Blocked: blocked === true,
      Waiting: waiting,
      Replacing: true,
    };
    return {
      changedAt: String(replacing.number),
      state: Object.keys(states).find((state) => states[state]),
      oldNodes,
      proved: oldNodes < nodes,
    };
  }

  #describeProbe({ name, stuck, down }) {
    const { probe } = this.ledger;
    if (probe?.cluster !== `local/ns/${name}` || stuck || down) return undefined;
    if (this.now - Date.parse(probe.since) < MINUTE) return { id: probe.id, step: 'Launch' };
    const result = this.flaws[probe.trials[0].digest]?.noNodeJoins ? 'Failed' : 'Passed';
    return {
      id: probe.id,
      result,
      removed: !this.clusters[name].keepsProbe,
      step: 'Registration',
      message: 'No Node.',
      remedy: 'Look.',
      trial: 0,
      instances: [],
    };
  }

  #observe(name) {
    const cluster = this.clusters[name];
    if (this.isApiDown) return { error: 'No answer.' };
    if (cluster.unseen || cluster.gone || !cluster.running) return { isGone: cluster.gone };
    const { reason, nodes, running, readySince, skewMs = 0 } = cluster;
    const status = reason === 'Ready' ? 'True' : 'False';
    const drifted = this.countOldNodes(cluster);
    const blockers =
      cluster.blocked === true
        ? [{ type: 'NothingStuck', status: 'True', reason: 'NodesBlocked', remedy: 'Ask.' }]
        : [];
    const synced = cluster.stuck ? running : (this.branch[name] ?? running);
    const isPending = reason === 'Ready' && versionOf(synced) !== versionOf(running);
    const row = {
      ready: reason === 'Ready' && !isPending,
      reason: isPending ? 'RevisionPending' : reason,
      message: 'So it is.',
      agentAlive: !cluster.down,
      hold: cluster.held ? {} : undefined,
      revision: versionOf(running),
      syncedRevision: versionOf(synced),
      conditions: [{ type: 'Ready', status, reason, lastTransitionTime: String(readySince + skewMs) }, ...blockers],
      nodes,
      pools: [{ nodes, drifted }],
      nodesCurrentSince: drifted ? undefined : 'then',
      replacement: this.#describeReplacement(cluster),
      probe: this.#describeProbe(cluster),
    };
    return { row };
  }

  #findNewBuild() {
    const last = this.ledger.builds.at(-1);
    const versions = (fleet) =>
      Object.entries(fleet)
        .map(([name, files]) => name + versionOf(files))
        .sort()
        .join();
    if (last.kind === 'source' && versions(this.builds.get(last.number)) === versions(this.source)) return undefined;
    this.builds.set(last.number + 1, this.source);
    return { number: last.number + 1, id: String(last.number + 1), kind: 'source', at: '', passed: [] };
  }

  /** What a run decides now. `only`, `consent` and `allowRemove` are the names of clusters. */
  decide({ goal = 'forward', only, consent = '', allowRemove = '', refusals = [], ...request } = {}) {
    const picks =
      (names) =>
      ({ id }) =>
        names.includes(id.slice(3));
    const clusters = Object.keys({ ...this.source, ...this.branch })
      .sort()
      .map((name) => {
        const entry = {
          id: `ns/${name}`,
          managementCluster: 'local',
          state: (this.source[name] ?? this.branch[name]).state,
          labels: {},
        };
        const { ring, movedFrom } = this.clusters[name];
        return { key: `local/ns/${name}`, name, ring, entry, isLeaving: !this.source[name], movedFrom };
      });
    const seen = {};
    const newBuild = goal === 'forward' && !refusals.length ? this.#findNewBuild() : undefined;
    const kept = new Set([...this.ledger.builds, newBuild].map((build) => build?.number));
    const files = (key, build) => (kept.has(build) ? this.builds.get(build)?.[nameIn(key)] : undefined);
    const facts = {
      version: (key, build) => versionOf(files(key, build)),
      change: (key, from, to) => describeChange(files(key, from), files(key, to) ?? files(key, from)),
      check: ({ name }, check) => ({ result: this.check(name, check), detail: 'It is 7.', at: this.now }),
    };
    const observe = ({ id }) => (seen[id] ??= this.#observe(id.slice(3)));
    const selectors = { only: only && picks(only), consent: picks(consent), allowRemove: picks(allowRemove) };
    const { ledger, policy, now, isRestored, hasBranch, hasOtherChanges } = this;
    this.state = {
      ledger,
      isRestored,
      newBuild,
      clusters,
      hasBranch,
      hasOtherChanges,
      refusals,
      policy,
      now,
      facts,
      observe,
      request: { goal, ...request, ...selectors },
    };
    return decide(this.state);
  }

  /** From the observations of the last decision, which a test may have changed. */
  redecide = () => decide(this.state);

  land({ ledger, events }) {
    const before = this.branch;
    if (this.isStrict) ledgerSchema.parse(ledger);
    this.isRestored = false;
    this.hasOtherChanges &&= !events.some(({ type }) => type === 'finished');
    this.events = events;
    this.#store(ledger);
    for (const [type, verb] of Object.entries({
      probeBegan: 'probe',
      given: 'change',
      sentBack: 'back',
      added: 'add',
      removed: 'remove',
    })) {
      const names = events.filter((event) => event.type === type).map(({ key }) => nameIn(key));
      if (names.length) this.log.push(`${verb} ${names.join('')}`);
    }
    this.onCommit?.(before, events);
  }

  /** One run, which waits for `minutes` at most. It gives the last decision, and `log` of what it did. */
  run({ minutes = 600, ...request } = {}) {
    const deadline = this.now + minutes * MINUTE;
    const first = this.log.length;
    for (let commits = 0; commits < 300;) {
      const decision = this.decide(request);
      if (decision.type === 'commit') {
        this.land(decision);
        request.act = undefined;
        commits++;
        this.sync();
      } else if (decision.type !== 'wait' || this.now >= deadline || decision.until === Infinity) {
        const waits = decision.obstacles?.map(({ cluster, cause }) => `${cluster.name} ${cause.type}`);
        if (this.isStrict) requireWords(decision);
        return { ...decision, waits, commits, log: this.log.slice(first) };
      } else this.advance(Math.min(Math.max(decision.until - this.now || 0, MINUTE), deadline - this.now));
    }
    throw new Error(`It never ends: ${this.log.slice(-5).join(', ')}`);
  }

  rollBack = ({ to, ...request } = {}) => this.run({ ...request, goal: 'back', act: { type: 'rollback', to } });
  retry = (request) => this.run({ ...request, act: { type: 'retry' } });
  say = (act) => this.run({ goal: 'record', act: { by: 'someone', ...act } });
}
