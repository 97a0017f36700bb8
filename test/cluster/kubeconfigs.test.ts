// Runs kubectl and `status` on the same kubeconfigs, and compares whether each gets through, and as whom.
import { chmodSync, existsSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { unbase64 } from '../rig/api.ts';
import { IN_TERMINAL, run, until } from '../rig/process.ts';
import { clusters, SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { BIN, merged, writeFiles, yaml } from '../support/fleet.ts';
import { answerJson, failure, faultyProxy, kubeProxy, serve } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';

const test = suite('kubeconfigs', [...SERVER_PROGRAMS, 'soak']);

function tunnel(socket, port) {
  socket
    .on('error', () => {})
    .pipe(connect(port, '127.0.0.1').on('error', () => {}))
    .pipe(socket);
}

/** Both proxies take any host name for loopback. */
const httpProxy = async () =>
  (await serve(() => {})).on('connect', ({ url }, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    tunnel(socket, url.split(':')[1]);
  }).url;

async function socksProxy() {
  const server = createServer((socket) =>
    socket.once('data', () => {
      socket.write(Buffer.from([5, 0]));
      socket.once('data', (request) => {
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        tunnel(socket, request.readUInt16BE(request.length - 2));
      });
    }),
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  defer(() => server.close());
  return `socks5://127.0.0.1:${server.address().port}`;
}

/** As `kubectl proxy`: plain HTTP, with a credential of its own. It refuses a client that sends one in the clear. */
async function plainServer({ server }) {
  const proxy = await faultyProxy(server.url, { ca: server.ca });
  proxy.intercept = (request, response) => {
    if (request.headers.authorization) return answerJson(response, 400, failure(400));
    request.headers.authorization = `Bearer ${server.operatorToken}`;
    return false;
  };
  return proxy.url;
}

async function throttlingServer(api) {
  const proxy = await kubeProxy(api);
  const seen = new Set();
  proxy.intercept = ({ url }, response) =>
    !seen.has(url) && seen.add(url) && !!response.writeHead(429, { 'retry-after': '1' }).end();
  return proxy.url;
}

const credential = (status) =>
  JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status });
const exec = (more) => ({
  exec: {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './bin/plugin',
    interactiveMode: 'IfAvailable',
    ...more,
  },
});

/** By name: what differs from a plain kubeconfig. `accepted: false` is for those that kubectl refuses too. */
function cases(api) {
  const { url, ca, operatorToken: token, admin } = api.server;
  const named = url.replace('127.0.0.1', 'api.test');
  const plugin = (script, status = { token }) => ({
    'bin/plugin': `#!/bin/sh\n${script}\nprintf '%s' '${credential(status)}'`,
  });
  return {
    'a token': () => ({}),
    'files beside it for its CA and its token': () => ({
      cluster: { 'certificate-authority-data': undefined, 'certificate-authority': 'ca' },
      user: { tokenFile: 'token' },
      files: { ca, token: `${token}\n` },
    }),
    'a client certificate': () => ({ user: admin }),
    'a plugin beside it, which wants to be told of the cluster and is run once': () => ({
      user: exec({ provideClusterInfo: true, env: [{ name: 'OWN', value: 'yes' }] }),
      files: plugin(
        `test "$OWN" = yes && echo "$KUBERNETES_EXEC_INFO" | grep -q '${url}' && mkdir "$0.$PPID" || exit 1`,
      ),
    }),
    'a plugin that gives a certificate': () => ({
      user: exec(),
      files: plugin('', {
        clientCertificateData: unbase64(admin['client-certificate-data']),
        clientKeyData: unbase64(admin['client-key-data']),
      }),
    }),
    'a plugin that asks on the terminal': () => ({
      user: exec(),
      files: plugin('test -t 0 && read answer && test "$answer" = yes || exit 1'),
      terminal: true,
    }),
    'a plugin that fails': () => ({ user: exec(), files: plugin('exit 1'), accepted: false }),
    'a user, groups and an id to impersonate': () => ({
      user: {
        token,
        as: 'someone',
        'as-groups': ['system:masters', 'team'],
        'as-uid': '7',
        'as-user-extra': { 'example.com/why': ['test'] },
      },
    }),
    HTTPS_PROXY: async () => ({ cluster: { server: named }, env: { HTTPS_PROXY: await httpProxy() } }),
    'HTTPS_PROXY, which is not for loopback': () => ({ env: { HTTPS_PROXY: 'http://127.0.0.1:1' } }),
    'a proxy-url': async () => ({ cluster: { 'proxy-url': await httpProxy() } }),
    'a SOCKS proxy': async () => ({ cluster: { server: named, 'proxy-url': await socksProxy() } }),
    'a server on http://': async () => ({
      cluster: { server: await plainServer(api), 'certificate-authority-data': undefined },
    }),
    'a TLS server without a scheme': () => ({ cluster: { server: url.replace('https://', '') }, accepted: false }),
    'a plain server without a scheme': async () => ({
      cluster: { server: (await plainServer(api)).replace('http://', '') },
    }),
    'a server that says 429 first': async () => ({ cluster: { server: await throttlingServer(api) } }),
    'an empty, a missing and an unfinished file before it': () => ({
      files: { empty: '', unfinished: 'contexts: [{name: other, context: {}}]\nusers: null' },
      before: ['empty', 'missing', 'unfinished'],
    }),
    'no CA': () => ({ cluster: { 'certificate-authority-data': undefined }, accepted: false }),
    'a context that it lacks': () => ({
      files: { first: 'current-context: other' },
      before: ['first'],
      accepted: false,
    }),
  };
}

async function compare(
  api,
  name,
  { cluster, user = { token: api.server.operatorToken }, files, before = [], env, terminal, accepted = true },
) {
  const config = JSON.parse(api.kubeconfigText(user));
  config.clusters[0].cluster = merged(config.clusters[0].cluster, cluster);
  const dir = writeFiles({ ...files, config: yaml(config) });
  if (existsSync(join(dir, 'bin'))) chmodSync(join(dir, 'bin/plugin'), 0o755);
  const options = {
    cwd: '/',
    input: 'yes\n',
    env: { ...env, KUBECONFIG: [...before, 'config'].map((file) => join(dir, file)).join(':') },
  };
  const log = api.audit();
  const launch = (...words) =>
    (([command, ...args]) => run(command, args, options))([...(terminal ? IN_TERMINAL : []), ...words]);
  const [theirs, ours] = await Promise.all([
    launch('kubectl', 'get', '--raw', '/api/v1/configmaps?limit=1'),
    launch(process.execPath, BIN, 'status', '-l', 'nothing'),
  ]);
  assert.equal(
    [theirs.code === 0, /has no cluster nothing/.test(ours.stdout + ours.stderr)],
    [accepted, accepted],
    `${name}: ${theirs.stderr} ${ours.stderr}`,
  );
  if (!accepted) return;
  const identities = (agent) =>
    until(
      `a request of ${agent}`,
      () =>
        log()
          .filter(({ userAgent }) => userAgent.startsWith(agent))
          .map(({ user: own, impersonatedUser }) => [own.username, impersonatedUser])[0],
    );
  assert.equal(await identities('hcp-karpenter'), await identities('kubectl'), name);
}

test('status accepts what kubectl accepts, and is the same user', async () => {
  const { management } = clusters();
  for (const [name, make] of Object.entries(cases(management))) await compare(management, name, await make());
});

test('a plugin may take longer than a request may', ['stress'], async () => {
  const { management } = clusters();
  const plugin = `#!/bin/sh\nsleep 17\nprintf '%s' '${credential({ token: management.server.operatorToken })}'`;
  await compare(management, 'a slow plugin', { user: exec(), files: { 'bin/plugin': plugin } });
});

test.run();
