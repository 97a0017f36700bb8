// Random histories of commits, faults, holds, kills and lost ledgers, and a referee who holds each to the rollout's rules.
import { MINUTE, SimulatedFleet, START, valuesIn } from './simulated-fleet.ts';

/** It knows what the world knows: which values each ring has really run well, and what has broken where. */
class Referee {
  broken = [];
  /** Each is a ring and a value. */
  #shown = new Set();
  #proved = new Set();
  /** By cluster: the files that were taken from it while they broke it. */
  #failed = {};
  /** The clusters that wait for a mend. */
  #hurt = new Set();
  /** Each is a cluster and a value for which it is no longer watched. */
  #settled = new Set();
  /** The values that a person has sent past the rings. */
  excused = new Set(['release=0', 'level=0']);

  constructor(fleet) {
    this.fleet = fleet;
    fleet.onHealth = (cluster) => this.#watch(cluster);
    fleet.onCommit = (before, events) => this.#judge(before, events);
  }

  forgetFailures() {
    const { clusters, branch, findFlaw } = this.fleet;
    this.#failed = {};
    this.#hurt.clear();
    // A person may retry a value that a cluster has yet to get rid of.
    for (const [name, cluster] of Object.entries(clusters))
      if (!valuesIn(branch[name]).includes(findFlaw(cluster))) this.#settled.add(`${name} ${findFlaw(cluster)}`);
  }

