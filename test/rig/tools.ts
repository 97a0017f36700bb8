// Finds the programs that the tests run, and installs those that are missing into a cache.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'hcp-karpenter');

/** The conda-forge package of each program. */
const PACKAGES = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  moto_server: 'moto',
  argocd: 'argocd-cli',
  'redis-server': 'redis-server',
  gitea: 'gitea',
  flux: 'flux',
  kustomize: 'kustomize',
  helm: 'kubernetes-helm',
  actionlint: 'actionlint',
  shellcheck: 'shellcheck',
  gh: 'gh',
  git: 'git',
  'ssh-keygen': 'openssh',
  sshd: 'openssh',
  node20: 'nodejs=20',
  node24: 'nodejs=24',
};

export const find = (program) =>
  process.env.PATH.split(delimiter)
    .map((dir) => join(dir, program))
    .find((path) => existsSync(path));

const packageOf = (program) => (program === 'tofu' ? 'opentofu' : PACKAGES[program]);

export const howToGet = (program) =>
  packageOf(program)
    ? `${program} (conda-forge has it as ${packageOf(program)}; with micromamba, mamba or conda on PATH it is installed for you)`
    : `${program} (put it on PATH; Debian has chromium, buildah and bubblewrap, and promtool in the package prometheus)`;

const succeeds = (command, args, cwd) => spawnSync(command, args, { cwd, stdio: ['ignore', 'ignore', 2] }).status === 0;

/** An environment counts only once it is marked, so that an interrupted installation is done again. */
function environment(name, packages) {
  const prefix = join(CACHE, name);
  const mark = join(prefix, `.has-${packages.join('+')}`);
  if (existsSync(mark)) return join(prefix, 'bin');
  const installer = ['micromamba', 'mamba', 'conda'].find(find);
  if (!installer) return undefined;
  console.error(`Installing ${packages.join(', ')} from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  if (
    !succeeds(installer, ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages])
  )
    return undefined;
  writeFileSync(mark, '');
  return join(prefix, 'bin');
}

/** Puts OpenTofu on PATH, with the AWS provider in `../plugins`. They are large, so only the long tests get them. */
export function provideOpenTofu() {
  const bin = environment('opentofu', ['opentofu', 'terraform-provider-aws']);
  if (bin) process.env.PATH = [bin, process.env.PATH].join(delimiter);
}

/** Puts npm 12, which no Node comes with yet, on PATH as `npm12`. */
export function provideNpm12() {
  const prefix = join(CACHE, 'npm12');
  const link = join(CACHE, 'bin/npm12');
  if (existsSync(link) || !succeeds('npm', ['install', '--prefix', prefix, '--no-audit', '--no-fund', 'npm@12']))
    return;
  writeFileSync(link, `#!/bin/sh\nexec node24 '${prefix}/node_modules/npm/bin/npm-cli.js' "$@"\n`, { mode: 0o755 });
}

/** The path of a library which, preloaded, gives a program its users from the file in NSS_WRAPPER_PASSWD. */
export const nssWrapper = () => join(environment('nss-wrapper', ['nss_wrapper']), '../lib/libnss_wrapper.so');

/** Debian's package is unpacked, not installed, so this needs no root. Some releases have promtool in a package of its own. */
function unpackFromDebian(program, to) {
  const dir = join(CACHE, 'apt');
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(join(dir, 'lists/partial'), { recursive: true });
  const apt = (...args) =>
    succeeds(
      'apt-get',
      [
        '-qq',
        '-o',
        `Dir::State::Lists=${dir}/lists`,
        '-o',
        `Dir::Cache=${dir}`,
        '-o',
        'APT::Sandbox::User=root',
        ...args,
      ],
      dir,
    );
  console.error(`Unpacking ${program} from Debian's packages`);
  if (
    apt('update') &&
    [program, 'prometheus'].some(
      (name) =>
        spawnSync('apt-cache', ['-o', `Dir::State::Lists=${dir}/lists`, '-o', `Dir::Cache=${dir}`, 'show', name]).stdout
          ?.length && apt('download', name),
    )
  ) {
    const deb = readdirSync(dir).find((name) => name.endsWith('.deb'));
    if (succeeds('dpkg', ['-x', deb, 'root'], dir)) renameSync(join(dir, 'root/usr/bin', program), to);
  }
  rmSync(dir, { recursive: true, force: true });
}

/** Extends PATH until it has every program that can be had. */
export function provideTools() {
  const own = join(CACHE, 'bin');
  mkdirSync(own, { recursive: true });
  const isNode = (program) => program.startsWith('node');
  const missing = Object.keys(PACKAGES).filter((program) => !isNode(program) && !find(program));
  const servers = missing.length && environment('servers', [...new Set(missing.map((program) => PACKAGES[program]))]);
  process.env.PATH = [process.env.PATH, servers, own].filter(Boolean).join(delimiter);
  for (const program of Object.keys(PACKAGES).filter((each) => isNode(each) && !find(each))) {
    const running = program === `node${parseInt(process.versions.node)}`;
    const bin = running ? undefined : environment(program, [PACKAGES[program]]);
    rmSync(join(own, program), { force: true });
    if (running || bin) symlinkSync(running ? process.execPath : join(bin, 'node'), join(own, program));
  }
  if (process.getuid() === 0) environment('nss-wrapper', ['nss_wrapper']);
  for (const program of ['promtool', 'prometheus'])
    if (!find(program) && find('apt-get')) unpackFromDebian(program, join(own, program));
}
