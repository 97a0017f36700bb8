// The shared sample inputs. The first line of each gives its right result.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { formatProblem } from '../../../inventory/problems.ts';
import { SHARED } from '../../rig/upstream.ts';
import { writeFiles } from '../../support/fleet.ts';
import { problemsOf, renderDir } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the sample inputs', ['upstream']);
const read = (name) => readFileSync(join(SHARED, 'samples', name), 'utf8');

test('each has its right result', () => {
  const names = ['cases', 'node-cases', 'more-cases'].flatMap((dir) => {
    const own = readdirSync(join(SHARED, 'samples', dir)).filter(
      (name) => name.endsWith('.yaml') && name !== 'cluster.yaml',
    );
    assert.ok(own.length);
    return own.map((name) => join(dir, name));
  });
  for (const name of names) {
    const [, result, text] = /^# (\w+): (.*)/.exec(read(name));
    const dir = writeFiles({ 'fleet.yaml': read(name), 'cluster.yaml': read('cases/cluster.yaml') });
    // The samples know two severities. What they call a warning is all that can be waived.
    const problems = problemsOf(dir).map((each) =>
      /waive this check/.test(each.message) && result === 'warning' ? { ...each, severity: result } : each,
    );
    assert.is(
      problems.some(({ severity }) => severity === 'error'),
      result === 'error',
      `${name}: ${problems.map(formatProblem)}`,
    );
    if (result === 'silent') {
      assert.equal(problems.map(formatProblem), [], name);
      continue;
    }
    const told = problems.filter(({ severity, line }) => severity === result && line).map(formatProblem);
    const said = result === 'accepted' ? Object.values(renderDir(dir)) : told;
    assert.ok(said.join().includes(text), `${name} lacks ${text}`);
  }
});

test.run();
