import { connect } from 'node:net';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { once } from '../../core/base/once.ts';
import { serveGit } from '../rig/git-server.ts';
import { startGitea } from '../rig/gitea.ts';
import { newAuthority } from '../rig/pki.ts';
import { start, until } from '../rig/process.ts';
import { BIN, fleet, hostedCluster, manyClusters, writeFiles } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { answerJson, faultyProxy, serve } from '../support/proxy.ts';
import { render } from '../support/render.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('publish to a server', ['git', 'soak']);
const gitea = once(startGitea);
const [a, b] = [hostedCluster('a'), hostedCluster('b')];
const isPush = ({ url, method }) => method === 'POST' && url.endsWith('git-receive-pack');

/** A repository on Gitea or on Git's own server, and the same one behind a proxy. */
async function open(server = serveGit, tls) {
  const { url: origin, token, repository } = await server();
  const [{ url, api }, proxy] = [await repository(), await faultyProxy(origin, { tls })];
  return { api, proxy, token, repo: new Repo(url, token), proxied: new Repo(url.replace(origin, proxy.url), token) };
}

test('ten publishers at once all land, and lose nothing', async () => {
  const { repo } = await open();
  const documents = [fleet({}, { gitops: { repoURL: repo.url, argocd: {}, flux: {} } }), ...manyClusters(25)];
  const scopes = Array.from({ length: 10 }, (_, i) =>
    i < 2 ? ['--only', `ring=r${i}`] : ['--only', 'ring notin (r0,r1)', '--shard', `${i - 1}/8`],
  );
  const results = await Promise.all(scopes.map((scope) => repo.publish(documents, ...scope)));
  assert.equal(
    [await repo.tree(), await repo.commits()],
    [render(...documents), results.filter(({ commit }) => commit).length],
  );
});

test('takes the token from a file, prints none, and explains a wrong one', ['gitea'], async () => {
  const { repo, token } = await open(gitea);
  const file = join(writeFiles({ token: `${token}\n` }), 'token');
  repo.env = { GIT_TOKEN: 'wrong-token-value', HCP_KARPENTER_DEBUG: '1' };
  const [wrong, right] = [
    await repo.run('publish', [fleet(), a]),
    await repo.run('publish', [fleet(), a], '--token-file', file),
  ];
  assert.equal([wrong.code, right.code], [2, 0]);
  assert.match(wrong.stderr, /refused access \(HTTP 401\). Check that the token is valid/);
  assert.not.match(
    [wrong, right].map(({ stdout, stderr }) => stdout + stderr).join(),
    new RegExp(`${token}|wrong-token-value`),
  );
});

