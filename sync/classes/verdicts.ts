// The conditions TokenCurrent and NodeClassesCurrent.
import { HOUR_MS } from '../../core/base/clock.ts';
import { describeError } from '../../core/base/errors.ts';
import { count, listSome } from '../../core/base/text.ts';
import { bad, healthy, unknown, type Verdict } from '../verdict.ts';
import { Contested } from '../write-guard.ts';

/** HyperShift issues a token every 5.5 hours, and each lives for 11. */
const STALE_TOKEN_MS = 7 * HOUR_MS;

/** `waits` names each class whose rotation is postponed, with what it waits for. */
export function tokenVerdict(issuedAt: string | undefined, waits: readonly string[], now: number): Verdict {
  if (issuedAt && now - Date.parse(issuedAt) > STALE_TOKEN_MS) {
    return bad('TokenStale', 'The ignition token in the classes is over 7 hours old, and dies at 11.');
  }
  if (waits.length) return healthy('Postponed', `A rotation is waiting: ${listSome(waits)}.`);
  return healthy('Current', 'No rotation is waiting.');
}

interface ClassesState {
  readonly classes: number;
  /** The classes whose last write failed. One without an error has met only conflicts so far. */
  readonly retrying: readonly { name: string; error?: unknown }[];
  /** Whether any class has a write to come. */
  readonly writing: boolean;
  /** Whether the classes keep their boot data, because of a pause, because the new data is bad, or until a sync is complete. */
  readonly held: boolean;
}

export function patchFailed(classes: readonly string[], error: unknown): Verdict {
  if (error instanceof Contested) return bad('FieldContested', error.message);
  return bad('PatchFailed', `Cannot patch ${listSome(classes.toSorted())}: ${describeError(error)}`);
}

/** Undefined while writes are under way and none has failed: the last verdict then stands for a while. */
export function classesVerdict({ classes, retrying, writing, held }: ClassesState): Verdict | undefined {
  const failed = retrying.filter(({ error }) => error);
  if (failed[0])
    return patchFailed(
      failed.map(({ name }) => name),
      failed[0].error,
    );
  if (writing) return undefined;
  if (!classes) return unknown('NoClasses', 'The guest has no EC2NodeClass yet.');
  if (held) return unknown('Held', 'The classes keep their last good values; only a token is renewed.');
  return healthy('Current', `The boot data is current on ${count(classes, 'class')}.`);
}
