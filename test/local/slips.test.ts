// Ordinary slips, each published with no option set.
import * as assert from 'uvu/assert';
import { publishFleet } from '../../index.ts';
import {
  fleet,
  hostedCluster,
  machineConfig,
  merged,
  nodePool,
  picking,
  release,
  ROLE,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { git, Repo } from '../support/git.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('a slip leaves the branch as it is', ['git']);
const CLUSTERS = 'hcp-karpenter.dev/clusters';
const DIGEST = `@sha256:${'a'.repeat(64)}`;

const PINNED = {
  images: { karpenter: `mirror.example.com/karpenter${DIGEST}` },
  karpenter: { version: '1.9.2' },
  nodes: { edition: 2 },
};
const STATES = [
  { match: { name: 'old' }, settings: { state: 'draining' } },
  { match: { name: 'moving' }, settings: { state: 'detached' } },
];
const fleetFile = (settings, { overrides = [], ...spec } = {}) => ({
  'fleet.yaml': yaml(fleet(merged(PINNED, settings), { overrides: [...STATES, ...overrides], ...spec })),
});
const shop = (changes) => ({
  'shop.yaml': yaml(hostedCluster('shop', merged({ metadata: { labels: { ring: 'canary' } } }, changes))),
});
const namesake = (namespace) =>
  hostedCluster('web', {
    metadata: { namespace, annotations: { [ROLE]: `arn:aws:iam::123456789012:role/${namespace}` } },
    spec: { infraID: namespace },
  });

const FILES = {
  ...fleetFile(),
  ...shop(),
  'old.yaml': yaml(hostedCluster('old')),
  'others.yaml': yaml(hostedCluster('moving'), namesake('team-a'), namesake('team-b')),
  'pools.yaml': yaml(nodePool('general')),
};

const pools = (text) => ({ 'pools.yaml': text });
const draining = (match) => fleetFile({}, { overrides: [{ match, settings: { state: 'draining' } }] });
const extra = (...documents) => ({ 'extra.yaml': yaml(...documents) });
const extraPool = (changes) => extra(nodePool('gpu', changes));
const NEEDS_CONSENT = /removes nodes of .*clusters\/shop \(guest NodePool general.*--allow-node-removal/;

/** The files that differ from the published ones, the message, and options besides the repository. */
const SLIPS = {
  'an emptied file': [pools(''), /pools.yaml\n.*is empty/],
  'an error message for a file': [pools('Error: failed to download "pools"\n'), NEEDS_CONSENT],
  "Helm's comments for a file": [pools('---\n# Source: pools/templates/pool.yaml\n'), NEEDS_CONSENT],
  'an LFS pointer for a file': [
    pools('version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n'),
    /Git LFS pointer/,
  ],
  'a drain': [draining({ name: 'shop' }), /removes nodes of clusters\/shop \(.*state: draining/],
  'a mistyped infraID': [shop({ spec: { infraID: 'shop-x2' } }), /removes nodes of clusters\/shop \(.*infraID/],
  'removing a cluster that has only just been set draining': [
    { 'old.yaml': '# Gone.\n', ...fleetFile({ allow: ['unknown-cluster'] }) },
    /clusters\/old, since .* whether the drain has finished/,
  ],
  'another gitops.path': [
    {
      ...fleetFile({ allow: ['unknown-cluster'] }, { gitops: { path: 'new' } }),
      ...shop({ spec: { release: { image: release('4.18.4') } } }),
      'old.yaml': '# Gone.\n',
    },
    /second tree.*Set gitops.path back to ""/,
  ],
  'a move that hides a renamed pool': [
    {
      ...fleetFile(
        {},
        { overrides: [{ match: { name: 'moving' }, settings: { state: 'active', managementCluster: 'west' } }] },
      ),
      ...pools(yaml(nodePool('general', picking('!clusters/moving')), nodePool('renamed', picking('clusters/moving')))),
    },
    /removes nodes of clusters\/moving \(guest NodePool general/,
  ],
  'another region': [
    shop({ spec: { platform: { aws: { region: 'us-east-2' } } } }),
    /region of clusters\/shop would change from us-east-1 to us-east-2/,
  ],
  'a label without a value': [draining({ labels: { ring: null } }), /match\.labels\.ring\n.*has no value/],
  'one of two labels without a value': [
    draining({ labels: { ring: 'canary', tier: null } }),
    /match\.labels\.tier\n.*has no value/,
  ],
  'a name without a value': [draining({ name: null, labels: { ring: 'canary' } }), /match\.name\n.*has no value/],
  'an empty match': [draining({}), /Give a name, names, labels or a selector/],
  'empty labels': [draining({ labels: {} }), /would pick every cluster/],
  'a blank selector': [draining({ selector: ' ' }), /selector is empty/],
  'a negation without a value': [draining({ selector: 'ring!=' }), /lacks a value/],
  "a ring's empty labels": [
    fleetFile({}, { rollout: { rings: [{ name: 'one', match: { labels: {} } }] } }),
    /would pick every cluster/,
  ],
  "a patch's empty name": [
    fleetFile({ patches: [{ target: { kind: 'NodePool', name: null }, merge: { spec: { weight: 1 } } }] }),
    /target\.name\n.*has no value/,
  ],
  'an empty only': [fleetFile({ monitoring: false }), /selector is empty/, { only: '' }],
  'a short name that fits two clusters': [draining({ name: 'web' }), /called web. Write team-a\/web or team-b\/web/],
  'our annotation without a value': [extraPool(picking(null)), /annotation is empty/],
  'our annotation as empty text': [extraPool(picking('')), /annotation is empty/],
  'our annotation under labels': [
    extraPool({ metadata: { labels: { [CLUSTERS]: 'canary' } } }),
    /Move it to metadata\.annotations/,
  ],
  "our annotation in a pool's template": [
    extraPool({ spec: { template: picking('ring=canary') } }),
    /Move it to metadata\.annotations/,
  ],
  'our annotation with another domain': [
    extraPool({ metadata: { annotations: { 'hcp-karpenter.io/clusters': 'ring=canary' } } }),
    `Write the annotation ${CLUSTERS}`,
  ],
  'our annotation in the singular': [
    extraPool({ metadata: { annotations: { 'hcp-karpenter.dev/cluster': 'ring=canary' } } }),
    `Write the annotation ${CLUSTERS}`,
  ],
  'Kind for kind': [pools(FILES['pools.yaml'].replace(/^kind/m, 'Kind')), /Write kind/],
  'karpenter.io for karpenter.sh': [
    pools(FILES['pools.yaml'].replace('karpenter.sh/v1', 'karpenter.io/v1')),
    /Write .*NodePool of karpenter\.sh/,
  ],
  'a list item without a kind': [
    extra({
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodePoolList',
      items: [nodePool('gpu', { kind: undefined, apiVersion: undefined })],
    }),
    /has no kind/,
  ],
  'our annotation on a kind that is not delivered': [
    extra({
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: 'drivers', ...picking('ring=canary').metadata },
    }),
    /is not delivered: a fleet does not read this kind/,
  ],
  'our annotation on a ConfigMap that nothing names': [
    extra(machineConfig('chrony', 'a', picking('ring=canary'))),
    /is not delivered: no cluster/,
  ],
  'a deleted edition': [fleetFile({ nodes: undefined }), /from 2 to 3.*nodes: \{ edition: 2 \}/],
  'a deleted version': [
    fleetFile({ karpenter: undefined, images: { karpenter: undefined } }),
    /from 1\.9\.2 to 1\.14\.1.*karpenter: \{ version: 1\.9\.2 \}/,
  ],
  'a Karpenter tag with another patch number': [
    fleetFile({ images: { karpenter: 'mirror.example.com/karpenter:1.9.1' } }),
    /runs Karpenter 1\.9\.1, but karpenter\.version is 1\.9\.2/,
  ],
  'a new Karpenter with the old digest': [
    fleetFile({ karpenter: { version: '1.9.3' } }),
    /images\.karpenter is still the same image/,
  ],
  "init's placeholder image": [
    fleetFile({ images: { agent: 'REPLACE-ME/hcp-karpenter:${VERSION}' } }),
    /placeholder that init wrote/,
  ],
};

const tipOf = (repo) => git(repo.url, 'rev-parse', 'rendered');

async function publishedRepo() {
  const repo = await Repo.local();
  await publishFleet(writeFiles(FILES), { repo: repo.url });
  return repo;
}

let shared;
for (const [name, [files, cause, options]] of Object.entries(SLIPS))
  test(name, async () => {
    const repo = await (shared ??= publishedRepo());
    const tip = await tipOf(repo);
    try {
      await rejects(publishFleet(writeFiles({ ...FILES, ...files }), { repo: repo.url, ...options }), cause);
      assert.is(await tipOf(repo), tip);
    } finally {
      await git(repo.url, 'update-ref', 'refs/heads/rendered', tip);
    }
  });

test("a new version of the package with the agent's old image", async () => {
  const repo = await publishedRepo();
  const index = 'clusters/local/clusters/shop/hcp-karpenter.json';
  await repo.commit({
    [index]: (await repo.tree())[index].replace(/"packageVersion": ".*"/, '"packageVersion": "0.1.9"'),
  });
  await rejects(
    publishFleet(writeFiles(FILES), { repo: repo.url }),
    /rendered clusters\/shop, and images\.agent is still/,
  );
  const renewed = fleetFile({ images: { agent: 'registry.example.com/agent:${VERSION}' } });
  assert.ok((await publishFleet(writeFiles({ ...FILES, ...renewed }), { repo: repo.url })).commit);
});

test('another fleet may have its own tree on the same branch', async () => {
  const files = { 'fleet.yaml': yaml(fleet({}, { gitops: { path: 'team' } }), hostedCluster('theirs')) };
  assert.ok((await publishFleet(writeFiles(files), { repo: (await publishedRepo()).url })).commit);
});

test.run();
