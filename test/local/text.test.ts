import fc from 'fast-check';
import { loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import { toYaml } from '../../base/yaml.ts';
import { ref } from '../rig/api.ts';
import { output } from '../rig/process.ts';
import { writeFiles } from '../support/fleet.ts';
import { anyText } from '../support/properties.ts';
import { suite } from '../support/suite.ts';

const test = suite('text stays text', ['kustomize']);

/** Text that is nearly a number, a date or a keyword. */
const numberLike = fc.string({
  unit: fc.constantFrom(...'0179_.-+:eExXbBoOT ', '2026-', '1-5', 'inf', 'y', 'N'),
  maxLength: 6,
});

test('any string comes back the same through kustomize, as a value and as a key', async () => {
  const seed = Number(process.env.SEED ?? 1);
  const texts = [
    '2026-1-5',
    '09_2026',
    '0X1F',
    ...fc.sample(numberLike, { seed, numRuns: 6000 }),
    ...fc.sample(anyText, { seed, numRuns: 1500 }),
  ];
  const sample = {
    ...ref('Sample', 'texts', 'example.com/v1'),
    values: texts,
    keys: texts.map((text) => Object.fromEntries([[text, 1]])),
  };
  const dir = writeFiles({ 'kustomization.yaml': 'resources: [sample.yaml]', 'sample.yaml': toYaml([sample]) });
  const [built] = loadAll(await output('kustomize', ['build', dir]));
  const changed = texts.filter((text, i) => built.values[i] !== text || Object.keys(built.keys[i])[0] !== text);
  assert.equal(
    changed.map((text) => JSON.stringify(text)),
    [],
  );
});

test.run();
