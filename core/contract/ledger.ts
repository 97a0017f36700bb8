// The ledger: the builds, which of them each cluster has had, and how it stands with the last. It is a file on the rendered
// branch, beside `clusters/`, and changes in the same commit as the clusters do. Every time in it is by the rollout's clock.
import * as z from 'zod/mini';
import { STATES } from './tree.ts';

export const LEDGER_FORMAT = 3;
const LEDGER_FILE = 'hcp-karpenter-rollout.json';

/** `path` is `gitops.path`. */
export const ledgerFile = (path: string): string => (path ? `${path}/${LEDGER_FILE}` : LEDGER_FILE);

const text = z.optional(z.string());
const texts = z.array(z.string());
const flag = z.optional(z.literal(true));
const signature = { by: z.string(), at: z.string() };

const buildSchema = z.object({
  number: z.number(),
  /** Git's id of the commit that holds its files. */
  id: z.string(),
  /** `source` is the whole fleet, rendered. `partial` is the branch, after some clusters changed outside a rollout. */
  kind: z.enum(['source', 'partial']),
  at: z.string(),
  source: z.optional(z.object({ commit: z.string(), subject: text, author: text })),
  /** A digest of all that it was rendered from, if that is known. The same inputs need not be rendered again. */
  inputs: text,
  /** The rings that it has passed. */
  passed: texts,
  /** By ring. */
  approvals: z.optional(z.record(z.string(), z.object(signature))),
  /** No cluster is given a build that has an end. A cluster may go back to one that is merely superseded. */
  end: z.optional(z.enum(['failed', 'superseded'])),
});

/** One build that a cluster has been given. */
const stopSchema = z.object({
  build: z.number(),
  /** A later build whose files it has, since they differ in nothing that needs a gate. */
  filesOf: z.optional(z.number()),
  /** Git's ids of its files, shortened. */
  version: z.string(),
  revision: text,
  state: z.enum(STATES),
  replacesNodes: flag,
  /** Set once the rollout of this build is complete. No later fault is put down to it. */
  settled: flag,
});

/** What is remembered of a wait. */
const clockSchema = z.object({
  /** When it last made progress. Absent while nothing is awaited, and while a hold or a window stops the clock. */
  since: text,
  /** How much was left to do then. */
  left: z.optional(z.number()),
  /** Since when a fault has been seen without a break. */
  faultSince: text,
});

/** `changedAt` of the agent's replacement before the build came. Only a later replacement says something of the build. */
const watched = { ring: z.string(), clock: clockSchema, earlierReplacement: text };

const progressSchema = z.discriminatedUnion('phase', [
  z.object({ phase: z.literal('settled') }),
  /** It has its build from `publish`, and no rollout has looked at it since. */
  z.object({ phase: z.literal('published') }),
  z.object({
    phase: z.literal('verifying'),
    ...watched,
    batch: z.number(),
    /** `unknown` if nobody saw it before the change. A fault is then no evidence against the build. */
    before: z.enum(['healthy', 'unknown']),
    /** `readyMark` is when the agent says that it became Ready. That is only compared with itself, to notice a break. */
    soak: z.optional(z.object({ since: z.string(), readyMark: text })),
  }),
  /** It proves nothing and holds nothing back: it was not Ready before, or its fault is excused. */
  z.object({ phase: z.literal('aside'), ring: z.string(), why: z.enum(['unready', 'tenant', 'tolerated']) }),
  /** `proved` is the mark of the change of nodes, if all its workloads have run on a new node. */
  z.object({ phase: z.literal('passed'), ...watched, proved: text }),
  /** It still has the build that failed. */
  z.object({ phase: z.literal('failed') }),
  z.object({ phase: z.literal('returning'), ...watched }),
  z.object({ phase: z.literal('draining'), since: z.string() }),
]);

const failureSchema = z.object({
  /** Open until the cluster is healthy on a later build. What it bars stays barred after that. */
  isOpen: z.boolean(),
  /** The first and the last build that it is put down to. */
  first: z.number(),
  last: z.number(),
  message: z.string(),
  /** The fields that changed, for people, and their digests. */
  lines: texts,
  marks: texts,
  /** The files and the node setups that this cluster is not given again. */
  versions: texts,
  setups: texts,
});

const entrySchema = z.object({
  /** The oldest first. The last is what the branch has. */
  stops: z.tuple([stopSchema], stopSchema),
  progress: progressSchema,
  failure: z.optional(failureSchema),
  /** What a person has asked for the files that this cluster has in `build`. */
  wish: z.optional(z.object({ build: z.number(), isUrgent: flag, isNamed: flag })),
  /** A digest of the removal of nodes that someone has agreed to. */
  consent: text,
  /** A digest of the newest build's brakes, if the branch has them in place of those of the cluster's own build. */
  brakes: text,
  /** The version on the branch, if brakes, the rollout's own file or someone else's make it differ from the build's. */
  onBranch: text,
  /** What is wrong with one of the team's checks, for `status`, which runs none. */
  check: text,
});