  #watch(cluster) {
    const { now, policy, countOldNodes } = this.fleet;
    const { ring, running, since, readySince, reason, nodes } = cluster;
    if (reason !== 'Ready') return;
    for (const value of valuesIn(running))
      if (now - Math.max(since[value] ?? 0, readySince) >= policy.rings[0].soakSeconds * 1000)
        this.#shown.add(`${ring} ${value}`);
    if (countOldNodes(cluster) < nodes) this.#proved.add(`${ring} release=${running.release}`);
  }

  #judge(before, events) {
    const { branch, clusters, findFlaw } = this.fleet;
    const named = (type) => events.filter((event) => event.type === type).map(({ key }) => key.at(-1));
    for (const name of [...named('given'), ...named('sentBack')])
      if (this.#failed[name]?.includes(branch[name].version))
        this.broken.push(`5, 6: ${name} gets ${branch[name].version} again`);
    for (const name of named('failed')) this.#hurt.add(name);
    for (const { key, upTo } of events.filter(({ type }) => type === 'settled')) this.#judgeSettling(key.at(-1), upTo);
    for (const name of named('sentBack')) {
      const isEvidence =
        named('failed').includes(name) && clusters[name].running === before[name] && findFlaw(clusters[name]);
      if (isEvidence) (this.#failed[name] ??= []).push(before[name].version);
      if (named('failed').includes(name) && !this.isByHand && !findFlaw(clusters[name]))
        this.broken.push(`${name} goes back, and no change has broken it`);
    }
    for (const { key, stop } of events.filter(({ type }) => type === 'given')) {
      const name = key.at(-1);
      const added = valuesIn(branch[name]).filter((value) => !valuesIn(before[name]).includes(value));
      for (const value of added) this.#settled.delete(`${name} ${value}`);
      for (const value of added) this.#judgeValue(name, value, this.fleet.builds.get(stop.build));
    }
    for (const name of named('mended')) this.#hurt.delete(name);
    const unproved = named('given').filter(
      (name) =>
        before[name].release !== branch[name].release &&
        !this.#proved.has(`${clusters[name].ring} release=${branch[name].release}`),
    );
    if (unproved.length > 1) this.broken.push(`3: ${unproved} get a release together that their ring has not proved`);
  }

  /** Rule 8: a build's rollout may be complete while a later one's is not. */
  #judgeSettling(name, upTo) {
    const { clusters, builds, findFlaw } = this.fleet;
    const values = valuesIn((builds.get(upTo) ?? this.fleet.branch)[name]);
    const isBroken = clusters[name].reason !== 'Ready' && values.includes(findFlaw(clusters[name]));
    if (
      isBroken &&
      !this.unready?.has(name) &&
      !clusters[name].unseen &&
      !this.completed?.has(findFlaw(clusters[name]))
    )
      this.broken.push(`8: ${name} is let go while its change breaks it`);
    for (const value of values) this.#settled.add(`${name} ${value}`);
  }

  #judgeValue(name, value, build) {
    const { clusters, flaws } = this.fleet;
    if (this.excused.has(value)) return;
    if (flaws[value]?.noNodeJoins && clusters[name].reason === 'Ready')
      this.broken.push(`${name} gets ${value}, with which no node joins`);
    const others = Object.values(clusters).filter(
      (other) => other.name !== name && build[other.name] && valuesIn(build[other.name]).includes(value),
    );
    // Where the clusters of a ring differ, any one of them that passes lets the build go on.
    const isOfWhole = (ring) => Object.values(clusters).every((other) => other.ring !== ring || others.includes(other));
    for (const { ring } of others)
      if (ring < clusters[name].ring && isOfWhole(ring) && !this.#shown.has(`${ring} ${value}`))
        this.broken.push(`1: ${name} gets ${value}, which ${ring} has not run`);
    // A cluster that has failed is where a mend is tried, and that may still have the bad value.
    for (const other of this.#hurt.has(name) ? [] : others)
      if (other.ring <= clusters[name].ring && this.#holdsBack(other, value))
        this.broken.push(`2, 4: ${name} gets ${value}, which breaks ${other.name}`);
  }

  /** A cluster that was well, and on which a value has shown its flaw while that value was still on its way. */
  #holdsBack(cluster, value) {
    const { policy, findFlaw, flaws } = this.fleet;
    const isWatched =
      !this.completed?.has(value) && !this.#settled.has(`${cluster.name} ${value}`) && !this.unready?.has(cluster.name);
    return isWatched && findFlaw(cluster) === value && !flaws[value].reason && !policy.rings[0].maxUnhealthy;
  }

  /** Rule 8. From here on nobody watches what the clusters have. */
  noteCompletion() {
    const { clusters, countOldNodes, branch } = this.fleet;
    this.completed = new Set([...(this.completed ?? []), ...Object.values(branch).flatMap(valuesIn)]);
    for (const cluster of Object.values(clusters))
      if (
        cluster.reason === 'Ready' &&
        !cluster.unseen &&
        !cluster.stuck &&
        countOldNodes(cluster) &&
        !this.unready?.has(cluster.name)
      )
        this.broken.push(`8: complete, and ${cluster.name} has old nodes`);
  }
}

const SPELLS = ['held', 'held', 'down', 'unseen', 'stuck'];

