import fc from 'fast-check';
import { dump, loadAll, YAML11_SCHEMA } from 'js-yaml';
import * as assert from 'uvu/assert';
import { DUMP_OPTIONS, toYaml } from '../../../../core/base/yaml.ts';
import { anyText, checkProperty } from '../../../support/properties.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('writing YAML');

test('any text comes back from our YAML as it went in, in YAML 1.1 and 1.2, as a key and as a value', () => {
  checkProperty(2000, anyText, anyText, (key, value) => {
    const document = { list: [value, Object.fromEntries([[key, value]])] };
    const written = toYaml([document, document]);
    assert.not.match(written, '+argocd:skip-file-rendering');
    for (const options of [{}, { schema: YAML11_SCHEMA }])
      assert.is(JSON.stringify(loadAll(written, options)), JSON.stringify([document, document]));
  });
});

test("our YAML is js-yaml's, byte for byte", () => {
  const scalar = fc.oneof(
    anyText,
    fc.stringMatching(/^-{0,3}[a-z][a1_./:=@,-]{0,6}$/),
    fc.stringMatching(/^([a #:."-]{0,4}\n){1,4}$/),
    fc.double(),
    fc.boolean(),
    fc.constantFrom(null, undefined),
  );
  const { mapping } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, scalar, fc.array(tie('value'), { maxLength: 3 }), tie('mapping')),
    mapping: fc.dictionary(anyText, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  }));
  checkProperty(5000, mapping, (document) => {
    fc.pre(!JSON.stringify(document).includes('+argocd'));
    assert.is(toYaml([document]), dump(document, DUMP_OPTIONS));
  });
});

test.run();
