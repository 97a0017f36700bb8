// Runs the scripts of the workflows that `init` writes, with the real command, Git and gh. GitHub's API is a stand-in.
import { load, loadAll } from 'js-yaml';
import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { newAuthority } from '../rig/pki.ts';
import { bashArgs, output, scratch } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { BIN, cli, fleet, merged, nodePool, writeFiles, yaml } from '../support/fleet.ts';
import { git } from '../support/git.ts';
import { REQUIRED_SPEC, running } from '../support/hosted.ts';
import { answerJson, serve } from '../support/proxy.ts';
import { render } from '../support/render.ts';
import { readerKubeconfig } from '../support/ringed-fleet.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite("init's workflows", [...SERVER_PROGRAMS, 'git', 'soak']);

/** A user's repository, whose default branch is not main, with a fleet whose one cluster runs and is published. */
async function userRepository(ci) {
  const cluster = await running();
  const live = merged(cluster.source, { spec: merged(REQUIRED_SPEC, cluster.source.spec) });
  for (const other of await cluster.management.list(ref('HostedCluster'))) await cluster.management.remove(other);
  await cluster.management.apply(live);
  defer(() => cluster.management.remove(live));
  const origin = join(scratch(), 'fleet.git');
  const cwd = scratch();
  await git(cwd, 'init', '-q', '--bare', origin);
  await git(origin, 'config', 'receive.advertisePushOptions', 'true');
  await git(cwd, 'init', '-q', '-b', 'trunk');
  await git(cwd, 'remote', 'add', 'origin', origin);
  await cli(['init', 'my fleet', '--ci', ci], { cwd });
  const gitops = { repoURL: origin };
  writeFiles(
    { 'my fleet/fleet.yaml': yaml(fleet({}, { gitops })), 'my fleet/node-pools.yaml': yaml(nodePool('general')) },
    cwd,
  );
  await git(cwd, 'add', '-A');
  await git(cwd, 'commit', '-qm', 'Start');
  await git(cwd, 'push', '-q', 'origin', 'trunk');
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  symlinkSync(BIN, join(cwd, 'node_modules/.bin/hcp-karpenter'));
  const kubeconfig = await readerKubeconfig(cluster.management, render(fleet({}, { gitops }), cluster.source));
  return { cluster, cwd, origin, kubeconfig };
}

async function gitHubApi(answer) {
  const { ca, serving } = await newAuthority('github');
  const writes = [];
  const { url } = await serve(async (request, response) => {
    const path = request.url.replace('/api/v3/repos/platform/fleet/', '').split('?')[0];
    if (request.method !== 'GET')
      writes.push({ call: `${request.method} ${path}`, ...JSON.parse((await text(request)) || '{}') });
    answerJson(response, 200, request.method === 'GET' ? answer(path) : {});
  }, serving);
  const env = {
    GH_HOST: new URL(url).host,
    GH_ENTERPRISE_TOKEN: 'any',
    GH_CONFIG_DIR: scratch(),
    GH_NO_UPDATE_NOTIFIER: '1',
    GH_TELEMETRY: 'false',
    SSL_CERT_FILE: join(writeFiles({ ca }), 'ca'),
  };
  return { writes, env };
}

