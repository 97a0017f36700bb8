import { chownSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, output, scratch, start } from './process.ts';
import { find } from './tools.ts';

const NOBODY = 65_534;

export async function startGitea() {
  const [dir, port] = [scratch('gitea'), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  // Gitea refuses to run as root, and another user may not be able to reach root's cache.
  const root = process.getuid() === 0;
  const program = root ? join(dir, 'gitea') : 'gitea';
  if (root) copyFileSync(find('gitea'), program);
  const settings = {
    server: {
      HTTP_ADDR: '127.0.0.1',
      HTTP_PORT: port,
      ROOT_URL: `${url}/`,
      LOCAL_ROOT_URL: `${url}/`,
      DISABLE_SSH: true,
      OFFLINE_MODE: true,
    },
    database: { DB_TYPE: 'sqlite3', PATH: join(dir, 'gitea.db'), SQLITE_JOURNAL_MODE: 'WAL', SQLITE_TIMEOUT: 20_000 },
    security: { INSTALL_LOCK: true },
    picture: { DISABLE_GRAVATAR: true, ENABLE_FEDERATED_AVATAR: false },
    ...Object.fromEntries(['cron.update_checker', 'actions', 'oauth2'].map((name) => [name, { ENABLED: false }])),
  };
  const sections = Object.entries(settings).flatMap(([name, values]) => [
    `[${name}]`,
    ...Object.entries(values).map((pair) => pair.join(' = ')),
  ]);
  writeFileSync(join(dir, 'app.ini'), [`WORK_PATH = ${dir}`, ...sections, ''].join('\n'));
  if (root) for (const path of [dir, join(dir, 'app.ini')]) chownSync(path, NOBODY, NOBODY);
  const options = {
    cwd: dir,
    env: { HOME: dir, TMPDIR: dir, GIT_CONFIG_GLOBAL: undefined, ...(root && { USER: 'nobody' }) },
    ...(root && { uid: NOBODY, gid: NOBODY }),
  };
  const args = (line) => ['-c', join(dir, 'app.ini'), '-w', dir, ...line.split(' ')];
  await output(program, args('migrate'), options);
  await output(
    program,
    args(
      'admin user create --username platform --random-password --email platform@example.com --must-change-password=false',
    ),
    options,
  );
  const token = await output(
    program,
    args(
      'admin user generate-access-token --username platform --token-name test --scopes write:repository,write:user --raw',
    ),
    options,
  );
  await start(program, args('web'), { ...options, log: join(scratch(), 'log') }).serves(
    async () => (await fetch(`${url}/api/healthz`)).ok,
  );

  async function api(method, path, body) {
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  let made = 0;
  async function repository() {
    const name = `fleet-${++made}`;
    await api('POST', 'user/repos', { name, private: true });
    return {
      url: `${url}/platform/${name}.git`,
      api: (method, path, body) => api(method, `repos/platform/${name}/${path}`, body),
    };
  }
  return { url, token, repository };
}
