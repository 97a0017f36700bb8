// Reads and writes the rollouts' ledger on the branch.
import { byText } from '../../core/base/text.ts';
import { emptyLedger, ledgerFile, type Ledger } from '../../core/contract/ledger.ts';
import { parseLedger } from '../../core/contract/stored/ledger.ts';
import { Failure } from '../../core/base/errors.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import { renderedDepth } from '../plan/changes.ts';
import { LEDGER_TRAILER } from './message.ts';

export interface StoredLedger {
  readonly ledger: Ledger;
  /** Set if the file is missing or damaged, and was taken from this commit. */
  readonly rebuiltFrom?: string;
}

export async function loadLedger(repository: Repository, tip: Tip, path: string): Promise<StoredLedger> {
  const file = ledgerFile(path);
  const text = await tip.tree.text(file);
  const ledger = parseLedger(text);
  if (ledger || !tip.commit) return { ledger: ledger ?? emptyLedger() };
  for await (const { commit, value } of repository.trailers(tip.commit, LEDGER_TRAILER)) {
    const tree = value === file ? await repository.ancestor(commit, tip.commit, renderedDepth(path)) : undefined;
    const earlier = parseLedger(await tree?.text(file));
    if (earlier) return { ledger: earlier, rebuiltFrom: commit };
  }
  if (text === undefined) return { ledger: emptyLedger() };
  throw new Failure(
    `${file} on the branch is damaged, and its recent history has no whole copy. Restore it, or delete it to start anew.`,
  );
}

/** One line for each cluster, change and proof, so that a commit's diff shows only those that it touches. */
export function ledgerText(ledger: Ledger): string {
  const { proofs, changes, clusters, ...rest } = ledger;
  const plain = Object.entries(rest).flatMap(([key, value]) =>
    value === undefined ? [] : `  "${key}": ${JSON.stringify(value)}`,
  );
  const tables = Object.entries({ proofs, changes, clusters }).map(([key, table]) => {
    const rows = Object.entries<object>(table)
      .sort(([a], [b]) => byText(a, b))
      .map(([name, row]) => `\n    ${JSON.stringify(name)}: ${JSON.stringify(row)}`);
    return `  "${key}": {${rows.join(',')}\n  }`;
  });
  return `{\n${[...plain, ...tables].join(',\n')}\n}\n`;
}
