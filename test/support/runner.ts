// What the two test runners share: finding the files, and summing up.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../../core/base/collections.ts';
import { ROOT } from '../rig/process.ts';

/** The results that the suites have appended to a file, a line each. */
export const readResults = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

function warnOfMissingUpstream(skipped) {
  const lines = [
    `NOT CHECKED: ${skipped} tests that compare with Karpenter's and HyperShift's own files were skipped.`,
    "Our CRDs were not compared with upstream's, and other projects' CRDs were stand-ins that accept any field.",
    'Point HCP_KARPENTER_SHARED at those files; docs/development.md lists them.',
  ];
  const rule = '!'.repeat(110);
  console.log(['', rule, ...lines, rule, ''].join('\n'));
  if (process.env.GITHUB_ACTIONS)
    console.log(`::warning title=Comparisons with upstream were skipped::${lines.join(' ')}`);
}

/** Prints the totals, and gives the exit code. */
export function summarize(results) {
  const having = (outcome) => results.filter((each) => each.outcome === outcome);
  const skipped = having('skipped');
  for (const [reason, { length }] of groupBy(skipped, (each) => each.reason)) {
    if (reason === 'upstream') warnOfMissingUpstream(length);
    else console.log(`Skipped ${length} for want of ${reason}`);
  }
  const strict = process.env.CI === 'true';
  const failures = [...having('failed'), ...skipped.filter(({ optional }) => strict && !optional)];
  for (const { name, outcome } of failures)
    console.log(`${outcome === 'failed' ? 'Failed' : 'Skipped, which fails under CI'}: ${name}`);
  console.log(`${having('passed').length} passed, ${failures.length} failed, ${skipped.length} skipped`);
  return failures.length || !having('passed').length ? 1 : 0;
}

/** The test files under test/DIR whose paths hold one of `parts`, or all of them. */
export function testFiles(dir, parts) {
  const paths = readdirSync(join(ROOT, 'test', dir), { recursive: true }).map((name) => `test/${dir}/${name}`);
  return paths
    .filter((path) => path.endsWith('.test.ts') && (!parts.length || parts.some((part) => path.includes(part))))
    .sort();
}
