// Our CRDs against upstream's. A field that ours lacked would be pruned without a word.
import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { validate } from '../../inventory/validate.ts';
import { adaptCrd, crdsFor } from '../../core/karpenter/crds.ts';
import { SUPPORTED_VERSIONS } from '../../core/karpenter/releases.ts';
import { until } from '../rig/process.ts';
import { clusters, SERVER_PROGRAMS } from '../rig/servers.ts';
import { upstream } from '../rig/upstream.ts';
import { defer } from '../support/cleanup.ts';
import { casesFor } from '../support/crd-cases.ts';
import { nodeClass } from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite("Karpenter's CRDs", ['upstream']);
const RULES = 'x-kubernetes-validations';

/** Ours, and upstream's stored version, for each kind of a release. */
const pairsOf = (version) =>
  crdsFor(version, { NodeOverlay: true, CapacityBuffer: true }).map((ours) => {
    const [{ spec, ...rest }] = upstream(`karpenter/${version}/${ours.spec.group}_${ours.spec.names.plural}.yaml`);
    const { group, names, scope } = spec;
    return [ours, { ...rest, spec: { group, names, scope, versions: spec.versions.filter(({ storage }) => storage) } }];
  });
const schemaOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema;

/** Every fact of a CRD but its descriptions and rules, as sorted lines. */
function facts(value, path = '') {
  if (typeof value !== 'object') return [`${path} = ${JSON.stringify(value)}`];
  if (/\.(required|enum)$/.test(path)) return value.map((each) => `${path} has ${each}`).sort();
  const isFact = ([key]) => path.endsWith('.properties') || (key !== 'description' && key !== RULES);
  return [
    path,
    ...Object.entries(value)
      .filter(isFact)
      .flatMap(([key, each]) => facts(each, `${path}.${key}`)),
  ].sort();
}

function rulesIn(schema, path = '') {
  const children = [
    ...Object.entries(schema.properties ?? {}).map(([key, each]) => [`${path}.${key}`, each]),
    [path, schema.items ?? schema.additionalProperties],
  ];
  return [
    ...(schema[RULES] ?? []).map((rule) => ({ rule, path })),
    ...children.flatMap(([at, each]) => (each ? rulesIn(each, at) : [])),
  ];
}

/** Installs a CRD under a group of its own. Gives functions that resolve to the server's refusal, or to ''. */
async function install(api, { apiVersion, kind, spec }, label) {
  const group = `${label}.example.com`;
  const crd = {
    apiVersion,
    kind,
    metadata: { name: `${spec.names.plural}.${group}` },
    spec: { ...spec, group, scope: 'Cluster', names: { ...spec.names, shortNames: undefined } },
  };
  await api.establish([crd]);
  defer(() => api.remove(crd));
  const object = (name, its) => ({
    apiVersion: `${group}/${spec.versions[0].name}`,
    kind: spec.names.kind,
    metadata: { name },
    spec: its,
  });
  await until('the kind to be served', () => api.call('GET', `/apis/${object().apiVersion}/${spec.names.plural}`));
  const verdict = (call) =>
    call.then(
      () => '',
      (error) => ([400, 422].includes(error.status) ? error.message : Promise.reject(error)),
    );
  let made = 0;
  return {
    create: (its) => verdict(api.create(object('a', its), 'dryRun=All&fieldValidation=Strict')),
    update: ([from, to]) =>
      verdict(api.create(object(`u${made++}`, from)).then((old) => api.replace({ ...old, spec: to }))),
  };
}

for (const version of SUPPORTED_VERSIONS) {
  test(`${version}: the same fields, types, defaults, required lists, enums, limits, subresources and columns`, () => {
    for (const [ours, theirs] of pairsOf(version)) {
      const [mine, wanted] = [facts(ours.spec), facts(theirs.spec)];
      const deliberate =
        ours.spec.names.kind === 'EC2NodeClass'
          ? ['.versions.0.schema.openAPIV3Schema.properties.spec.required has amiSelectorTerms']
          : [];
      const [missing, extra] = [
        wanted.filter((line) => !mine.includes(line)),
        mine.filter((line) => !wanted.includes(line)),
      ];
      assert.equal({ missing, extra }, { missing: deliberate, extra: [] }, ours.metadata.name);
    }
  });

  test(
    `${version}: the same verdicts on a real server and at render time, with every upstream rule broken once`,
    SERVER_PROGRAMS,
    async () => {
      const { guest } = clusters();
      const differences = [];
      for (const [ours, theirs] of pairsOf(version)) {
        const { kind } = ours.spec.names;
        const rules = rulesIn(schemaOf(theirs));
        for (const [i, { rule }] of rules.entries()) rule.message = `<rule ${i}>`;
        const named = JSON.stringify([rules, rulesIn(schemaOf(ours))]).match(/[\w.-]+\.(io|sh|aws)\/[\w-]+/g) ?? [];
        const { creates, updates } = casesFor(kind, [...new Set(named)]);
        const label = version.replaceAll('.', '-');
        const [mine, wanted] = await Promise.all([
          install(guest, ours, `ours-${label}`),
          install(guest, theirs, `theirs-${label}`),
        ]);
        const cases = [...creates.map((spec) => ['create', spec]), ...updates.map((pair) => ['update', pair])];
        const refusals = await inParallel(cases, 8, async ([verb, spec]) => {
          const [got, expected] = await Promise.all([mine[verb](spec), wanted[verb](spec)]);
          const rendered = verb === 'create' ? validate(schemaOf(ours).properties.spec, spec)[0]?.message : got;
          if (!got !== !expected || !rendered !== !expected)
            differences.push({ kind, spec: JSON.stringify(spec), got, rendered, expected });
          return expected;
        });
        assert.is(refusals[0], '', `the base ${kind} is valid`);
        const unbroken = rules.filter(({ rule }) => !refusals.some((text) => text.includes(rule.message)));
        assert.equal(
          unbroken.map(({ path, rule }) => `${kind}${path}: ${rule.rule}`),
          [],
        );
      }
      assert.equal(differences, []);
    },
  );

  test(
    `${version}: a class may leave out the agent's fields, with our CRD and with upstream's from crdDir`,
    SERVER_PROGRAMS,
    async () => {
      const [[ours, theirs]] = pairsOf(version);
      const verdicts = Object.entries({ ours, adapted: adaptCrd(theirs), theirs }).map(async ([label, crd]) =>
        (await install(clusters().guest, crd, `bare-${label}-${version.replaceAll('.', '-')}`)).create(
          nodeClass('a').spec,
        ),
      );
      assert.equal((await Promise.all(verdicts)).map(Boolean), [false, false, true]);
    },
  );
}

test.run();