/** Plays one history, and gives the rules that were broken, with what happened. */
export function playHistory(random, length = 14) {
  const pick = (items) => items[Math.floor(random() * items.length)];
  const settings = {
    soakSeconds: pick([0, 60, 600]),
    maxUnhealthy: pick([0, 0, 0, 1]),
    batchSize: pick([undefined, undefined, 2]),
    onFailure: pick(['rollback', 'rollback', 'halt']),
  };
  const layout = pick(['a b c', 'a bc de', 'ab cd ef', 'a bcd']);
  const fleet = Object.assign(new SimulatedFleet(layout, settings), { isStrict: false });
  const referee = new Referee(fleet);
  const names = Object.keys(fleet.clusters);
  const story = [`${layout} ${JSON.stringify(settings)}`];
  const sources = [fleet.source];
  let values = 0;
  for (const cluster of Object.values(fleet.clusters)) cluster.skewMs = pick([0, -700_000, 700_000]);

  const run = (request) => {
    const { type, log } = fleet.run(request);
    if (type === 'completed' && !request.only) referee.noteCompletion();
    return `${type}: ${log}`;
  };
  const moves = {
    commit() {
      const [field, only] = [
        pick(['release', 'release', 'level', 'level', 'limit']),
        pick([undefined, undefined, undefined, pick(names)]),
      ];
      const flaws = [{}, { after: 15 * MINUTE }, { only: pick(names) }, { only: pick(names), reason: 'NameTaken' }];
      const flaw = random() < 0.4 ? pick(field === 'release' ? [...flaws, { noNodeJoins: true }] : flaws) : undefined;
      fleet.flaws[`${field}=${++values}`] = flaw;
      sources.push(fleet.commit({ [field]: values }, only).source);
      return `${field}=${values} for ${only ?? 'all'}, ${JSON.stringify(flaw)}`;
    },
    revert: () => JSON.stringify((fleet.source = pick(sources)).a),
    run: () => run({ minutes: pick([0, 2, 5, 20, 120]) }),
    pass: () => (fleet.advance(pick([1, 10, 40]) * MINUTE).now - START) / MINUTE,
    kill() {
      const decision = fleet.decide();
      // Another run has made the same decision at the same time, and only one of the two lands.
      if (JSON.stringify(fleet.decide()) !== JSON.stringify(decision))
        referee.broken.push('two runs decide differently');
      if (decision.type === 'commit' && random() < 0.5) fleet.land(decision);
      return decision.type;
    },
    loseLedger: () =>
      Object.assign(fleet, { ledger: JSON.parse(JSON.stringify(fleet.ledger)), isRestored: true }) && '',
    spell() {
      const [name, spell] = [pick(names), pick(SPELLS)];
      return (
        fleet.set(name, { [spell]: !fleet.clusters[name][spell] }) && `${name} ${spell} ${fleet.clusters[name][spell]}`
      );
    },
    retry() {
      referee.forgetFailures();
      return run({ act: { type: 'retry' }, minutes: 5 });
    },
    rollBack() {
      referee.isByHand = true;
      const { log } = fleet.rollBack({ minutes: 0 });
      referee.isByHand = false;
      return log;
    },
  };
  const judge = fleet.onCommit;
  fleet.onCommit = (before, events) => {
    judge(before, events);
    // A cluster that gets a build while it is not Ready, or not in sync, shows nothing of it.
    for (const { type, key } of events)
      if (type === 'given' && (fleet.clusters[key.at(-1)].reason !== 'Ready' || fleet.clusters[key.at(-1)].stuck))
        (referee.unready ??= new Set()).add(key.at(-1));
  };
  const deck = [
    ...Array(6).fill('run'),
    ...Array(4).fill('commit'),
    'revert',
    'pass',
    'kill',
    'loseLedger',
    'spell',
    'spell',
    pick(['retry', 'rollBack', 'run']),
  ];
  for (let i = 0; i < length && !referee.broken.length; i++) {
    const move = pick(deck);
    story.push(`${move} ${moves[move]()}`);
  }

  // Rule 7: once all is well and the source is good, that arrives, without anyone's help.
  fleet
    .set(names, Object.fromEntries(SPELLS.map((spell) => [spell, false])))
    .commit({ release: ++values, level: ++values });
  if (!referee.broken.length) story.push(`at last ${run({ minutes: 3000 })}`);
  const hasArrived = fleet.having({ level: values }) === names.join('') && story.at(-1).includes('completed');
  // A cluster that a complete rollout has left broken is no proof, so its cure may need a person.
  const needsPerson = names.some(
    (name) => fleet.findFlaw(fleet.clusters[name]) && ['settled', 'aside'].includes(fleet.entry(name).progress.phase),
  );
  if (!hasArrived && !needsPerson)
    referee.broken.push(`7: a good change does not arrive: ${fleet.run({ minutes: 0 }).waits}`);
  return { broken: referee.broken, story, log: fleet.log };
}
