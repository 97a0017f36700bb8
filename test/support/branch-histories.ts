// Random histories on real files: all that a team does to a branch, with rollout, publish, rollback and Git itself.
import { Failure } from '../../core/base/errors.ts';
import { assumeReady, forecastRollout } from '../../delivery/rollout/run/forecast.ts';
import { BranchWorld, dirOf, GATED, gatedIn, RINGS, THIS_YEAR } from './branch-world.ts';
import { LEDGER } from './paper-rollout.ts';
import { MINUTE } from './simulated-fleet.ts';

const DAY_SECONDS = 86_400;
const LAYOUTS = [
  { a: 'r0', b: 'r1', c: 'r2' },
  { a: 'r0', b: 'r1', c: 'r1', d: 'r2' },
  { a: 'r0', b: 'r0', c: 'r1', d: 'r2' },
];

/** Each method is a move, and says what it has done. */
class Team {
  #count = 1;
  #sources;
  #hasReverted = false;
  #relabelled = new Set();

  constructor(world, pick) {
    Object.assign(this, { world, paper: world.paper, pick });
    this.#sources = [world.source];
  }

  #anyCluster = () => this.pick(Object.keys(this.world.source.rings));

  #phaseOf = (name) => this.paper.ledger.clusters[`local/clusters/${name}`]?.progress.phase;

  #newValues = () => ({ release: ++this.#count, size: ++this.#count });