export const ledgerSchema = z.object({
  format: z.literal(LEDGER_FORMAT),
  /** The last build that was given to any cluster, which is the one that `rollback` undoes. */
  lastGiven: z.optional(z.number()),
  /** The number of the last batch. */
  batch: z.number(),
  /** By ring: the build that it has begun with, and keeps until that passes or ends. */
  candidates: z.record(z.string(), z.number()),
  pause: z.optional(z.object({ reason: z.string(), ...signature })),
  /** The selectors of `--skip`, and the build that they were given for. */
  skip: z.optional(z.object({ selectors: texts, build: z.number() })),
  /** Since when clusters have had changes to come, and none could get its own. */
  blockedSince: text,
  probe: z.optional(
    z.object({
      id: z.string(),
      cluster: z.string(),
      since: z.string(),
      /** Each trial in words, with a digest of the change that it tries out. */
      trials: z.array(z.object({ label: z.string(), digest: z.string() })),
    }),
  ),
  /** The digests of the trials that have passed. */
  probed: texts,
  /** Failures from format 2, which belong to no cluster. One without `marks` bars every change that replaces nodes. */
  bars: z.array(z.object({ marks: z.optional(texts), lines: texts, message: z.string() })),
  /** The oldest first. */
  builds: z.array(buildSchema),
  /** By MANAGEMENT/NAMESPACE/NAME. */
  clusters: z.record(z.string(), entrySchema),
});

export type Ledger = z.infer<typeof ledgerSchema>;
export type Build = z.infer<typeof buildSchema>;
export type LedgerEntry = z.infer<typeof entrySchema>;
export type Stop = z.infer<typeof stopSchema>;
export type Progress = z.infer<typeof progressSchema>;
export type WaitClock = z.infer<typeof clockSchema>;
export type ClusterFailure = z.infer<typeof failureSchema>;
export type Trials = NonNullable<Ledger['probe']>['trials'];

export const emptyLedger = (): Ledger => ({
  format: LEDGER_FORMAT,
  batch: 0,
  candidates: {},
  probed: [],
  bars: [],
  builds: [],
  clusters: {},
});

export const lastStop = ({ stops }: LedgerEntry): Stop => stops.at(-1) ?? stops[0];

/** The build from which a stop's files are read. */
export const filesOf = (stop: Stop): number => stop.filesOf ?? stop.build;

export const nextBuildNumber = ({ builds }: Ledger): number => (builds.at(-1)?.number ?? 0) + 1;

export const newestBuild = ({ builds }: Ledger): Build | undefined => builds.findLast(({ kind }) => kind === 'source');

/** Whether a probe, a batch or a drain has yet to pass. */
export const hasOpenGates = ({ probe, clusters }: Ledger): boolean =>
  !!probe || Object.values(clusters).some(({ progress: { phase } }) => phase === 'verifying' || phase === 'draining');

/** Whether a rollout has anything to watch or to wait for, apart from changes that are still to be given. */
export const isUnderWay = ({ probe, blockedSince, skip, clusters }: Ledger): boolean =>
  !!(probe ?? blockedSince ?? skip) ||
  Object.values(clusters).some(({ progress, failure }) => progress.phase !== 'settled' || failure?.isOpen);

/** Settles the stops up to a build, and keeps one way back from them that has not failed. */
export function settleStops({ builds }: Ledger, stops: LedgerEntry['stops'], upTo = Infinity): LedgerEntry['stops'] {
  const hasFailed = ({ build }: Stop): boolean =>
    builds.some(({ number, end }) => number === build && end === 'failed');
  const done = stops.filter(({ build }) => build <= upTo).map((stop): Stop => ({ ...stop, settled: true }));
  const wayBack = done.slice(0, -1).findLast((stop) => !hasFailed(stop));
  return [...(wayBack ? [wayBack] : []), ...done.slice(-1), ...stops.slice(done.length)] as LedgerEntry['stops'];
}

const KEPT_BUILDS = 20;

/** Less the builds that no cluster has or can go back to, beyond the last few. */
export function withoutUnusedBuilds(ledger: Ledger): Ledger {
  const used = new Set([newestBuild(ledger)?.number, ...Object.values(ledger.candidates)]);
  let oldestInDoubt = Infinity;
  for (const { stops, wish, failure } of Object.values(ledger.clusters)) {
    for (const stop of stops) used.add(filesOf(stop)).add(stop.build);
    for (const build of failure?.isOpen ? [failure.first, failure.last] : []) used.add(build);
    used.add(wish?.build);
    oldestInDoubt = Math.min(oldestInDoubt, stops.find(({ settled }) => !settled)?.build ?? Infinity);
  }
  // A partial build holds other clusters back through the source build that follows it.
  const follows = (index: number): boolean =>
    ledger.builds[index - 1]?.kind === 'partial' && (ledger.builds[index - 1]?.number ?? 0) >= oldestInDoubt;
  const firstRecent = ledger.builds.length - KEPT_BUILDS;
  const builds = ledger.builds.filter(
    ({ number }, index) => index >= firstRecent || used.has(number) || follows(index),
  );
  return { ...ledger, builds };
}
