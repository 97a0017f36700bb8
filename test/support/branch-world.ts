// A fleet whose clusters run what a real branch has for them, and a referee who holds each commit to the rollout's rules.
// It reads only the clusters' files, and it alone knows which values are bad.
import { isDeepStrictEqual } from 'node:util';
import { fleet, hostedCluster, nodePool, release } from './fleet.ts';
import { failing, PaperRollout } from './paper-rollout.ts';
import { render, withoutLedger } from './render.ts';

export const RINGS = ['r0', 'r1', 'r2'];
/** A `release` replaces nodes, and a `size` of Karpenter's pod does not. */
export const GATED = ['release', 'size'];
/** A `freeze` lasts for the year that it names, and only this one stops anything. */
export const THIS_YEAR = 2026;

export const gatedIn = (values) => GATED.flatMap((field) => (values ? `${field}=${values[field]}` : []));
export const dirOf = (name) => `clusters/local/clusters/${name}/`;

const settingsOf = ({ release: patch, size, freeze }) => ({
  ...(patch !== undefined && { nodes: { release: release(`4.18.${patch}`) } }),
  ...(size !== undefined && { karpenter: { resources: { requests: { cpu: `${7000 + size}m` } } } }),
  ...(freeze && { replacement: { freezes: [{ from: `${freeze}-01-01`, until: `${freeze}-12-30` }] } }),
});

/** `rings` gives each cluster's ring, `all` the fleet's values, and `own` those of single clusters. */
function documentsOf({ rings, all, own }, { approval, ...rollout }) {
  const overrides = Object.entries(own).map(([name, values]) => ({ match: { name }, settings: settingsOf(values) }));
  const toRing = (name) => ({ name, match: { labels: { ring: name } }, approval: name === approval });
  const toCluster = ([name, ring]) =>
    hostedCluster(name, { metadata: { labels: { ring } }, spec: { release: { image: release('4.18.999') } } });
  const allow = ['spot-without-queue', 'no-limit', 'unused-selector', 'unknown-cluster'];
  return [
    fleet({ ...settingsOf(all), allow }, { overrides, rollout: { ...rollout, rings: RINGS.map(toRing) } }),
    ...Object.entries(rings).map(toCluster),
    nodePool('general', { spec: { limits: { cpu: String(all.limit) } } }),
    ...(all.hasSpare ? [nodePool('spare')] : []),
  ];
}