  #commit(changes) {
    this.world.commit({ ...this.world.source, ...changes });
    this.#sources.push(this.world.source);
    return JSON.stringify(changes);
  }

  #set = (values) => this.#commit({ all: { ...this.world.source.all, ...values } });

  async #byHand(work) {
    this.world.isByHand = true;
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return `refused: ${error.message.split('\n')[0]}`;
    } finally {
      this.world.isByHand = false;
    }
  }

  /** Puts a cluster's directory on the branch as these files have it. */
  #copy(name, files) {
    const own = Object.entries(files).filter(([path]) => path.startsWith(dirOf(name)));
    this.world.edit(Object.fromEntries(own));
    return name;
  }

  async run(request = {}) {
    const { world } = this;
    world.noteIdleRings();
    const asked = { maxSeconds: this.pick([0, 0, 300, 3600]), ...request };
    const { outcome, steps, message } = await this.paper.run(asked);
    if (outcome !== 'refused' && !request.goal) world.judgeBrakes();
    return `${JSON.stringify(request)} ${outcome}: ${steps.join('; ')} | ${message.replaceAll('\n', ' ')}`;
  }

  /** A plan ends, writes nothing, and names every cluster that the next run changes until something fails. */
  async plan() {
    const { paper, world } = this;
    const { length } = paper.history;
    const { loader, state } = await paper.load();
    const resolve = loader.facts.resolve.bind(loader.facts);
    let decisions = 0;
    loader.facts.resolve = (...args) => (++decisions > 1000 ? Promise.reject(new Error('No end.')) : resolve(...args));
    await forecastRollout(loader, { ...state, observe: assumeReady(state.ledger) }, () => undefined);
    const { batches, halted } = await forecastRollout(loader, state, () => undefined);
    if (paper.history.length > length) world.broken.push('a plan commits');
    const planned = batches.flatMap(({ clusters }) => clusters.map(({ name }) => name.at(-1)));
    const said = await this.run();
    for (const [, names] of said.split(/\||roll back/)[0].matchAll(/: change ([\w, ]+)/g))
      if (
        names
          .trim()
          .split(', ')
          .some((name) => !planned.includes(name))
      )
        world.broken.push(`the plan lacks ${names}`);
    return `${planned} ${halted ?? ''} ${said}`;
  }

  commit() {
    const { pick, world } = this;
    const field = pick(GATED);
    const value = ++this.#count;
    const flaws = [
      {},
      {},
      { only: this.#anyCluster() },
      { afterMs: 15 * MINUTE },
      { reason: 'GuestUnreachable' },
      ...Array(6),
    ];
    const flaw = (world.flaws[`${field}=${value}`] = pick(flaws));
    const name = pick([this.#anyCluster(), ...Array(3)]);
    const own = name && { [name]: { ...world.source.own[name], [field]: value } };
    return `${own ? this.#commit({ own }) : this.#set({ [field]: value })} ${flaw ? `bad ${JSON.stringify(flaw)}` : ''}`;
  }

  revert() {
    this.#hasReverted = true;
    return this.#commit({ ...this.pick(this.#sources), rings: this.world.source.rings });
  }

  limit = () => this.#set({ limit: this.pick([50, 100, 150, 200]) });
  freeze = () => this.#set({ freeze: this.pick([THIS_YEAR, 2101, 2102]) });
  pool = () => this.#set({ hasSpare: !this.world.source.all.hasSpare });
  add = () => this.relabel(this.pick(['e', 'f']));

  relabel(name = this.#anyCluster()) {
    if (this.world.values[name]) this.#relabelled.add(name);
    return this.#commit({ rings: { ...this.world.source.rings, [name]: this.pick(RINGS) } });
  }

  remove() {
    const name = this.#anyCluster();
    const rest = Object.entries(this.world.source.rings).filter(([each]) => each !== name);
    return rest.length > 1 ? this.#commit({ rings: Object.fromEntries(rest) }) : '';
  }

  pass = () => void (this.paper.now += this.pick([1, 10, 40]) * MINUTE);
  spell = () => JSON.stringify((this.world.spells = { [this.#anyCluster()]: this.pick(['held', 'down', undefined]) }));

  async kill() {
    this.world.noteIdleRings();
    await this.paper.step();
    return this.paper.subjects.at(-1);
  }

  consent(request) {
    this.world.hasConsent = true;
    return this.run({ consent: '*', ...request });
  }

  retry() {
    this.world.undone = [];
    return this.run({ act: { type: 'retry' } });
  }

  skip(name = this.#anyCluster()) {
    this.world.skipped.add(name);
    return this.run({ skip: `clusters/${name}` });
  }

  only(name = this.#anyCluster()) {
    for (const value of this.world.wantedFor(name)) this.world.excused.add(`${name} ${value}`);
    return this.urgent({ only: `clusters/${name}` });
  }

  urgent(request) {
    const { world } = this;
    for (const value of Object.keys(world.source.rings).flatMap(world.wantedFor)) world.urgent.add(value);
    return this.run({ urgent: true, ...request });
  }

  until = () => this.run({ until: this.pick(RINGS) });

  /** It is for a build that has been made, and so for no value that is committed later. */
  approve() {
    const all = this.#sources.flatMap(({ all, own }) => [all, ...Object.values(own)]);
    for (const value of all.flatMap(gatedIn)) this.world.approved.add(value);
    return this.run({ goal: 'record', act: { type: 'approve', ring: RINGS.at(-1), by: 'someone' } });
  }

  async pause() {
    const { world } = this;
    const act = world.isPaused ? { type: 'resume' } : { type: 'pause', reason: 'A look.', by: 'someone' };
    const said = await this.run({ goal: 'record', act });
    world.isPaused = !world.isPaused;
    return said;
  }

  rollBack(to) {
    this.#hasReverted = true;
    return this.#byHand(() => this.run({ goal: 'back', act: { type: 'rollback', to } }));
  }

  rollBackTo = () => this.rollBack(this.pick(this.#sources.map((_, i) => i + 1)));

  publishSome = (
    only = this.pick([`clusters/${this.#anyCluster()}`, `ring=${this.world.source.rings[this.#anyCluster()]}`]),
  ) => this.#byHand(() => this.paper.publish({ only }).then(() => only));

  publishAll = (endRollout = this.pick([false, false, true])) =>
    this.#byHand(async () => {
      const { world } = this;
      await this.paper.publish({ allAtOnce: true, endRollout });
      world.isPaused &&= !endRollout;
      for (const value of Object.values(world.values).flatMap(gatedIn)) world.excused.add(value);
      return `endRollout ${endRollout}`;
    });

  loseLedger = () => this.world.edit({ [LEDGER]: undefined });
  mergePullRequest = () => this.#copy(this.#anyCluster(), this.world.render());
  restoreByHand = () => this.#copy(this.#anyCluster(), this.pick(this.paper.history).files);

  editByHand(name = this.#anyCluster()) {
    const path = `${dirOf(name)}management/karpenter.yaml`;
    this.world.edit({ [path]: this.paper.files[path]?.replace('periodSeconds: 10', 'periodSeconds: 9') });
    return name;
  }

  /** Once all is well and the source is good, that arrives with no help but consent and approval. */
  async mend() {
    const { world } = this;
    const said = world.isPaused ? [await this.pause()] : [];
    world.spells = {};
    // A value that has been part of a failure is barred, so the first ones are a mend only if nobody has brought them back or undone them.
    const values = this.#hasReverted
      ? this.#newValues()
      : this.pick([this.#newValues(), { release: 0, size: 0, hasSpare: false }]);
    said.push(this.#commit({ all: { ...world.source.all, ...values, freeze: 2101 }, own: {} }));
    for (let round = 0; round < 4 && !world.hasArrived(); round++) {
      said.push(await this.consent({ skip: [], maxSeconds: DAY_SECONDS }));
      if (world.rollout.approval) said.push(await this.approve());
      // A cluster that a complete rollout has left broken is no proof, and one that has failed and was then put in a later
      // ring holds back the rings before it. Either may need a person.
      const needsPerson = (name) =>
        this.#relabelled.has(name) || (world.findFlaw(name) && ['settled', 'aside'].includes(this.#phaseOf(name)));
      for (const name of Object.keys(world.source.rings).filter(needsPerson)) said.push(await this.only(name));
    }
    said.push(await this.run({ maxSeconds: DAY_SECONDS }));
    if (!world.hasArrived()) world.broken.push('a good change does not arrive');
    else if ((await this.paper.run()).steps.length) world.broken.push('a run after the last one commits');
    return said.join('\n  ');
  }
}

const RARE_MOVES = [
  ...['revert', 'limit', 'freeze', 'pool', 'add', 'relabel', 'remove', 'pass', 'spell', 'kill'],
  ...['consent', 'retry', 'skip', 'only', 'urgent', 'until', 'approve', 'pause', 'rollBack', 'rollBackTo'],
  ...['publishSome', 'publishAll', 'loseLedger', 'mergePullRequest', 'restoreByHand', 'editByHand'],
];

/** Plays one history, and gives the rules that were broken, with what happened. */
export async function playOnBranch(random, length = 14) {
  const pick = (items) => items[Math.floor(random() * items.length)];
  const source = { rings: pick(LAYOUTS), all: { release: 0, size: 0, freeze: 2101, limit: 100 }, own: {} };
  const rollout = {
    soakSeconds: 120,
    timeoutSeconds: 480,
    onFailure: pick(['rollback', 'rollback', 'halt']),
    batchSize: pick([2, undefined, undefined]),
    approval: pick([RINGS.at(-1), ...Array(4)]),
  };
  const world = new BranchWorld(source, rollout);
  world.paper.tickSeconds = 120;
  const team = new Team(world, pick);
  // Each history has only a few of the rare moves, so that those meet each other often.
  const deck = [
    ...Array(2).fill('run'),
    ...Array(2).fill('plan'),
    ...Array(3).fill('commit'),
    ...Array.from({ length: 5 }, () => pick(RARE_MOVES)),
  ];
  const story = [JSON.stringify([source.rings, rollout])];
  for (const move of [...Array.from({ length }, () => pick(deck)), 'mend']) {
    const said = await (async () => team[move]())().catch((error) => void world.broken.push(error.stack));
    story.push(`${move} ${said ?? ''}`);
    if (world.broken.length) break;
  }
  return { broken: world.broken, story };
}
