// A rollout without servers: a branch in memory, statuses that a test writes, and a clock that it moves. Every step reads
// the branch anew, as a run that has only just started would.
import { parseSelector } from '../../core/contract/selector.ts';
import { readTrailer } from '../../clients/git/trailers.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { commitMessage } from '../../delivery/publish/message.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';
import { CommitBuilder } from '../../delivery/rollout/commits.ts';
import { decide } from '../../delivery/rollout/decide.ts';
import { loadState, toRolloutState } from '../../delivery/rollout/run.ts';
import { branchOf } from './branch.ts';
import { fleetDir, merged } from './fleet.ts';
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
  #applied = {};

  /** `from` is the list of documents that the branch begins with. */
  constructor(from, files = render(...from)) {
    this.history = [{ files, message: '' }];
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
    this.job = { fleet: renderFleet(loaded), rollout: loaded.rollout, path: '', allowRemove: parseSelector([]) };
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

  repository = {
    fetch: async () =>
      this.isDeleted ? { tree: branchOf({}) } : { commit: String(this.history.length - 1), tree: branchOf(this.files) },
    ancestor: async (commit) => branchOf(this.history[commit].files),
    trailers: (_, key) =>
      this.history
        .map(({ message }, commit) => ({ commit: String(commit), value: readTrailer(message, key) }))
        .filter(({ value }) => value)
        .reverse(),
  };

  async load({ only, skip, consent = '', ...request } = {}) {
    const branch = await loadState(this.repository, this.job);
    const selectors = {
      only: only && parseSelector(only),
      skip: skip && parseSelector(skip),
      consent: parseSelector(consent || []),
    };
    return {
      branch,
      state: { ...toRolloutState(branch, this.job, { ...request, ...selectors }, this.observe), now: this.now },
    };
  }

  /** Takes the next step, and gives the decision. */
  async step(request) {
    const { branch, state } = await this.load(request);
    const decision = decide(state);
    if (decision.type !== 'commit') return decision;
    const { subject, paragraphs, edits } = await new CommitBuilder(this.repository, this.job, branch).build(decision);
    this.history.push({
      files: merged(this.files, Object.fromEntries(edits)),
      message: commitMessage(subject, paragraphs, {}, LEDGER),
    });
    this.subjects.push(subject.replaceAll('clusters/', ''));
    return decision;
  }

  /** One run, in which the engine syncs each commit at once. It waits for `maxSeconds` at most. */
  async run({ maxSeconds = 86_400, ...request } = {}) {
    const deadline = this.now + maxSeconds * 1000;
    const first = this.subjects.length;
    for (;;) {
      const decision = await this.step(request);
      const steps = this.subjects.slice(first);
      if (decision.type === 'end') return { ...decision, steps };
      if (decision.type === 'commit') Object.assign(request, { retry: false, rollBack: false });
      else if (this.now >= deadline) return { outcome: 'waiting', message: decision.what, steps };
      else this.now = Math.min(Math.max(decision.until ?? 0, this.now + (this.tickSeconds ?? 60) * 1000), deadline);
      if (!this.isEngineDown) this.sync();
    }
  }

  rollBack = (request) => this.run({ ...request, rollBack: true, onlyBack: true });
}
