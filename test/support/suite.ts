// uvu, with skips that say what is missing, a time limit, clean-up, and a record for the runner.
import { partition } from 'es-toolkit';
import { appendFileSync } from 'node:fs';
import { suite as uvuSuite } from 'uvu';
import * as assert from 'uvu/assert';
import { find, howToGet } from '../rig/tools.ts';
import { hasUpstream } from '../rig/upstream.ts';
import { cleanUp } from './cleanup.ts';
import { TIERS } from './tiers.ts';

const LIMIT_MS = process.env.TEST_TIER ? 600_000 : 240_000;
const record = (result) => appendFileSync(process.env.TEST_RESULTS, `${JSON.stringify(result)}\n`);

function lack(need) {
  if (need === 'upstream') return !hasUpstream && { reason: 'upstream', optional: true };
  if (need === 'isolation')
    return process.env.RIG_ENTERED !== 'isolated' && { reason: 'a network namespace (Linux, with unshare allowed)' };
  return !find(need) && { reason: howToGet(need) };
}

/** `needs` are programs, `upstream`, `isolation` or one of the `TIERS`. A test may name more of them before its body. */
export function suite(title, needs = []) {
  if (!process.env.TEST_RESULTS) throw new Error('Run this with: npm test -- PART-OF-ITS-PATH');
  const inner = uvuSuite(title);
  function test(name, ...rest) {
    const body = rest.pop();
    if (!new RegExp(process.env.TEST ?? '').test(name)) return;
    const [tiers, wanted] = partition([...needs, ...rest.flat()], (need) => TIERS.includes(need));
    if (tiers.at(-1) !== process.env.TEST_TIER) return;
    const missing = wanted.map(lack).find(Boolean);
    if (missing) return record({ name, outcome: 'skipped', ...missing });
    inner(name, async () => {
      let [timer, outcome] = [undefined, 'failed'];
      const began = Date.now();
      try {
        await Promise.race([
          body(),
          new Promise((_, reject) => (timer = setTimeout(() => reject(new Error('Timed out')), LIMIT_MS))),
        ]);
        outcome = 'passed';
      } finally {
        clearTimeout(timer);
        await cleanUp(outcome === 'failed').catch((error) => {
          console.log(`The clean-up of "${name}" failed: ${error.stack}`);
          outcome = 'failed';
        });
        record({ name: `${title}: ${name}`, outcome });
        if (process.env.TEST) console.log(`${outcome} in ${Date.now() - began} ms: ${name}`);
      }
    });
  }
  test.run = () => {
    // The unit tests share one process, which their runner ends.
    if (globalThis.UVU_DEFER) return inner.run();
    inner.after(() => {
      record({ outcome: 'ended' });
      // After uvu has printed its failures. Open connections would keep the process alive.
      setImmediate(() => process.stdout.write('', () => process.exit()));
    });
    inner.run();
  };
  return test;
}

/** The promise fails, with a message that matches. */
export async function rejects(promise, pattern) {
  assert.match(
    await promise.then(
      () => 'it succeeded',
      (error) => error.message,
    ),
    pattern,
  );
}

/** Random numbers from 0 to 1 that repeat from run to run. SEED chooses another series. */
export function seeded(seed = Number(process.env.SEED ?? 1)) {
  let state = seed * 7919;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
