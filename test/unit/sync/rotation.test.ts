import * as assert from 'uvu/assert';
import { decide } from '../../../sync/classes/decide.ts';
import { classesVerdict, tokenVerdict } from '../../../sync/classes/verdicts.ts';
import { merged } from '../../support/fleet.ts';
import { ignition } from '../../support/hosted.ts';
import { HASH, VERSION } from '../../support/karpenter.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the steps of a rotation');
const RECORD = 'hcp-karpenter.dev/rotation';
const PROBE = 'hcp-karpenter.dev/hash-probe';
const [OLD, NEW] = [ignition('config'), ignition('config')];

const claim = (changes) => ({ metadata: { name: 'claim' }, hash: 'h1', version: 'v5', ...changes });
const BASE = {
  nodeClass: {
    metadata: { name: 'default', generation: 4, annotations: { [HASH]: 'h1', [VERSION]: 'v5' } },
    spec: { userData: OLD, amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-1' }] },
    observedGeneration: 4,
    bootOwned: true,
  },
  claims: [claim()],
  userData: NEW,
  amis: ['ami-1'],
  preserveNodes: true,
};
const step = (changes) => decide(merged(BASE, changes));
const summary = ({ type, cause, on }) => cause ?? (on ? `wait for ${on}` : type);
const claimPatches = (changes) => step(changes).patches.map(({ annotations }) => annotations);

const CASES = {
  'a current class': [{ userData: OLD }, 'done'],
  'a current class whose fields another manager has': [{ userData: OLD, nodeClass: { bootOwned: false } }, 'own'],
  'another configuration': [{ userData: ignition('other') }, 'boot-data'],
  'another configuration while only the token may change': [{ userData: ignition('other'), amis: undefined }, 'done'],
  'a new AMI together with a token, which goes first and alone': [{ amis: ['ami-2'] }, 'ami'],
  'a token with the protocol off': [{ preserveNodes: false }, 'token'],
  'a token for a class with no claims that Karpenter has not seen': [
    { claims: [], nodeClass: { observedGeneration: 3 } },
    'token',
  ],
  'a token before Karpenter has seen the spec': [{ nodeClass: { observedGeneration: 3 } }, 'wait for Karpenter'],
  'the same, overdue': [{ nodeClass: { observedGeneration: 3 }, overdue: true }, 'overdue-token'],
  'a token during a launch': [{ claims: [claim({ hash: undefined })] }, 'wait for a launch'],
  'a token during a launch, overdue': [{ claims: [claim({ hash: undefined })], overdue: true }, 'token'],
  'a token with a Karpenter that writes no observedGeneration': [{ rechecksHash: true }, 'probe'],
  'the same, once its hash is back': [
    { rechecksHash: true, nodeClass: { metadata: { annotations: { [PROBE]: '4' } } } },
    'claims',
  ],
};

for (const [name, [changes, expected]] of Object.entries(CASES))
  test(`${name}: ${expected}`, () => assert.is(summary(step(changes)), expected));

test('takes the version off the claims, writes the class without its hash, and then restamps the claims', () => {
  assert.equal(claimPatches(), [{ [VERSION]: null }]);
  const claims = [claim({ version: undefined })];
  const { spec, annotations } = step({ claims });
  assert.equal([spec, annotations[HASH], JSON.parse(annotations[RECORD]).hashes], [{ userData: NEW }, null, ['h1']]);

  const rehashed = { spec, metadata: { annotations: { [HASH]: 'h2', [RECORD]: annotations[RECORD] } } };
  assert.equal(claimPatches({ claims, nodeClass: rehashed }), [{ [VERSION]: 'v5', [HASH]: 'h2' }]);
  // After an edit, the old hash no longer differs by the token alone, and the claim has to show as drifted.
  const edited = merged(rehashed, { spec: { tags: { team: 'other' } } });
  assert.equal(claimPatches({ claims, nodeClass: edited }), [{ [VERSION]: 'v5' }]);
});

test('a token is stale after seven hours, whatever the rotation waits for', () => {
  const reason = (hours, waits) => tokenVerdict(new Date(0).toISOString(), waits, hours * 3_600_000).reason;
  assert.equal([reason(7, []), reason(7, ['a']), reason(7.01, ['a'])], ['Current', 'Postponed', 'TokenStale']);
});

test('a class that meets only conflicts changes no verdict, and one that is refused does', () => {
  const reason = (state) => classesVerdict({ classes: 1, retrying: [], held: false, ...state })?.reason;
  assert.equal(
    [
      {},
      { held: true },
      { classes: 0 },
      { writing: true, retrying: [{ name: 'a' }] },
      { writing: true, retrying: [{ name: 'a', error: 'No.' }] },
    ].map(reason),
    ['Current', 'Held', 'NoClasses', undefined, 'PatchFailed'],
  );
});

test.run();
