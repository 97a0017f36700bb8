import fc from 'fast-check';
import * as assert from 'uvu/assert';
import { readYaml, toYaml } from '../../core/base/yaml.ts';
import { LOST_IN_KUSTOMIZE } from '../../delivery/render/validate.ts';
import { ref } from '../rig/api.ts';
import { output, run } from '../rig/process.ts';
import { fleet, hostedCluster, writeFiles } from '../support/fleet.ts';
import { anyText } from '../support/properties.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('text stays text', ['kustomize', 'kubectl']);

/** Text that is nearly a number, a date or a keyword. */
const numberLike = fc.string({
  unit: fc.constantFrom(...'0179_.-+:eExXbBoOT ', '2026-', '1-5', 'inf', 'y', 'N'),
  maxLength: 6,
});

/** The one object that Kustomize builds from a directory, as kubectl then reads it. */
async function builtBy(dir) {
  const { stdout, stderr, code } = await run('kustomize', ['build', dir]);
  assert.is(code, 0, stderr.slice(-200));
  return JSON.parse(
    await output('kubectl', ['patch', '--local', '-f', '-', '--type', 'merge', '-p', '{}', '-o', 'json'], {
      input: stdout,
    }),
  );
}

/** The texts that do not come back from Kustomize as they went in, as a value or as a key. */
async function changedByKustomize(texts) {
  // Kustomize takes this key for a merge, however it is quoted. No label or annotation may be named so.
  const keyOf = (text) => (text === '<<' ? 'merge' : text);
  const keys = texts.map((text) => Object.fromEntries([[keyOf(text), 1]]));
  const sample = { ...ref('Sample', 'texts', 'example.com/v1'), values: texts, keys };
  const dir = writeFiles({ 'kustomization.yaml': 'resources: [sample.yaml]', 'sample.yaml': toYaml([sample]) });
  const built = await builtBy(dir);
  return texts.filter((text, i) => built.values[i] !== text || Object.keys(built.keys[i])[0] !== keyOf(text));
}

const seed = Number(process.env.SEED ?? 1);
const TEXTS = [
  '2026-1-5',
  '09_2026',
  '0X1F',
  ...fc.sample(numberLike, { seed, numRuns: 6000 }),
  ...fc.sample(anyText, { seed, numRuns: 1500 }),
];

test('any string that a management object may hold comes back the same', async () => {
  const allowed = TEXTS.filter((text) => !LOST_IN_KUSTOMIZE.test(text));
  // A document with Argo CD's marker is written in another way, so it is tried on its own.
  const unmarked = allowed.filter((text) => !text.includes('+argocd'));
  for (const batch of [unmarked, allowed])
    assert.equal(
      (await changedByKustomize(batch)).map((text) => JSON.stringify(text)),
      [],
    );
  assert.throws(
    () => render(fleet({ annotations: { a: 'b\u0085' } }), hostedCluster('a')),
    /control character U\+0085/,
  );
});

test("any string at all comes back the same from a guest's manifest", async () => {
  const documents = [{ values: TEXTS.filter((text) => !text.includes('+argocd')) }, { values: TEXTS }];
  const dir = writeFiles({
    'kustomization.yaml': 'configMapGenerator: [{name: bundle, files: [guest.yaml]}]',
    'guest.yaml': toYaml(documents),
  });
  assert.equal(readYaml((await builtBy(dir)).data['guest.yaml']), documents);
});

test.run();
