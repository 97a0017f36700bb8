// Reads and writes the ledger on the branch.
import { Failure } from '../../core/base/errors.ts';
import { byText, listSome } from '../../core/base/text.ts';
import { emptyLedger, isUnderWay, LEDGER_FORMAT, ledgerFile, type Ledger } from '../../core/contract/ledger.ts';
import { PRODUCT } from '../../core/contract/names.ts';
import { parseLedger } from '../../core/contract/stored/ledger.ts';
import type { Tip } from '../../clients/git/repository.ts';
import { RenderedBranch } from '../plan/branch.ts';
import { renderedDepth } from '../plan/changes.ts';
import { migrateLedger } from './migrate.ts';
import { adoptBranch } from './record.ts';
import type { Shelf } from './shelf.ts';

/** Every commit that writes the ledger has this trailer, with the ledger's path. */
export const LEDGER_TRAILER = 'Rollout-Ledger';

const START_ANEW = 'To start anew, and forget what has failed and what is under way, run publish --end-rollout.';

/** What the ledger knew is gone, so no run can tell a proved build from a failed one. */
export class LedgerLost extends Failure {}

export interface StoredLedger {
  /** Absent if the branch has never had one. */
  readonly stored?: NonNullable<ReturnType<typeof parseLedger>>;
  /** Set if the file is missing or damaged, and was taken from the branch's history. */
  readonly isRestored?: boolean;
}

export async function readLedger(shelf: Shelf, tip: Tip, path: string): Promise<StoredLedger> {
  const { repository } = shelf;
  const file = ledgerFile(path);
  const text = await tip.tree.text(file);
  const stored = parseLedger(text);
  if (stored || !tip.commit) return { stored };
  for await (const { commit, value } of repository.trailers(tip.commit, LEDGER_TRAILER)) {
    const tree = value === file ? await repository.ancestor(commit, tip.commit, renderedDepth(path)) : undefined;
    const earlier = parseLedger(await tree?.text(file));
    if (earlier) return { stored: earlier, isRestored: true };
  }
  if (text === undefined && !shelf.hasHadLedger) return {};
  throw new LedgerLost(
    `${file} on the branch is ${text === undefined ? 'missing' : 'damaged'}, and the branch's recent history has no whole copy. Restore it. ${START_ANEW}`,
  );
}

/** A copy of a repository may lack our refs. At rest that costs only the ways back, and what is barred stays so. */
function withoutMissingBuilds(shelf: Shelf, ledger: Ledger): Ledger {
  const missing = shelf.findMissing(ledger.builds).map(({ number }) => String(number));
  if (!missing.length) return ledger;
  if (isUnderWay(ledger))
    throw new LedgerLost(
      `The repository lacks the builds ${listSome(missing)}, which a rollout needs. If it is a copy, push refs/${PRODUCT}/* to it too. ${START_ANEW}`,
    );
  const failures = Object.values(ledger.clusters).flatMap(({ failure }) => failure ?? []);
  const bars = new Map(failures.map(({ marks, lines, message }) => [marks.join(), { marks, lines, message }]));
  return { ...emptyLedger(), pause: ledger.pause, bars: [...ledger.bars, ...bars.values()] };
}

/** The ledger in the present format, with an entry for each cluster as the branch has it. */
export async function completeLedger(shelf: Shelf, tip: Tip, path: string, { stored }: StoredLedger): Promise<Ledger> {
  if (stored && stored.format !== LEDGER_FORMAT) return migrateLedger(shelf, tip, path, stored);
  return adoptBranch(shelf, new RenderedBranch(tip.tree, path), withoutMissingBuilds(shelf, stored ?? emptyLedger()));
}

/** One line for each build and each cluster, so that a commit's diff shows only those that it touches. */
export function ledgerText({ builds, clusters, ...rest }: Ledger): string {
  const indent = (rows: readonly string[]): string => rows.map((row) => `\n    ${row}`).join(',');
  const entries = Object.entries(clusters).sort(([a], [b]) => byText(a, b));
  const fields = [
    ...Object.entries(rest).flatMap(([key, value]) =>
      value === undefined ? [] : `"${key}": ${JSON.stringify(value)}`,
    ),
    `"builds": [${indent(builds.map((build) => JSON.stringify(build)))}\n  ]`,
    `"clusters": {${indent(entries.map(([key, entry]) => `${JSON.stringify(key)}: ${JSON.stringify(entry)}`))}\n  }`,
  ];
  return `{\n  ${fields.join(',\n  ')}\n}\n`;
}
