// Git as teams have it: over SSH, on servers with quirks, and on days when those are unwell.
import { readdirSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { openRemote } from '../../clients/git/remote.ts';
import { Repository } from '../../clients/git/repository.ts';
import { base64 } from '../rig/api.ts';
import { serveGit } from '../rig/git-server.ts';
import { bashArgs, run, scratch, start, until } from '../rig/process.ts';
import { startSshd } from '../rig/sshd.ts';
import { defer } from '../support/cleanup.ts';
import { BIN, cli, fleet, fleetDir, hostedCluster, manyClusters, writeFiles } from '../support/fleet.ts';
import { git, Repo } from '../support/git.ts';
import { faultyProxy } from '../support/proxy.ts';
import { render } from '../support/render.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('Git servers', ['git', 'soak']);
const [a, b] = [hostedCluster('a'), hostedCluster('b')];
const isFetch = ({ url, method }) => method === 'POST' && url.endsWith('git-upload-pack');
const answer = (response, status, headers, body) => !!response.writeHead(status, headers).end(body);

async function behindProxy() {
  const { url: origin, token, repository } = await serveGit();
  const [{ url }, proxy] = [await repository(), await faultyProxy(origin)];
  const repo = new Repo(url, token);
  await repo.publish([fleet(), a]);
  return { proxy, repo, proxied: new Repo(url.replace(origin, proxy.url), token) };
}

test("over SSH, in both forms of address, with the user's config and known hosts", ['sshd', 'ssh-keygen'], async () => {
  const { config, port } = await startSshd();
  const path = join(scratch(), "team's fleet.git");
  await git('/', 'init', '-q', '--bare', path);
  const over = (url, options = '') =>
    Object.assign(new Repo(url), { env: { GIT_SSH_COMMAND: `ssh ${options} -F '${config}'` } });
  const { commit } = await over(`git.test:${path}`).publish([fleet(), a]);
  await over(`ssh://git.test:${port}${path}`).publish([fleet({ monitoring: false }), a, b]);
  assert.equal(await new Repo(path).tree(), render(fleet({ monitoring: false }), a, b));

  await rejects(
    over(`git.test:${path}`, '-o UserKnownHostsFile=/dev/null').publish([fleet(), a]),
    'Host key verification failed',
  );
  await rejects(over('git.test:/nowhere.git').publish([fleet(), a]), 'does not serve this repository');
  await rejects(over('ssh://-oProxyCommand=id/x').publish([fleet(), a]), 'may not begin with a dash');

  // A ledger of format 2 names earlier commits, which this server does not give by their ids.
  process.env.GIT_SSH_COMMAND = `ssh -F '${config}'`;
  defer(() => delete process.env.GIT_SSH_COMMAND);
  const earlier = await Repository.use(
    openRemote({ repo: `git.test:${path}`, timeoutSeconds: 30 }),
    async (repository) =>
      (await repository.ancestor(commit, (await repository.fetch('rendered', 1)).commit, 1)).list(
        'clusters/local/clusters',
      ),
  );
  assert.equal([...earlier.keys()], ['a']);
});

/** From each one's documentation and error reports. `url` is how its users write the address. */
const QUIRKS = {
  'Azure DevOps, which wants multi_ack and no capability that it has not offered': {
    url: (url) => url.replace('//', '//organization@'),
    async intercept(request, response) {
      if (isFetch(request))
        return /multi_ack/.test(request.body) && !/ofs-delta/.test(request.body)
          ? false
          : answer(response, 400, {}, 'TF401041');
      if (!request.url.includes('info/refs')) return false;
      const real = await request.forward();
      return answer(response, 200, real.headers, (await buffer(real)).toString().replace('ofs-delta', 'no-deltas'));
    },
  },
  'GitLab, which redirects only the list of refs to the address with .git': {
    url: (url) => url.replace(/\.git$/, ''),
    intercept({ url, method }, response) {
      if (url.includes('.git/')) return false;
      return method === 'GET'
        ? answer(response, 301, { location: url.replace('/info/', '.git/info/') })
        : answer(response, 422);
    },
  },
  'Bitbucket, which takes a token only with its own user name': {
    url: (url) => url.replace('//', '//x-token-auth@'),
    intercept: ({ headers }, response) =>
      headers.authorization !== `Basic ${base64('x-token-auth:any-token')}` && answer(response, 401),
  },
};

for (const [name, { url, intercept }] of Object.entries(QUIRKS))
  test(name, async () => {
    const { proxy, repo, proxied } = await behindProxy();
    proxy.intercept = intercept;
    const documents = [fleet({ monitoring: false }, { gitops: { repoURL: url(proxied.url) } }), a];
    const { code, stderr } = await cli(['publish', fleetDir(...documents)], { env: proxied.env });
    assert.equal([code, await repo.tree()], [0, render(...documents)], stderr);
  });

test('rides out a busy server as it asks, a reset and a pack that is cut short', async () => {
  const { proxy, repo, proxied } = await behindProxy();
  const times = [];
  const cutShort = async (request, response) => {
    const real = await request.forward();
    const body = await buffer(real);
    // Without its last packet, so that all packets which are left are whole.
    return answer(
      response,
      200,
      { 'content-type': real.headers['content-type'] },
      body.subarray(0, body.lastIndexOf('0006\x01')),
    );
  };
  const faults = [
    (_, response) => answer(response, 429, { 'retry-after': '2' }),
    (_, response) => answer(response, 503),
    (_, response) => !!response.destroy(),
  ];
  const ofFetches = [cutShort];
  proxy.intercept = (request, response) => {
    times.push(Date.now());
    return (faults.shift() ?? (isFetch(request) ? ofFetches.shift() : undefined))?.(request, response);
  };
  await proxied.publish([fleet(), a, b]);
  assert.equal([await repo.tree(), times[1] - times[0] >= 2000, ofFetches], [render(fleet(), a, b), true, []]);

  proxy.intercept = (_, response) => answer(response, 503);
  const { code, stderr } = await proxied.run('diff', [fleet(), a], '--retry-seconds', '0.3');
  assert.equal([code, /HTTP 503/.test(stderr)], [2, true]);
});

test('diff names a branch that does not exist, and a closed standard error changes no result', async () => {
  const { proxied } = await behindProxy();
  assert.match(
    (await proxied.run('diff', [fleet(), a], '--branch', 'rendred')).stdout,
    /^The branch rendred does not exist/,
  );
  const skipped = hostedCluster('c', { metadata: { annotations: undefined } });
  const line = 'set -o pipefail; "$@" 2>&1 >/dev/null | true';
  assert.is(
    (
      await run(
        'bash',
        [...bashArgs(line), 'bash', process.execPath, BIN, ...proxied.args('diff', [fleet(), a, skipped])],
        { env: proxied.env },
      )
    ).code,
    0,
  );
});

test('a signal leaves no temporary directory', async () => {
  const { proxy, proxied } = await behindProxy();
  const TMPDIR = scratch();
  proxy.intercept = isFetch;
  const publishing = start(process.execPath, [BIN, ...proxied.args('publish', [fleet(), a, b])], {
    env: { ...proxied.env, TMPDIR },
  });
  await until('the fetch', () => proxy.requests.some(isFetch));
  await publishing.stop('SIGTERM');
  const rendering = start(process.execPath, [
    BIN,
    'synth',
    fleetDir(fleet(), ...manyClusters(1000)),
    '--out',
    join(TMPDIR, 'out'),
  ]);
  await until('the staging directory', () => readdirSync(TMPDIR).length === 2);
  assert.equal([(await rendering.stop('SIGINT')).code, readdirSync(TMPDIR, { recursive: true })], ['SIGINT', ['out']]);
});

test('over SSH a rollback reaches a build of long ago, and no clone gets a build', ['sshd', 'ssh-keygen'], async () => {
  const { config } = await startSshd();
  const local = await Repo.local();
  const overSsh = Object.assign(new Repo(`git.test:${local.url}`), { env: { GIT_SSH_COMMAND: `ssh -F '${config}'` } });
  const changed = [fleet({ karpenter: { logLevel: 'debug' } }), a];
  await overSsh.publish([fleet(), a]);
  await overSsh.publish(changed);
  const clone = await local.clone();
  for (let i = 0; i < 60; i++) await git(clone, 'commit', '-q', '--allow-empty', '-m', 'Something else');
  await git(clone, 'push', '-q');
  const unreachable = {
    clusters: [{ name: 'x', cluster: { server: 'https://127.0.0.1:1' } }],
    contexts: [{ name: 'x', context: { cluster: 'x' } }],
    'current-context': 'x',
  };
  const kubeconfig = join(writeFiles({ config: JSON.stringify(unreachable) }), 'config');
  const { code, stderr } = await overSsh.run('rollback', changed, '--kubeconfig', kubeconfig, '--max-seconds', '1');
  assert.equal(
    [code, await git(await local.clone(), 'grep', '-l', 'value: debug').catch(() => 'nowhere')],
    [0, 'nowhere'],
    stderr,
  );

  const fetched = scratch();
  await git(fetched, 'clone', '-q', '--bare', '--no-local', local.url, '.');
  for (const { id } of (await local.ledger()).builds)
    await rejects(git(fetched, 'cat-file', '-t', id), 'could not get object');
});

test.run();
