// Fleet directories, and the command.
import { dump, loadAll } from 'js-yaml';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { ROOT, run, scratch } from '../rig/process.ts';

export const BIN = join(ROOT, 'lib/bin/hcp-karpenter.js');
export const IMAGE = join(ROOT, 'lib/image/hcp-karpenter.mjs');
export const ACCOUNT = '123456789012';
export const ROLE = 'hcp-karpenter.dev/role-arn';
export const release = (version) => `quay.io/openshift-release-dev/ocp-release:${version}-multi`;

export const cli = (args, options) => run(process.execPath, [BIN, ...args], options);

/** The result of a command with --json, and its exit code. */
export async function cliJson(args, options) {
  const { code, stdout, stderr } = await cli([...args, '--json'], options);
  if (!stdout) throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}

/** Mappings merge, and undefined removes a key. */
export function merged(under, over = {}) {
  const isMap = (value) => value?.constructor === Object;
  const result = { ...under };
  for (const [key, value] of Object.entries(over)) {
    if (value === undefined) delete result[key];
    else result[key] = isMap(value) && isMap(under[key]) ? merged(under[key], value) : value;
  }
  return result;
}

/** The pools of most tests leave their capacity type open, which is beside their point. */
const USUAL = { images: { agent: 'registry.example.com/agent:1' }, allow: ['spot-without-queue', 'no-limit'] };

export const fleet = (defaults = {}, spec = {}) => ({
  apiVersion: 'hcp-karpenter.dev/v1alpha1',
  kind: 'Fleet',
  spec: { defaults: merged(USUAL, defaults), ...spec },
});

export const hostedCluster = (name, changes) =>
  merged(
    {
      apiVersion: 'hypershift.openshift.io/v1beta1',
      kind: 'HostedCluster',
      metadata: {
        name,
        namespace: 'clusters',
        annotations: { [ROLE]: `arn:aws:iam::${ACCOUNT}:role/${name}-karpenter` },
      },
      spec: {
        infraID: `${name}-x1`,
        issuerURL: `https://oidc.example.com/${name}`,
        release: { image: release('4.18.3') },
        platform: { type: 'AWS', aws: { region: 'us-east-1' } },
      },
    },
    changes,
  );

export const infrastructure = (name, changes) =>
  merged(
    {
      apiVersion: 'config.openshift.io/v1',
      kind: 'Infrastructure',
      metadata: { name: 'cluster', annotations: { [ROLE]: `arn:aws:iam::${ACCOUNT}:role/${name}-karpenter` } },
      status: {
        infrastructureName: name,
        apiServerInternalURI: `https://api-int.${name}.example.com:6443`,
        platformStatus: { type: 'AWS', aws: { region: 'us-east-1', resourceTags: [{ key: 'team', value: 'edge' }] } },
      },
    },
    changes,
  );

export const lifecycle = (spec, metadata) => ({
  apiVersion: 'autoscaling.openshift.io/v1alpha1',
  kind: 'Karpenter',
  metadata: { name: 'default', ...metadata },
  spec,
});

export const classRef = (name = 'default') => ({ group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name });

export const nodePool = (name, changes) =>
  merged(
    {
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodePool',
      metadata: { name },
      spec: {
        template: {
          spec: {
            nodeClassRef: classRef(),
            requirements: [{ key: 'kubernetes.io/arch', operator: 'In', values: ['amd64'] }],
          },
        },
      },
    },
    changes,
  );

export const nodeClass = (name, changes) =>
  merged(
    {
      apiVersion: 'karpenter.k8s.aws/v1',
      kind: 'EC2NodeClass',
      metadata: { name },
      spec: {
        instanceProfile: 'workers',
        subnetSelectorTerms: [{ tags: { tier: 'private' } }],
        securityGroupSelectorTerms: [{ name: 'workers' }],
      },
    },
    changes,
  );

export const machineConfig = (name, text, changes) =>
  merged(
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name },
      data: { config: `kind: MachineConfig\nspec: { note: ${text} }\n` },
    },
    changes,
  );

export const picking = (selector) => ({ metadata: { annotations: { 'hcp-karpenter.dev/clusters': selector } } });
export const yaml = (...documents) =>
  documents.map((each) => dump(each, { noRefs: true, skipInvalid: true })).join('---\n');

export function writeFiles(files, dir = scratch('fleet')) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** A fleet directory with these documents in one file. */
export const fleetDir = (...documents) => writeFiles({ 'fleet.yaml': yaml(...documents) });

/** The text of every file under a directory, by path. */
export function readTree(dir) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => join(entry.parentPath, entry.name)).sort();
  return Object.fromEntries(paths.map((path) => [relative(dir, path), readFileSync(path, 'utf8')]));
}

/** The objects in those files of a tree whose paths hold `part`. */
export function objectsIn(tree, part) {
  const all = Object.entries(tree).flatMap(([path, text]) =>
    path.includes(part) && path.endsWith('.yaml') ? loadAll(text) : [],
  );
  return Object.assign(all, {
    one: (kind, name) => all.find((each) => each.kind === kind && (!name || each.metadata.name === name)),
  });
}

export const manyClusters = (length) =>
  Array.from({ length }, (_, i) => hostedCluster(`c${i}`, { metadata: { labels: { ring: `r${i % 5}` } } }));

export const titles = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
