// Our reader of packs, against packs that Git has written.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import * as assert from 'uvu/assert';
import { parseTree } from '../../clients/git/objects.ts';
import { Pack } from '../../clients/git/packs.ts';
import { scratch } from '../rig/process.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('packs', ['git']);

/** A repository of files that differ a little, so that Git stores most as deltas. Some are longer than one copy can be. */
function makeRepository() {
  const cwd = scratch();
  const git = (args, input) => execFileSync('git', args, { cwd, input, maxBuffer: 2 ** 28 });
  const random = seeded();
  const lines = Array.from({ length: 12_000 }, () => `${random()} é\n`);
  for (let i = 0; i < 60; i++) {
    lines[Math.floor(random() * lines.length)] = `changed ${i}\n`;
    writeFileSync(`${cwd}/file ${i} ü`, lines.slice(0, i % 2 ? undefined : 50 + i).join(''), {
      mode: i ? 0o644 : 0o755,
    });
  }
  writeFileSync(`${cwd}/empty`, '');
  git(['init', '-q']);
  git(['add', '-A']);
  git(['-c', 'user.name=a', '-c', 'user.email=a@example.com', 'commit', '-qm', 'Files']);
  return git;
}

test('every object comes back as Git has it, whether deltas name their base by offset or by id', () => {
  const git = makeRepository();
  const ids = git(['rev-list', '--objects', '--no-object-names', 'HEAD']).toString().trim().split('\n');
  const whole = git(['pack-objects', '--stdout', '--revs', '--window=0'], 'HEAD\n');
  for (const flags of [['--delta-base-offset'], []]) {
    const bytes = git(['pack-objects', '--stdout', '--revs', ...flags], 'HEAD\n');
    assert.ok(bytes.length < whole.length / 5, 'it has deltas');
    const pack = new Pack(bytes);
    assert.equal([...pack.ids].sort(), ids.toSorted());
    for (const id of ids) {
      const { type, bytes: content } = pack.read(id);
      assert.ok(content.equals(git(['cat-file', type, id])), id);
    }
  }
});

test("a tree's entries are those that Git lists", () => {
  const git = makeRepository();
  const entries = parseTree(git(['cat-file', 'tree', 'HEAD^{tree}']));
  assert.is(
    entries.map(({ mode, type, oid, path }) => `${mode} ${type} ${oid}\t${path}\0`).join(''),
    git(['ls-tree', '-z', 'HEAD']).toString(),
  );
});

test.run();
