import type { Logger } from 'pino';
import type { Clock } from '../../core/base/clock.ts';
import { sameJson } from '../../core/base/json.ts';
import { CONDITION_TYPES, plainStatus, type AgentStatus, type ConditionType } from '../../core/contract/status.ts';
import { unknown, type TypedVerdict, type Verdict } from '../verdict.ts';

/** For this long after a start, the agent neither logs nor writes that it knows less than the agent before it. */
export const SETTLE_MS = 10_000;

const FACTS = [
  'revision',
  'revisionAppliedAt',
  'karpenterImage',
  'pools',
  'unlistedPools',
  'oursSince',
  'nodesCurrentSince',
  'probe',
  'replacement',
  'release',
  'hold',
  'limits',
  'fixedNodes',
  'census',
  'drift',
  'backlog',
  'adoption',
  'amis',
  'tokenIssuedAt',
  'nodes',
  'nodeClaims',
  'vcpus',
] as const;

/** The figures of the status. */
export type Facts = Partial<Pick<AgentStatus, (typeof FACTS)[number]>>;

interface Options {
  readonly log: Logger;
  readonly clock: Clock;
  /** The status that is on the server, perhaps from an earlier process. */
  readonly stored: () => AgentStatus | undefined;
  readonly onChange: () => void;
}

/** What the reconcilers have found, in memory. `StatusWriter` publishes it. */
export class Findings {
  readonly #verdicts = new Map<ConditionType, Verdict>();
  #facts: Facts = {};
  #types: readonly ConditionType[] = ['ManagementReachable', 'ConfigValid'];
  readonly startedAt: number;

  constructor(private readonly options: Options) {
    this.startedAt = options.clock.now();
  }

  /** Names the conditions of the reconcilers that run. */
  expect(types: readonly ConditionType[]): void {
    this.#types = CONDITION_TYPES.filter((type) => types.includes(type));
  }

  /** In the order of the chain. */
  verdicts(): TypedVerdict[] {
    return this.#types.map((type) => ({
      type,
      ...(this.#verdicts.get(type) ?? unknown('Starting', 'The agent is starting.')),
    }));
  }

  /** A figure that this process has not yet measured keeps the value that an earlier one stored. */
  facts(): Facts {
    const stored = this.storedFacts();
    return { ...Object.fromEntries(FACTS.map((name) => [name, stored[name]])), ...this.#facts };
  }

  /** What the server has. */
  storedFacts(): Facts {
    return this.options.stored() ?? {};
  }

  /** Whether the server has this fact as it is here, so that it would outlast a kill. */
  isStored(name: keyof Facts): boolean {
    return sameJson(plainStatus(this.facts())[name], this.storedFacts()[name]);
  }

  /** A fact given as undefined is cleared. */
  note(facts: Facts): void {
    const before = this.facts();
    this.#facts = { ...this.#facts, ...facts };
    if (!sameJson(before, this.facts())) this.options.onChange();
  }

  hasFailed(type: ConditionType): boolean {
    return this.#verdicts.get(type)?.status === 'False';
  }

  set(type: ConditionType, verdict: Verdict): void {
    const before = this.#verdicts.get(type);
    if (sameJson(before, verdict)) return;
    this.#verdicts.set(type, verdict);
    // A teardown keeps one reason from start to end, and its log may be all that is left of a deleted cluster.
    const messageMatters = verdict.status === 'False' || type === 'TeardownHealthy';
    if (messageMatters || before?.reason !== verdict.reason) this.#log(type, verdict);
    this.options.onChange();
  }

  #log(type: ConditionType, { message, ...fields }: Verdict): void {
    const { log, clock } = this.options;
    if (fields.status === 'Unknown' && clock.now() < this.startedAt + SETTLE_MS) return;
    log[fields.status === 'False' ? 'warn' : 'info'](
      { condition: type, ...fields, detail: message },
      'condition changed',
    );
  }
}