test(
  "GitHub's proposes an import, keeps one comment of its own, builds the image, rolls out, and fails if the command cannot start",
  ['gh'],
  async () => {
    const { cluster, cwd, origin, kubeconfig } = await userRepository('github');
    const comments = [{ id: 1, user: { type: 'Bot' }, body: "Another workflow's" }];
    const api = await gitHubApi((path) => (path === 'pulls' ? [] : comments));
    const workflow = load(readFileSync(join(cwd, '.github/workflows/hcp-karpenter.yml'), 'utf8'));

    const temp = scratch();
    async function runJob(name, inputs) {
      writeFiles({ env: '' }, temp);
      const own = {
        RUNNER_TEMP: temp,
        GITHUB_ENV: join(temp, 'env'),
        GITHUB_STEP_SUMMARY: join(temp, 'summary'),
        GITHUB_REPOSITORY: 'platform/fleet',
        GITHUB_REPOSITORY_OWNER: 'platform',
        GITHUB_REF_NAME: 'trunk',
      };
      const given = {
        CONTENT: readFileSync(kubeconfig, 'utf8'),
        NUMBER: '7',
        REGISTRY: 'registry.example.com',
        ...inputs,
      };
      for (const step of workflow.jobs[name].steps.filter((each) => each.name && each.run)) {
        const exported = Object.fromEntries(
          readFileSync(own.GITHUB_ENV, 'utf8')
            .split('\n')
            .filter(Boolean)
            .map((line) => line.split('=')),
        );
        const declared = Object.fromEntries(Object.keys(step.env ?? {}).map((key) => [key, given[key] ?? '']));
        await output('bash', bashArgs(step.run, '-e'), {
          cwd,
          env: { ...workflow.env, ...own, ...exported, ...declared, ...api.env },
        });
      }
    }

    await runJob('import');
    assert.equal(
      api.writes.map(({ call, base, head }) => [call, base, head]),
      [['POST pulls', 'trunk', 'hcp-karpenter/import']],
    );
    assert.is(
      await git(origin, 'diff', '--name-only', 'trunk', 'hcp-karpenter/import'),
      `my fleet/clusters/${cluster.id}.yaml`,
    );

    await runJob('diff');
    await runJob('comment');
    const { body } = api.writes.at(-1);
    comments.push(
      { id: 2, user: { type: 'User' }, body },
      { id: 3, user: { type: 'Bot' }, body },
      { id: 4, user: { type: 'Bot' }, body: 'The last' },
    );
    await runJob('comment');
    assert.equal(
      api.writes.slice(1).map(({ call }) => call),
      ['POST issues/7/comments', 'PATCH issues/comments/3'],
    );
    assert.match(body, '1 added');

    const docker = writeFiles({
      docker: '#!/bin/sh\necho "$@" >> calls\ntest "$2" != imagetools || { echo "$REGISTRY_USER"; exit 1; }',
    });
    chmodSync(join(docker, 'docker'), 0o755);
    api.env.PATH = `${docker}:${process.env.PATH}`;
    await cli(['publish', 'my fleet'], { cwd });
    // The stand-in for Docker answers with the user's name.
    await rejects(runJob('rollout', { REGISTRY_USER: '503 Service Unavailable' }), 'Cannot tell whether');
    await runJob('rollout', { REGISTRY: 'other.example.com', REGISTRY_USER: 'agent:1: not found' });
    assert.not.match(readFileSync(join(cwd, 'calls'), 'utf8'), 'buildx build');
    await runJob('rollout', { REGISTRY_USER: 'agent:1: not found', ROLLOUT_SKIP: 'none', ROLLOUT_ACTION: 'retry' });
    const switches = async (inputs) => {
      api.writes.length = 0;
      await runJob('rollout', { REGISTRY: 'other.example.com', ...inputs });
      return api.writes.map(({ call }) => call.replace('PUT actions/workflows/hcp-karpenter-clock.yml/', '')).join();
    };
    assert.equal(
      [
        await switches({ ROLLOUT_ACTION: 'rollback' }),
        await switches({ ROLLOUT_ACTION: 'pause', ROLLOUT_REASON: 'A "reason"' }),
      ],
      ['enable', 'enable'],
    );
    assert.is(await switches({ ROLLOUT_ACTION: 'resume' }), 'enable,disable');
    assert.match(await git(origin, 'log', 'rendered'), /Resume the rollout[^]*A "reason"/);
    await rejects(
      switches({ ROLLOUT_ACTION: 'approve', ROLLOUT_RING: 'all', ROLLOUT_BUILD: '1' }),
      'waits for no approval',
    );
    await rejects(switches({ ROLLOUT_ACTION: 'aprove' }), 'There is no action aprove');
    workflow.jobs.clock = load(
      readFileSync(join(cwd, '.github/workflows/hcp-karpenter-clock.yml'), 'utf8'),
    ).jobs.continue;
    await runJob('clock');
    assert.equal(api.writes.at(-1), {
      call: 'POST actions/workflows/hcp-karpenter.yml/dispatches',
      ref: 'trunk',
      inputs: { action: 'continue' },
    });
    assert.match(
      readFileSync(join(cwd, 'calls'), 'utf8'),
      /login .* registry.example.com\n.*inspect.*\nbuildx build .*--tag registry.example.com\/agent:1 --push/,
    );
    const { diff, comment } = workflow.jobs;
    assert.equal(
      [
        diff.permissions,
        diff.environment,
        /RENDERED_TOKEN/.test(JSON.stringify(diff)),
        /checkout|npm/.test(JSON.stringify(comment)),
      ],
      [{ contents: 'read' }, undefined, false, false],
    );

    rmSync(join(cwd, 'node_modules/.bin/hcp-karpenter'));
    writeFileSync(join(cwd, 'node_modules/.bin/hcp-karpenter'), '#!/bin/sh\nexit 1', { mode: 0o755 });
    await rejects(runJob('diff'), 'gave 1');
  },
);

test("GitLab's does the same, and gives a merge request's pipeline no token that can write", async () => {
  const { cluster, cwd, origin, kubeconfig } = await userRepository('gitlab');
  const [, pipeline] = loadAll(readFileSync(join(cwd, '.gitlab-ci.yml'), 'utf8'));
  const switches = [];
  const { url } = await serve(async (request, response) => {
    if (request.method === 'PUT')
      switches.push([request.url, request.headers['private-token'], await text(request)].join(' '));
    answerJson(response, 200, [
      { id: 4, description: 'nightly' },
      { id: 5, description: 'hcp-karpenter-clock' },
    ]);
  });
  const env = {
    CI_API_V4_URL: url,
    CI_PROJECT_ID: '9',
    WRITE_TOKEN: 'secret',
    FLEET: pipeline['.hcp-karpenter'].variables.FLEET.value,
    KUBECONFIG: kubeconfig,
    CI_DEFAULT_BRANCH: 'trunk',
    CI_PROJECT_URL: origin.replace('.git', ''),
  };
  const runJob = (name) => output('bash', bashArgs(pipeline[name].script.join('\n'), '-eo', 'pipefail'), { cwd, env });
  await runJob('import');
  assert.match(await git(origin, 'diff', '--name-only', 'trunk', 'hcp-karpenter/import'), cluster.id);
  assert.match(await runJob('diff'), '1 added');
  await rejects(runJob('rollout'), 'The branch lacks');
  await cli(['publish', 'my fleet'], { cwd });
  assert.match(await runJob('rollout'), 'No changes');
  assert.equal(
    switches,
    ['true', 'true', 'false'].map((on) => `/projects/9/pipeline_schedules/5 secret active=${on}`),
  );
  assert.equal(
    [pipeline.diff.environment, /WRITE_TOKEN/.test(JSON.stringify(pipeline.diff)), pipeline.rollout.environment],
    [undefined, false, 'hcp-karpenter'],
  );
});

test.run();
