// Builds both Containerfiles, and runs the rendered Deployments from the images.
import { once } from 'es-toolkit';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { VERSION } from '../../core/contract/names.ts';
import { imageBuilder } from '../rig/image.ts';
import { ARBITRARY_USER, startPod } from '../rig/pod.ts';
import { output, ROOT } from '../rig/process.ts';
import { startRegistry } from '../rig/registry.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { synced } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { Standalone } from '../support/standalone.ts';
import { suite } from '../support/suite.ts';

const test = suite('the image', [...SERVER_PROGRAMS, 'node24', 'buildah', 'bwrap', 'isolation', 'soak']);

const images = once(async () => {
  const build = await imageBuilder(await startRegistry());
  return { fromSource: await build('source', ROOT), shipped: await build('shipped', join(ROOT, 'lib/image')) };
});

/** All that the pods get beyond their manifests. */
const TO_MOTO = { AWS_ENDPOINT_URL: process.env.AWS_ENDPOINT_URL, AWS_EC2_METADATA_DISABLED: 'true' };

async function runsCluster(cluster, image) {
  await cluster.surround();
  const pod = await startPod(cluster.management, cluster.here('Deployment', 'hcp-karpenter-operator'), image, {
    env: TO_MOTO,
  });
  defer(async (failed) => {
    if (failed) console.log(pod.stderr.slice(-2000));
    await pod.stop();
  });
  for (const kind of ['startupProbe', 'readinessProbe', 'livenessProbe'])
    await pod.serves(async () => (await pod.probe(kind)) === 200, 60);
  await cluster.ready();
  await joinNode(cluster.guest, await claimInstance(cluster));
  assert.is((await cluster.status()).agentVersion, VERSION);
}

/** Reads every file that the environment names, and every file that those name, from inside the pod. */
const READ_FILES = String.raw`
  const fs = require('fs'), path = require('path');
  const found = {};
  function read(file) {
    const text = fs.readFileSync(file, 'utf8');
    found[file] = text.length > 0;
    for (const [, named] of text.matchAll(/(?:tokenFile"?:|token_file =) *"?([^\s",]+)/g)) read(path.resolve(path.dirname(file), named));
  }
  for (const [name, value] of Object.entries(process.env)) if (/_FILE$|^KUBECONFIG$/.test(name)) read(value);
  let isRootWritable = true;
  try { fs.writeFileSync('/opt/try', ''); } catch { isRootWritable = false; }
  fs.writeFileSync('/tmp/try', '');
  const hasAccount = fs.existsSync('/var/run/secrets/kubernetes.io/serviceaccount/token');
  console.log(JSON.stringify({ found, user: process.getuid(), isRootWritable, hasAccount }));
`;

/** Karpenter's own image is not at hand, so ours stands in for it, with the volumes and environment of Karpenter's pod. */
async function karpenterFinds(cluster, image, files, hasAccount) {
  const command = ['node', '-e', READ_FILES];
  const { stdout, stderr } = await (
    await startPod(cluster.management, cluster.here('Deployment', 'hcp-karpenter'), image, { command })
  ).ended;
  assert.ok(stdout, stderr);
  const { found, ...rest } = JSON.parse(stdout);
  assert.equal(
    [Object.values(found), rest],
    [Array(files).fill(true), { user: ARBITRARY_USER, isRootWritable: false, hasAccount }],
    stdout,
  );
}

test('both Containerfiles give the same agent, for a user other than root', async () => {
  const { fromSource, shipped } = await images();
  for (const { config } of [fromSource, shipped]) assert.ok(Number(config.User) > 0);
  await output(
    'cmp',
    [fromSource, shipped].map(({ root, config }) => join(root, config.Entrypoint.at(-1))),
  );
});

test("the agent's pod runs a hosted cluster, and Karpenter's finds its credentials, kubeconfig and both tokens", async () => {
  const { fromSource } = await images();
  const cluster = await synced({ kubectl: true });
  await runsCluster(cluster, fromSource);
  await karpenterFinds(cluster, fromSource, 4, false);
});

test("the agent's pod runs a standalone cluster, and Karpenter's finds its credentials and token", async () => {
  const { shipped } = await images();
  const cluster = await new Standalone().install();
  await runsCluster(cluster, shipped);
  await karpenterFinds(cluster, shipped, 2, true);
});

test.run();
