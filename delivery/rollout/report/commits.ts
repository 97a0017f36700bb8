// The message of each of a rollout's commits.
import { groupBy } from '../../../core/base/collections.ts';
import { count, listSome } from '../../../core/base/text.ts';
import { filesOf, lastStop, type Progress } from '../../../core/contract/ledger.ts';
import type { Commit } from '../model/decision.ts';
import type { RolloutState } from '../model/state.ts';
import type { Event, EventOf } from '../model/transition.ts';

const MAX_CHANGES = 20;
const MAX_NAMES_LENGTH = 56;

const bullets = (lines: readonly string[]): string => lines.map((line) => `- ${line}`).join('\n');

export interface Message {
  readonly subject: string;
  readonly paragraphs: readonly string[];
}

class Writer {
  readonly #clusters: ReadonlyMap<string, { name: string; ring: string }>;

  constructor(
    private readonly commit: Commit,
    private readonly state: RolloutState,
  ) {
    this.#clusters = new Map(state.clusters.map((cluster) => [cluster.key, cluster]));
  }

  all<Type extends Event['type']>(type: Type): EventOf<Type>[] {
    return this.commit.events.filter((event): event is EventOf<Type> => event.type === type);
  }

  names(events: readonly { key: string }[], most = 2): string {
    return listSome([...new Set(events.map(({ key }) => this.#clusters.get(key)?.name ?? key))], most);
  }

  /** Such as "Ring canary: change a, b". */
  inRing(verb: string, events: readonly { key: string }[]): string {
    const rings = new Set(events.map(({ key }) => this.#clusters.get(key)?.ring));
    const names = this.names(events, Infinity);
    return `Ring ${[...rings].join(', ')}: ${verb} ${names.length <= MAX_NAMES_LENGTH ? names : count(events.length, 'cluster')}`;
  }

  /** The clusters that have come into a phase. */
  entering(phase: Progress['phase']): EventOf<'stood'>[] {
    return this.all('stood').filter(
      ({ key, progress }) => progress.phase === phase && this.#standingOf(key)?.phase !== phase,
    );
  }

  #standingOf(key: string): Progress | undefined {
    return this.state.ledger.clusters[key]?.progress;
  }

  get soaking(): EventOf<'stood'>[] {
    const since = (progress?: Progress): string | undefined =>
      progress?.phase === 'verifying' ? progress.soak?.since : undefined;
    return this.all('stood').filter(
      ({ key, progress }) => since(progress) && since(progress) !== since(this.#standingOf(key)),
    );
  }

  get returned(): EventOf<'stood'>[] {
    return this.all('stood').filter(
      ({ key, progress }) => progress.phase !== 'returning' && this.#standingOf(key)?.phase === 'returning',
    );
  }

  /** What changes, from what to what, with the clusters that get it. */
  listChanges(moves: readonly { key: string; to: number }[]): string[] {
    const describe = ({ key, to }: (typeof moves)[number]): string => {
      const entry = this.state.ledger.clusters[key];
      return bullets(entry ? this.state.facts.change(key, filesOf(lastStop(entry)), to).lines : []);
    };
    const groups = [...groupBy(moves, describe)];
    const shown = groups
      .slice(0, MAX_CHANGES)
      .map(([lines, own]) => `${this.names(own, Infinity)}:\n${lines || '- no field of any object'}`);
    return groups.length > MAX_CHANGES
      ? [...shown, `And ${count(groups.length - MAX_CHANGES, 'other change')}.`]
      : shown;
  }

  /** Each is a subject if its events are there. The first of those is the commit's, and the others go into its body. */
  get subjects(): string[] {
    const say = <T>(events: readonly T[], words: (events: readonly T[], first: T) => string): string[] =>
      events[0] ? [words(events, events[0])] : [];
    const hasFailed = this.all('failed').length > 0;
    const goesBack = (events: readonly { key: string }[]): string => {
      if (this.state.request.act?.type === 'rollback') return `Roll back ${this.names(events)}`;
      return hasFailed ? this.inRing('roll back', events) : `Take back the change of ${this.names(events)}`;
    };
    return [
      ...say(this.all('sentBack'), goesBack),
      ...(hasFailed && !this.all('sentBack').length ? ['Halt the rollout'] : []),
      ...say(this.all('given'), (its) => this.inRing('change', its)),
      ...say(this.all('probeBegan'), (its) => this.inRing('probe', its)),
      ...say(this.all('added'), (its) => `Add ${this.names(its)}`),
      ...say(this.all('removed'), (its) => `Remove ${this.names(its)}`),
      ...say(this.entering('draining'), (its) => this.inRing('drain', its)),
      ...say(this.all('paused'), (_, { pause }) => `${pause ? 'Pause' : 'Resume'} the rollout`),
      ...say(this.all('approved'), (_, { build, ring }) => `Approve build ${build} for the ring ${ring}`),
      ...say(this.all('refreshed'), (its) => `Update ${this.names(its)}, which needs no gate`),
      ...say(this.all('braked'), (its) => `Set the windows, freezes and limits of ${this.names(its)}`),
      ...say(this.all('finished'), () => 'Finish the rollout'),
      ...say(this.all('restored'), () => "Restore the ledger from the branch's history"),
      ...say(this.all('retried'), () => 'Try again'),
      ...say(this.soaking, (its) => this.inRing('soak', its)),
      ...say(this.returned, (its) => `${this.names(its)} went back`),
      ...say(
        this.entering('passed').filter((each) => !this.returned.includes(each)),
        (its) => `${this.names(its)} passed`,
      ),
      ...say(this.entering('aside'), (its) => `Go on without ${this.names(its)}`),
      ...say(this.entering('verifying'), (its) => `Verify ${this.names(its)}`),
      ...say(this.all('mended'), (its) => `${this.names(its)} is healthy on a later build`),
      ...say(
        this.all('probeEnded'),
        (its, { passed }) => `The probe in ${this.names(its)} ${passed ? 'passed' : 'is withdrawn'}`,
      ),
      ...say(
        this.all('consented').filter(({ consent }) => consent),
        (its) => `Agree that ${this.names(its)} may lose nodes`,
      ),
      ...say(this.all('skipped'), (_, { skip }) => (skip ? 'Skip some clusters' : 'Skip no cluster')),
      ...say(this.all('built'), (_, { build }) => `Record build ${build.number}`),
      ...say(
        this.all('blocked').filter(({ since }) => since),
        () => 'Wait for a cluster that can take the change',
      ),
      ...say(this.all('ringPassed').slice(-1), (_, { build, ring }) => `Build ${build} passed the ring ${ring}`),
    ];
  }
}

export function describeCommit(commit: Commit, state: RolloutState): Message {
  const writer = new Writer(commit, state);
  const clocks = [...writer.all('stood'), ...writer.all('checked')];
  const [subject = clocks.length ? `Keep watch on ${writer.names(clocks)}` : 'Update the ledger', ...others] =
    writer.subjects;
  const given = writer.all('given');
  const unready = given.filter(({ progress }) => progress.phase === 'aside');
  const moves = [
    ...given.map(({ key, stop }) => ({ key, to: stop.build })),
    ...writer.all('probeBegan').map(({ key, build }) => ({ key, to: build })),
    ...writer.all('sentBack').map(({ key, stops }) => ({ key, to: filesOf(stops.at(-1) ?? stops[0]) })),
  ];
  const paragraphs = [
    ...[...new Set(writer.all('failed').map(({ failure }) => failure.message))].slice(0, MAX_CHANGES),
    ...writer
      .all('probeBegan')
      .map(({ probe }) => `One node each, in turn:\n${bullets(probe?.trials.map(({ label }) => label) ?? [])}`),
    ...given.slice(0, 1).map(({ stop }) => `Build ${stop.build}.`),
    ...writer.listChanges(moves),
    ...(unready.length ? [`Not Ready before, and so no proof: ${writer.names(unready, 20)}.`] : []),
    ...writer.all('paused').flatMap(({ pause }) => (pause ? `By ${pause.by}: ${pause.reason}` : [])),
    ...writer.all('approved').map(({ by }) => `By ${by}.`),
    ...(others.length ? [`Also:\n${bullets(others)}`] : []),
  ];
  return { subject, paragraphs };
}
