// What `diff` says of the ledger: that a failure or a pause will keep a change where it is.
import { listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { LEDGER_FORMAT, ledgerFile, type ClusterFailure, type Ledger } from '../../core/contract/ledger.ts';
import { parseLedger } from '../../core/contract/stored/ledger.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { findBar, repeatsFailure, shareMark } from '../builds/bars.ts';
import { ChangeFinder, type Change } from '../builds/change.ts';
import type { ReportOptions } from '../plan/diff.ts';

const WAY_ON = 'Take what failed out of the fleet directory, or run rollout --retry.';

function describeHold(
  ledger: Ledger,
  key: string,
  change: Change,
  open: readonly (ClusterFailure & { key: string })[],
): string | undefined {
  const entry = ledger.clusters[key];
  const own = entry?.failure;
  const isAlike = ({ marks }: ClusterFailure): boolean => shareMark(marks, change.marks);
  const repeats = (failure: ClusterFailure): boolean =>
    repeatsFailure(failure, '', change) || (failure.isOpen && isAlike(failure));
  if ((own && repeats(own)) || findBar(ledger, change))
    return `This has what failed in an earlier rollout, and will not move. ${WAY_ON}`;
  const isKept = !own?.isOpen && open.some((failure) => !entry || change.nodeMark || isAlike(failure));
  const failed = listSome(
    open.map((each) => each.key),
    3,
  );
  return isKept
    ? `A failure in ${failed} is open. Unless this mends it, it waits until that is mended. ${WAY_ON}`
    : undefined;
}

export async function prepareHoldNotices(tree: Snapshot, path: string): Promise<ReportOptions['findHolds']> {
  const ledger = parseLedger(await tree.text(ledgerFile(path)));
  if (ledger?.format !== LEDGER_FORMAT) return undefined;
  const failures = Object.entries(ledger.clusters).flatMap(([key, { failure }]) =>
    failure ? { key, ...failure } : [],
  );
  const open = failures.filter(({ isOpen }) => isOpen);
  const paused = ledger.pause && `The rollout is paused: ${ledger.pause.reason}. This waits for rollout --resume.`;
  const finder = new ChangeFinder();
  return async (plan) => {
    const { after } = plan.change;
    if (!after) return [];
    const mayBeHeld = failures.length + ledger.bars.length > 0;
    const held = mayBeHeld
      ? describeHold(ledger, qualifiedName(after), await finder.describe(tree, plan), open)
      : undefined;
    return [paused, held].flatMap((message) => (message ? { kind: 'will-wait', message } : []));
  };
}
