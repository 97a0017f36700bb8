/**
 * The long tests, in groups that each fit a CI job. A suite or a test joins one by naming it among its needs, and a
 * test's own counts before its suite's. It then runs only under `npm run test:<tier>`, which runs no other test.
 */
export const TIERS = ['soak', 'stress'];