/** By cluster: the values in its files. */
function readValues(files) {
  const names = Object.keys(files).flatMap((path) => /^clusters.*\/(\w+)\/kustomization/.exec(path)?.[1] ?? []);
  const toValues = (name) => {
    const read = (file, pattern) => Number(pattern.exec(files[dirOf(name) + file])[1]);
    return {
      release: read('management/node-pools.yaml', /:4\.18\.(\d+)/),
      size: read('management/karpenter.yaml', /cpu: 7(\d{3})m/),
      freeze: read('management/operator.yaml', /"from": "(\d+)-/),
      limit: read('guest/node-pools.yaml', /cpu: "(\d+)"/),
      ring: /"ring": "(\w+)"/.exec(files[`${dirOf(name)}management/operator.yaml`])[1],
      hasSpare: files[`${dirOf(name)}guest/node-pools.yaml`].includes('name: spare'),
    };
  };
  return Object.fromEntries(names.map((name) => [name, toValues(name)]));
}

const isSameButForBrakes = (before, after) =>
  [...GATED, 'ring', 'hasSpare'].every((field) => before[field] === after[field]) && before.limit <= after.limit;

/** A bootstrap remembers the clusters that have left, and so differs from a fresh one. */
const listClusterFiles = (files) =>
  Object.entries(withoutLedger(files))
    .filter(([path]) => !path.startsWith('bootstrap/'))
    .sort();

export class BranchWorld {
  broken = [];
  /** By cluster: what the branch has for it. */
  values = {};
  /** By value: nothing, or `{ only, afterMs, reason }` for where, when and how it breaks a cluster. */
  flaws = {};
  /** By cluster: `held`, `down` or nothing. */
  spells = {};
  /** Whether a person makes the next commits, with `publish` or `rollback`. */
  isByHand = false;

  /** What people have said. `excused` has the values that were sent past the rings, alone or with a cluster's name. */
  excused = new Set(['release=0', 'size=0']);
  approved = new Set();
  urgent = new Set();
  skipped = new Set();
  isPaused = false;
  hasConsent = false;

  /** Each is a cluster and the values that were rolled back while they broke it. */
  undone = [];
  /** Each is a ring and a value that one of its clusters has run well, or that it has no cluster for. */
  #shown = new Set();
  /** By a cluster and a value that it has had: since when. */
  #since = new Map();
  /** By cluster: the value that broke it as soon as it got that. */
  #culprits = {};

  constructor(source, rollout) {
    Object.assign(this, { source, rollout });
    this.paper = new PaperRollout(documentsOf(source, rollout));
    this.#take(readValues(this.paper.files));
    this.paper.rows = new Proxy({}, { get: (_, name) => this.#rowOf(name) });
    const { repository } = this.paper;
    const push = repository.push.bind(repository);
    repository.push = (...args) => push(...args).then(() => this.#judge());
  }

  commit(source) {
    this.source = source;
    this.paper.aim(documentsOf(source, this.rollout));
  }

  /** A commit to the branch that is none of ours. It may do anything, and so is not judged. */
  edit(changes) {
    this.paper.edit(changes);
    this.paper.sync();
    this.#take(readValues(this.paper.files));
  }

  render = () => render(...documentsOf(this.source, this.rollout));
  hasArrived = () => isDeepStrictEqual(listClusterFiles(this.paper.files), listClusterFiles(this.render()));
  wantedFor = (name) => gatedIn({ ...this.source.all, ...this.source.own[name] });

  findFlaw = (name) =>
    gatedIn(this.values[name]).find((value) => {
      const { only = name, afterMs = 0 } = this.flaws[value] ?? { afterMs: Infinity };
      return only === name && this.paper.now - this.#since.get(`${name} ${value}`) >= afterMs;
    });

  #rowOf(name) {
    if (this.paper.textOf(name, 'management/rollout.yaml')?.includes('drain')) return {};
    const replacement = { changedAt: `release ${this.values[name]?.release}`, state: 'Finished', proved: true };
    const row = { nodes: 3, replacement };
    if (this.spells[name] === 'down') return { ...row, ready: false, reason: 'AgentDown', agentAlive: false };
    if (this.spells[name] === 'held') return { ...row, ...failing('OnHold'), hold: {} };
    const flaw = this.flaws[this.findFlaw(name)];
    if (flaw) return { ...row, ...failing(flaw.reason) };
    for (const value of gatedIn(this.values[name])) this.#shown.add(`${this.source.rings[name]} ${value}`);
    return row;
  }

  /** A ring need not show a value unless all its clusters are to get it, and some of them are not skipped. */
  noteIdleRings() {
    const names = Object.keys(this.source.rings);
    for (const ring of RINGS) {
      const members = names.filter((name) => this.source.rings[name] === ring && this.values[name]);
      const isSkipped = members.every((name) => this.skipped.has(name));
      for (const value of [...names.flatMap(this.wantedFor), ...(isSkipped ? Object.keys(this.flaws) : [])])
        if (isSkipped || members.some((name) => !this.wantedFor(name).includes(value)))
          this.#shown.add(`${ring} ${value}`);
    }
  }

  #judge() {
    const before = this.values;
    const after = readValues(this.paper.files);
    const isRollback = /^(Ring .*: r|R)oll back/.test(this.paper.history.at(-1).message);
    const changed = Object.keys(after).filter((name) => `${gatedIn(before[name])}` !== `${gatedIn(after[name])}`);
    for (const name of changed) {
      const added = gatedIn(after[name]).filter((value) => !this.#since.has(`${name} ${value}`));
      if (!this.isByHand) for (const value of added) this.#judgeValue(name, value);
      if (this.undone.some((each) => each.name === name && isSameButForBrakes(each.values, after[name])))
        this.broken.push(`${name} gets ${gatedIn(after[name])} again`);
      if (isRollback && this.#culprits[name]) this.undone.push({ name, values: before[name] });
    }
    for (const name of Object.keys(before))
      if (before[name].hasSpare && !after[name]?.hasSpare && !this.hasConsent)
        this.broken.push(`${name} loses a pool without consent`);
    const well = changed.filter((name) => before[name] && !this.findFlaw(name) && !this.spells[name]);
    this.#take(after, well);
  }

  /** `well` are the clusters that are known to have been well until now. */
  #take(after, well = []) {
    const before = this.values;
    this.values = after;
    for (const name of Object.keys({ ...before, ...after })) {
      if (`${gatedIn(before[name])}` === `${gatedIn(after[name])}`) continue;
      for (const value of gatedIn(after[name]).filter((each) => !gatedIn(before[name]).includes(each)))
        this.#since.set(`${name} ${value}`, this.paper.now);
      this.#culprits[name] = well.includes(name) && this.findFlaw(name);
      if (!after[name]) this.undone = this.undone.filter((each) => each.name !== name);
    }
  }

  #judgeValue(name, value) {
    const { rings, all } = this.source;
    const report = (text) => this.broken.push(`${name} gets ${value}${text}`);
    // A new cluster has no nodes to lose, and waits for no ring, approval or window.
    const isNew = !this.values[name];
    if (this.isPaused) report(' during a pause');
    if (!isNew && value.startsWith('release') && all.freeze === THIS_YEAR && !this.urgent.has(value))
      report(' during a freeze');
    if (!isNew && rings[name] === this.rollout.approval && !this.approved.has(value)) report(' unapproved');
    if (this.excused.has(value) || this.excused.has(`${name} ${value}`)) return;
    for (const [other, culprit] of Object.entries(this.#culprits))
      if (culprit === value && other in rings && this.wantedFor(other).includes(value))
        if (isNew || rings[other] <= rings[name]) report(`, which breaks ${other}`);
    for (const ring of RINGS.filter((each) => !isNew && each < rings[name]))
      if (!this.#shown.has(`${ring} ${value}`)) report(`, which ${ring} has not run`);
  }

  /** The brakes don't queue. */
  judgeBrakes() {
    const { freeze, limit } = this.source.all;
    for (const [name, own] of Object.entries(this.values))
      if (name in this.source.rings && (own.freeze !== freeze || own.limit < limit))
        this.broken.push(`${name} lacks the brakes: ${JSON.stringify(own)}`);
  }
}
