// A rollout without servers: a branch in memory, statuses that a test writes, and a clock that it moves.
import { isoTime } from '../../core/base/clock.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';
import { StepCommits } from '../../delivery/rollout/commits.ts';
import { nextStep } from '../../delivery/rollout/next-step.ts';
import { takeBearings } from '../../delivery/rollout/position.ts';
import { policyOf } from '../../delivery/rollout/rings.ts';
import { Stopwatch } from '../../delivery/rollout/stopwatch.ts';
import { branchOf } from './branch.ts';
import { TestClock } from './clock.ts';
import { fleetDir, merged } from './fleet.ts';
import { render } from './render.ts';

export class PaperRollout {
  clock = new TestClock();
  stopwatch = new Stopwatch(this.clock);
  /** By cluster name: fields of its row that differ from a healthy one's; or `{ error }`. */
  sights = {};
  /** By cluster name: the revision that it has, and since when. */
  #applied = {};
  commits = 0;

  /** `from` and `to` are lists of documents. */
  constructor(from, to) {
    this.files = render(...from);
    this.aim(to);
    this.sync();
  }

  aim(documents) {
    const loaded = loadFleet(fleetDir(...documents));
    this.job = { fleet: renderFleet(loaded), rollout: loaded.rollout, path: '', scope: () => true, allowRemove: [] };
    this.policy = policyOf(loaded.rollout);
  }

  /** Lets every cluster apply what the branch has. */
  sync() {
    for (const [path, text] of Object.entries(this.files)) {
      const { cluster, revision } = path.endsWith('/hcp-karpenter.json') ? JSON.parse(text) : {};
      if (cluster && this.#applied[cluster.id]?.revision !== revision)
        this.#applied[cluster.id] = { revision, at: isoTime(this.clock.now()) };
    }
  }

  look = ({ id }) => {
    const { error, ...own } = this.sights[id.split('/')[1]] ?? {};
    const { revision, at } = this.#applied[id] ?? {};
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: '2025-01-01T00:00:00Z' }];
    const row = {
      id,
      ready: true,
      reason: 'Ready',
      agentAlive: true,
      conditions,
      revision,
      syncedRevision: revision,
      revisionAppliedAt: at,
      ...own,
    };
    return error ? { error } : { row: revision && row };
  };

  async bearings() {
    const repository = { fetch: async () => ({ commit: `commit-${this.commits}`, tree: branchOf(this.files) }) };
    return takeBearings(repository, this.job, this.policy);
  }

  /** Takes the next step, and gives the subject of its commit, or what it waits for. */
  async next(until) {
    const bearings = await this.bearings();
    const { record, members, base } = bearings;
    this.stopwatch.lap();
    const step = nextStep({
      record,
      members,
      until,
      policy: this.policy,
      tip: base.commit,
      look: this.look,
      waits: this.stopwatch,
      now: this.clock.now(),
    });
    if (step.type === 'wait') return `wait: ${step.what}`;
    if (step.type === 'pause') return `pause: ${step.next}`;
    const { subject, edits } = await new StepCommits(bearings, this.job, this.policy).of(step);
    this.files = merged(this.files, Object.fromEntries(edits));
    this.record = step.record;
    this.commits++;
    return step.type === 'halt' ? `halt: ${step.message}` : subject.replaceAll('clusters/', '');
  }

  /** Has the agent report the probe that is on the branch. */
  reportProbe(fields = { result: 'Passed' }) {
    const { id, cluster } = this.record.probe;
    const name = cluster.id.split('/')[1];
    this.sights[name] = { ...this.sights[name], probe: { id, trial: 0, instances: ['i-1'], removed: true, ...fields } };
  }

  /** Every step to the end, with all going well. */
  async steps() {
    const steps = [];
    while (!/^(Finish|halt|wait)/.test(steps.at(-1))) {
      steps.push(await this.next());
      this.sync();
      if (this.record?.probe) this.reportProbe();
    }
    return steps;
  }
}
