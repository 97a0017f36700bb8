// The common start of the tests, the demo and the benchmark.
import { spawn, spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { scratch } from './process.ts';
import { provideNpm12, provideOpenTofu, provideTools } from './tools.ts';

/** Python is at hand wherever moto is, and a minimal system has no `ip`. */
const LOOPBACK_UP = `ip link set lo up 2>/dev/null || python3 -c "import socket,fcntl,struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sh22x', b'lo', 1))"`;

function isolation() {
  const flags = process.getuid?.() === 0 ? ['-n'] : ['-cn', '--keep-caps'];
  const works = spawnSync('unshare', [...flags, 'sh', '-c', LOOPBACK_UP]).status === 0;
  return works ? ['unshare', ...flags, 'sh', '-c', `${LOOPBACK_UP}; exec "$@"`, 'sh'] : [];
}

/**
 * Runs the calling script again with the tools on PATH, none of the user's credentials, a temporary directory of its
 * own, and, where the system allows it, a network that has only loopback. Returns only in that second run.
 */
export async function enter() {
  if (process.env.RIG_ENTERED) {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
    return;
  }
  provideTools();
  if (process.argv.includes('--stress')) {
    provideOpenTofu();
    provideNpm12();
  }
  const [wrapper, dir] = [isolation(), scratch('hcpk')];
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(AWS_|GIT_|KUBE|GITHUB_(?!ACTIONS$)|CI_|CDK8S_|FORCE_COLOR|NO_COLOR)|_proxy$/i.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    RIG_ENTERED: wrapper.length ? 'isolated' : 'shared',
    TMPDIR: dir,
    // The servers are written in Go, and by default spend much of their time collecting garbage.
    GOGC: '300',
    // Node 20 would read these certificates at each of a thousand starts, and no test needs them.
    NODE_EXTRA_CA_CERTS: undefined,
    KUBECONFIG: `${dir}/no-kubeconfig`,
    HCP_KARPENTER_CACHE: `${dir}/renders`,
    KUBECACHEDIR: `${dir}/kubectl`,
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
  const [command, ...args] = [...wrapper, process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  // As a process group, so that nothing that it started outlives it.
  const child = spawn(command, args, { env, stdio: ['ignore', 'inherit', 'inherit'], detached: true });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill('SIGTERM'));
  const code = await new Promise((resolve) => child.on('exit', resolve));
  try {
    process.kill(-child.pid, 'SIGKILL');
  } catch {
    // All of it has ended already.
  }
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  process.exit(code ?? 1);
}
