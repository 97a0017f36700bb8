/**
 * The long tests, in groups that each fit a CI job. A suite or a test joins one by naming it among its needs, and a
 * test's own counts before its suite's. It then runs only under `npm run test:<tier>`, which runs no other test.
 */
export const TIERS = ['soak', 'stress'];

const findTier = (text = '') => TIERS.find((tier) => text.includes(`'${tier}'`));

/** The tiers that a file has tests of, read from its text so that it need not be started. Undefined stands for `npm test`. */
export function listTiers(source) {
  const named = TIERS.filter((tier) => source.includes(`'${tier}'`));
  const ofSuite = findTier(/ = suite\([^;]*;/.exec(source)?.[0]);
  const heads = source.match(/\btest\([^]*?=>/g) ?? [];
  return ofSuite || (heads.length && heads.every(findTier)) ? named : [undefined, ...named];
}
