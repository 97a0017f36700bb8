// A rollout without servers: a branch in memory, statuses that a test writes, and a clock that it moves. Every step reads
// the branch anew, as a run that has only just started would.
import { once } from '../../core/base/once.ts';
import { parseSelector } from '../../core/contract/selector.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { publish } from '../../delivery/publish/publish.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';
import { describeRefusals } from '../../delivery/rollout/report/endings.ts';
import { Committer } from '../../delivery/rollout/run/committer.ts';
import { CommitBuilder } from '../../delivery/rollout/run/edits.ts';
import { BranchLoader } from '../../delivery/rollout/run/load.ts';
import { toEnding } from '../../delivery/rollout/run/run.ts';
import { decide } from '../../delivery/rollout/schedule/decide.ts';
import { fleetDir, merged } from './fleet.ts';
import { PaperRepository } from './paper-repository.ts';
import { render } from './render.ts';

export const LEDGER = 'hcp-karpenter-rollout.json';

/** A row's fields for a cluster whose agent reports this fault. */
export const failing = (reason = 'NoAvailablePod') => ({
  ready: false,
  reason,
  message: 'It is broken.',
  conditions: [{ type: 'Ready', status: 'False', reason }],
});

export class PaperRollout {
  now = Date.parse('2026-01-05T12:00:00Z');
  /** By cluster name: fields of its row that differ from a healthy one's, or a function of its files that gives them. */
  rows = {};
  /** By cluster name, or `*`: what is observed instead of a row. */
  observations = {};
  /** Gives the result of a probe, from the text of its file. Nothing means that the agent says nothing. */
  probes = () => ({ result: 'Passed' });
  subjects = [];
  repository = new PaperRepository();
  history = this.repository.history;
  #applied = {};

  /** `from` is the list of documents that the branch begins with. */
  constructor(from, files = render(...from)) {
    this.history.push({ files, message: '' });
    this.aim(from);
    this.sync();
  }

  get files() {
    return this.history.at(-1).files;
  }

  get ledger() {
    return JSON.parse(this.files[LEDGER]);
  }

  /** As a commit that is not the rollout's. */
  edit(changes) {
    this.history.push({ files: merged(this.files, changes), message: '' });
  }

  aim(documents) {
    const loaded = loadFleet(fleetDir(...documents));
    const rendered = renderFleet(loaded);
    const clusters = rendered.clusters.map((cluster) => ({ ...cluster, render: once(cluster.render) }));
    const target = { branch: 'rendered', path: '', allowRemove: parseSelector([]) };
    this.job = { fleet: { ...rendered, clusters }, rollout: loaded.rollout, ...target };
    return this;
  }

  textOf(name, file) {
    return Object.entries(this.files).find(([path]) => path.endsWith(`/${name}/${file}`))?.[1];
  }

  /** The names of the clusters whose files on the branch hold this text. */
  having(text) {
    const paths = Object.keys(this.files).filter(
      (path) => /^clusters.*\.yaml$/.test(path) && !path.endsWith('rollout.yaml'),
    );
    return [...new Set(paths.filter((path) => this.files[path].includes(text)).map((path) => path.split('/')[3]))]
      .sort()
      .join('');
  }

  /** Lets every cluster apply what the branch has. */
  sync() {
    for (const [path, text] of Object.entries(this.files)) {
      const { cluster, revision } = path.endsWith('/hcp-karpenter.json') ? JSON.parse(text) : {};
      if (cluster) this.#applied[cluster.id] = revision;
    }
  }

  observe = ({ id }) => {
    const name = id.split('/')[1];
    const revision = this.#applied[id];
    const given = this.observations[name] ?? this.observations['*'];
    if (given || !revision) return given ?? {};
    const own = this.textOf(name, 'management/rollout.yaml') ?? '';
    const probeId = /"id": "(\w+)"/.exec(own)?.[1];
    const result = probeId && this.probes(own);
    const row = {
      id,
      ready: true,
      reason: 'Ready',
      agentAlive: true,
      conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: '2025-01-01T00:00:00Z' }],
      revision,
      syncedRevision: revision,
      probe: result && { id: probeId, trial: 0, instances: ['i-1'], removed: true, ...result },
      ...(own.includes('drain: "true"') && { ready: false, reason: 'Drained' }),
    };
    return { row: { ...row, ...(this.rows[name]?.call?.(this, name) ?? this.rows[name]) } };
  };

  async publish({ only, ...options } = {}) {
    const scope = { scope: parseSelector(only), selections: { '--only': only && [only] }, consent: parseSelector([]) };
    await publish(this.repository, this.job.fleet, { ...this.job, ...scope, ...options });
    this.sync();
  }

  async load({ only, skip, consent = '', goal = 'forward', ...rest } = {}) {
    const loader = new BranchLoader(this.repository, this.job, { withSource: goal === 'forward' });
    const branch = await loader.load();
    const selectors = {
      only: only && parseSelector(only),
      skip: skip && [skip].flat(),
      consent: parseSelector(consent || []),
    };
    const request = { goal, allowRemove: this.job.allowRemove, ...rest, ...selectors };
    return { loader, branch, state: { ...loader.toState(branch, request, this.observe), now: this.now } };
  }

  /** Takes the next step, and gives the decision. */
  async step(request) {
    const { loader, branch, state: known } = await this.load(request);
    const [decision, state] = await loader.facts.resolve(known, (its) => [decide(its), its]);
    if (decision.type === 'refused')
      return { outcome: 'refused', message: describeRefusals(decision.refusals, state).join('\n') };
    if (decision.type !== 'commit') return { ...toEnding(decision, state), until: decision.until };
    const step = await new CommitBuilder(loader, branch, known, decision).build();
    const options = { ...this.job, pullRequests: 'never', reporter: { say() {} } };
    await new Committer(loader.shelf, options).land(branch.tip, step);
    this.subjects.push(step.subject.replaceAll('clusters/', ''));
    return {};
  }

  /** One run, in which the engine syncs each commit at once. It waits for `maxSeconds` at most. */
  async run({ maxSeconds = 86_400, ...request } = {}) {
    const deadline = this.now + maxSeconds * 1000;
    const first = this.subjects.length;
    for (;;) {
      const { until = 0, ...ending } = await this.step(request);
      const steps = this.subjects.slice(first);
      if (steps.length > 200) throw new Error(`It never ends: ${steps.slice(-5).join('; ')}`);
      if (!ending.outcome) request.act = undefined;
      else if (ending.outcome !== 'waiting' || this.now >= deadline) return { ...ending, steps };
      else this.now = Math.min(Math.max(until, this.now + (this.tickSeconds ?? 60) * 1000), deadline);
      if (!this.isEngineDown) this.sync();
    }
  }

  rollBack = ({ to, ...request } = {}) => this.run({ ...request, goal: 'back', act: { type: 'rollback', to } });
  retry = (request) => this.run({ ...request, act: { type: 'retry' } });
}