test('trusts a private CA when told to, also through a proxy', async () => {
  const { ca, serving } = await newAuthority('private');
  const { repo, proxied } = await open(serveGit, serving);
  await rejects(proxied.publish([fleet(), a]), '--ca-file');
  const tunnels = [];
  const tunnel = (await serve(() => {})).on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(url.split(':')[1], '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  proxied.env.HTTPS_PROXY = tunnel.url;
  await proxied.publish([fleet(), a], '--ca-file', join(writeFiles({ ca }), 'ca'));
  assert.equal([await repo.tree(), tunnels[0]], [render(fleet(), a), new URL(proxied.url).host]);
});

const SERVERS = {
  'allows every filter': () => false,
  'allows only the filter blob:none': ({ body }) => body.includes('filter tree'),
  'allows filters, but no fetch of a single object': ({ body }) => body.includes('want') && !body.includes('deepen'),
  'allows no filter': ({ body }) => body.includes('filter'),
};

for (const [name, declines] of Object.entries(SERVERS))
  test(`works with a server that ${name}, for one change and for many`, async () => {
    const { repo, proxied, proxy } = await open();
    const clusters = manyClusters(15);
    await repo.publish([fleet(), ...clusters]);
    proxy.intercept = (request, response) => declines(request) && !!response.end('000bERR no\n');
    const changed = [fleet({ karpenter: { logLevel: 'debug' } }), ...clusters];
    await proxied.publish(changed, '--only', 'clusters/c3');
    assert.is(
      proxy.requests.some(({ body }) => /deepen 1\n0000/.test(body)),
      /no (filter|fetch)/.test(name),
    );
    assert.is((await proxied.publish(changed)).changes.length, 14);
    assert.equal(await repo.tree(), render(...changed));
  });

test('survives a cut before the push and a cut after it, with one commit', async () => {
  const { repo, proxied, proxy } = await open();
  let pushes = 0;
  proxy.intercept = async (request, response) => {
    if (!isPush(request) || !String(request.body).includes(' refs/heads/')) return false;
    if (++pushes === 2)
      await new Promise((resolve) => request.forward().then((answer) => answer.resume().on('end', resolve)));
    return !!response.destroy();
  };
  const { code, changed } = await proxied.publish([fleet(), a]);
  assert.equal([code, changed, pushes, await repo.commits()], [0, true, 2, 1]);
});

test('killed in the middle of a push, it leaves the branch whole for the next run; a silent server is a time-out', async () => {
  const { repo, proxied, proxy } = await open();
  await repo.publish([fleet(), a]);
  const job = start(process.execPath, [BIN, ...proxied.args('publish', [fleet(), a, b])], { env: proxied.env });
  proxy.intercept = async (request) => {
    if (!isPush(request)) return false;
    request.body = request.body.subarray(0, request.body.length / 2);
    request.headers['content-length'] = request.body.length;
    await Promise.all([job.stop(), request.forward()]);
    return true;
  };
  assert.equal([(await job.ended).code, await repo.tree()], ['SIGKILL', render(fleet(), a)]);
  proxy.intercept = () => true;
  await rejects(proxied.publish([fleet(), a, b], '--timeout', '0.2'), 'no answer for 0.2 s');
  await repo.publish([fleet(), a, b]);
  assert.equal(await repo.tree(), render(fleet(), a, b));
});

test(
  'a protected branch gets one pull request, which is updated, merged, and closed when it is no longer wanted',
  ['gitea'],
  async () => {
    const { repo, api } = await open(gitea);
    await repo.publish([fleet(), a]);
    await api('POST', 'branch_protections', { rule_name: 'rendered' });
    await rejects(repo.publish([fleet(), a, b]), /rejected the push.*use --pull-request/);

    const documents = [fleet({ nodes: { role: 'nodes' } }), a, b];
    const [first, second] = [
      await repo.publish([fleet(), a, b], '--pull-request'),
      await repo.publish(documents, '--pull-request'),
    ];
    const pulls = await api('GET', 'pulls?state=all');
    assert.equal(
      [pulls.map(({ html_url }) => html_url), second.pullRequest, await repo.commits(second.branch)],
      [[first.pullRequest], first.pullRequest, 3],
    );
    assert.match(pulls[0].body, /\n- \*\*Nodes will be replaced\*\* in `clusters\/a`/);
    await until('the merge', () => api('POST', 'pulls/1/merge', { Do: 'squash' }).then(() => true));
    assert.equal(await repo.tree(), render(...documents));

    await repo.publish([fleet(), a, b], '--pull-request', '--all-at-once');
    assert.equal(await repo.tree(second.branch), render(fleet(), a, b));
    await repo.publish(documents, '--pull-request');
    assert.equal(
      (await api('GET', 'pulls?state=all')).map(({ state }) => state),
      ['closed', 'closed'],
    );
  },
);

/** Stand-ins for the pull request APIs, written from their documentation. Git's own server is behind them. */
const FORGES = {
  github: {
    probe: '/api/v3/meta',
    path: (project) => `/api/v3/repos/${project}/pulls`,
    update: 'PATCH',
    create: ({ head, base, title, body }) => ({
      number: 7,
      html_url: 'https://forge.example.com/7',
      title,
      body,
      head: { ref: head, repo: { id: 1 } },
      base: { ref: base, repo: { id: 1 } },
    }),
    matches: (query, pull) =>
      query.get('state') === 'open' &&
      query.get('head') === `platform:${pull.head.ref}` &&
      query.get('base') === pull.base.ref,
  },
  gitlab: {
    probe: '/api/v4/version',
    path: (project) => `/api/v4/projects/${encodeURIComponent(project)}/merge_requests`,
    update: 'PUT',
    create: ({ source_branch, target_branch, title, description }) => ({
      id: 900,
      iid: 7,
      web_url: 'https://forge.example.com/7',
      title,
      description,
      source_branch,
      target_branch,
      source_project_id: 1,
      target_project_id: 1,
    }),
    matches: (query, pull) =>
      query.get('state') === 'opened' &&
      ['source_branch', 'target_branch'].every((key) => query.get(key) === pull[key]),
  },
};

for (const [name, forge] of Object.entries(FORGES))
  test(`recognises ${name}, and opens and then updates one pull request there`, async () => {
    const { proxied, proxy, token } = await open();
    const base = forge.path(new URL(proxied.url).pathname.slice(1, -4));
    const pulls = [];
    proxy.intercept = ({ url, method, headers, body }, response) => {
      const { pathname, searchParams } = new URL(url, proxy.url);
      if (!pathname.startsWith('/api/')) return false;
      if (headers.authorization !== `Bearer ${token}`) return answerJson(response, 401, { message: 'Unauthorized' });
      const route = {
        [`GET ${forge.probe}`]: () => ({}),
        [`GET ${base}`]: () => pulls.filter((pull) => forge.matches(searchParams, pull)),
        [`POST ${base}`]: () => pulls[pulls.push(forge.create(JSON.parse(body))) - 1],
        [`${forge.update} ${base}/7`]: () => Object.assign(pulls[0], JSON.parse(body)),
      }[`${method} ${pathname}`];
      return answerJson(response, route ? 200 : 404, route?.() ?? { message: 'Not Found' });
    };
    await proxied.publish([fleet(), a], '--pull-request');
    const { pullRequest } = await proxied.publish([fleet(), a, b], '--pull-request');
    assert.equal(
      [pullRequest, pulls.map(({ title }) => title)],
      ['https://forge.example.com/7', ['Add clusters/a, clusters/b']],
    );
    assert.match(pulls[0].body ?? pulls[0].description, '2 added');
  });

test.run();
