// Walks the links, and puts the agent's conditions together with the doctor's own checks.
import { groupBy } from '../../core/base/collections.ts';
import { describeError } from '../../core/base/errors.ts';
import type { Condition } from '../../core/contract/status.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { assessReadiness } from '../../delivery/observe/rows.ts';
import type { ClusterSnapshot } from './cluster-snapshot.ts';
import { fail, pass, type Expected, type Finding, type Link, type Result } from './link.ts';
import { LINK_OF_REASON, LINKS } from './links.ts';

const unchecked = (detail: string): Result => ({ result: 'unchecked', detail });

function toResult({ status, message, remedy }: Condition): Result {
  if (status === 'Unknown') return unchecked(message);
  if (status === 'False') return fail(message, remedy);
  return remedy ? { result: 'warn', detail: message, remedy } : pass(message);
}

/** A condition that only a newer agent knows is a link of its own, so that it can fail too. */
function findLink({ type, reason }: Condition): string {
  return LINK_OF_REASON.get(reason) ?? Object.keys(LINKS).find((link) => LINKS[link]?.condition === type) ?? type;
}

/** A failure on either side counts. Otherwise the agent's view comes first, since a private guest may be out of reach from here. */
function combine(results: readonly Result[]): Result | undefined {
  const failures = results.filter(({ result }) => result === 'fail');
  if (failures[0]) return { ...failures[0], detail: [...new Set(failures.map(({ detail }) => detail))].join(' ') };
  return results.find(({ result }) => result !== 'unchecked') ?? results[0];
}

const runCheck = (check: Link, snapshot: ClusterSnapshot, expected?: Expected): Promise<Result> =>
  check(snapshot, expected).catch((error: unknown) =>
    unchecked(hasStatus(error, 404) ? 'The guest lacks what this needs.' : describeError(error)),
  );

/** For a link with nothing to go by. A running agent leaves out the conditions that do not apply to its cluster. */
function withoutEvidence(link: string, conditions: readonly Condition[]): Result | undefined {
  if (!conditions.length) return unchecked('No running agent reports on it.');
  const moved = conditions.find(({ type }) => type === LINKS[link]?.condition);
  return moved && unchecked(`See the link ${findLink(moved)}.`);
}

/** Only the cause counts as failed. What follows from it is still shown. */
function unlessConsequence(link: string, result: Result, earlier: readonly Finding[]): Result {
  const cause = earlier.find((each) => each.result === 'fail' && LINKS[link]?.follows?.includes(each.link));
  return cause && result.result === 'fail' ? unchecked(`${result.detail} Mend the link ${cause.link} first.`) : result;
}

export async function examine(snapshot: ClusterSnapshot, expected?: Expected): Promise<Finding[]> {
  const conditions = (await snapshot.conditions()).filter(({ type }) => type !== 'Ready');
  const reported = groupBy(conditions, findLink);
  const findings: Finding[] = [];
  for (const link of new Set([...Object.keys(LINKS), ...reported.keys()])) {
    const check = LINKS[link]?.check;
    const results = (reported.get(link) ?? []).map(toResult);
    if (check) results.push(await runCheck(check, snapshot, expected));
    const result = combine(results) ?? withoutEvidence(link, conditions);
    if (result) findings.push({ link, ...unlessConsequence(link, result, findings) });
  }
  // Unknown is not True: a cluster that `status` does not pass does not pass here either.
  const { ready, reason, message } = assessReadiness(await snapshot.observed());
  if (!ready && !findings.some(({ result }) => result === 'fail')) {
    findings.push({
      link: 'ready',
      ...fail(`${reason}: ${message}`, 'Run this again in a minute, and then see the links that are unchecked.'),
    });
  }
  return findings;
}
