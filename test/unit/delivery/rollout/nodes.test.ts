// What a rollout makes of the agents' guarded replacements, of holds and of windows.
import * as assert from 'uvu/assert';
import { forecastRollout } from '../../../../delivery/rollout/forecast.ts';
import { fleet, hostedCluster, nodePool, release } from '../../../support/fleet.ts';
import { PaperRollout } from '../../../support/paper-rollout.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('a rollout and the nodes');
const NEW = ':4.18.2';
const SATURDAY = { windows: [{ days: ['Sat'], start: '02:00', duration: '4h', timeZone: 'UTC' }] };

function toward(replacement) {
  const documents = (nodes) => [
    fleet({ nodes, replacement }, { rollout: { batchSize: 10, soakSeconds: 0 } }),
    ...[...'abcd'].map((name) => hostedCluster(name)),
    nodePool('general'),
  ];
  return new PaperRollout(documents({})).aim(documents({ release: release('4.18.2') }));
}

/** Gives each of these clusters nodes, and this replacement once it has the new release. */
function replacing(paper, replacements) {
  for (const [name, replacement] of Object.entries(replacements))
    paper.rows[name] = () => ({
      nodes: 3,
      replacement: paper.having(NEW).includes(name)
        ? { changedAt: 'now', message: 'So.', ...replacement }
        : { changedAt: 'earlier', proved: true },
    });
  return paper;
}
const changes = (paper) => paper.subjects.flatMap((subject) => /change (.*)/.exec(subject)?.[1] ?? []);

test('a change goes beyond one cluster only after workloads have run on a new node there', async () => {
  const paper = replacing(toward(), {
    a: { state: 'Replacing' },
    b: { proved: true },
    c: { proved: true },
    d: { proved: true },
  });
  assert.equal([(await paper.run({ maxSeconds: 600 })).message, paper.having(NEW)], ['the nodes of clusters/a', 'a']);
  await replacing(paper, { a: { proved: true } }).run();
  assert.equal(changes(paper), ['a', 'b, c, d']);
});

test('a cluster whose nodes show nothing is followed by one other, and those without nodes go together', async () => {
  const paper = replacing(toward(), { c: { state: 'Blocked' }, d: { state: 'Finished' } });
  assert.equal([(await paper.run()).outcome, changes(paper)], ['completed', ['c, a, b', 'd']]);
});

test('a held cluster is neither changed nor counted as proof, and its wait has no timeout', async () => {
  const hold = { ready: false, reason: 'OnHold', hold: {} };
  const before = Object.assign(toward(), { rows: { a: hold } });
  assert.equal([(await before.run()).putOff, before.having(NEW)], [['clusters/a'], 'bcd']);

  const during = replacing(toward(), {
    a: { state: 'Replacing' },
    b: { proved: true },
    c: { proved: true },
    d: { proved: true },
  });
  await during.run({ maxSeconds: 0 });
  Object.assign(during, { tickSeconds: 3600 }).rows.a = hold;
  assert.equal([(await during.run({ maxSeconds: 36_000 })).outcome, during.having(NEW)], ['waiting', 'a']);
  assert.is((await replacing(during, { a: { proved: true } }).run()).outcome, 'completed');
});

test('a change of nodes waits for its window, for longer than any timeout, and the plan says until when', async () => {
  const paper = toward(SATURDAY);
  const { branch, state } = await paper.load();
  assert.is((await forecastRollout(state, branch, () => undefined)).batches[0].notBefore, '2026-01-10T02:00:00.000Z');
  assert.equal([(await paper.run({ maxSeconds: 86_400 })).outcome, paper.subjects], ['waiting', []]);
  assert.equal(
    [(await paper.run({ maxSeconds: 7 * 86_400 })).outcome, new Date(paper.now).getUTCDay()],
    ['completed', 6],
  );
  assert.is((await toward(SATURDAY).run({ urgent: true, maxSeconds: 0 })).outcome, 'completed');
});

test.run();
