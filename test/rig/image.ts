// Builds images with buildah, which needs no container engine. No registry is at hand, so the base image is made here.
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeFiles } from '../support/fleet.ts';
import { output, scratch } from './process.ts';
import { find } from './tools.ts';

/** Its mounts stay in a namespace of their own. */
const IN_NAMESPACE = process.getuid() === 0 ? ['-m'] : ['-rm'];

/** What `node:24-slim` has and a Containerfile of ours uses: Node, npm and a shell. */
async function baseFiles(registry) {
  const root = writeFiles({
    'root/.npmrc': `registry=${registry}\nfetch-retries=0\nupdate-notifier=false\n`,
    'etc/passwd': 'root:x:0:0::/root:/bin/sh\n',
    'tmp/.keep': '',
  });
  const prefix = dirname(dirname(realpathSync(find('node24'))));
  for (const [program, to] of [
    [join(prefix, 'bin/node'), '/usr/local/bin/node'],
    ['/bin/sh', '/bin/sh'],
    ['/usr/bin/env', '/usr/bin/env'],
  ]) {
    await output('install', ['-D', program, join(root, to)]);
    for (const [library] of (await output('ldd', [program])).matchAll(/\/\S+/g))
      await output('install', ['-D', library, join(root, library.replace(prefix, '/usr/local'))]);
  }
  await output('mkdir', ['-p', join(root, 'usr/local/lib')]);
  await output('cp', ['-a', join(prefix, 'lib/node_modules'), join(root, 'usr/local/lib')]);
  await output('ln', ['-s', '../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm')]);
  return root;
}

/** Gives a function that builds the Containerfile of a directory, and gives the image's files and configuration. */
export async function imageBuilder(registry) {
  const store = scratch('images');
  const buildah = (...args) =>
    output('unshare', [
      ...IN_NAMESPACE,
      'buildah',
      '--root',
      join(store, 'root'),
      '--runroot',
      join(store, 'run'),
      '--storage-driver',
      'vfs',
      ...args,
    ]);
  const bud = (name, ...args) => buildah('bud', '--isolation', 'chroot', '--pull-never', '--tag', name, ...args);
  // conda's Node would look for its OpenSSL configuration where it was installed.
  const recipe = 'FROM scratch\nCOPY . /\nENV PATH=/usr/local/bin:/usr/bin:/bin OPENSSL_CONF=/dev/null\n';
  await bud('base', '--file', join(writeFiles({ Containerfile: recipe }), 'Containerfile'), await baseFiles(registry));
  return async (name, context) => {
    await bud(name, '--build-arg', 'NODE_IMAGE=localhost/base', context);
    const root = join(scratch('image'), 'root');
    await output('cp', ['-a', await buildah('mount', await buildah('from', '--pull-never', name)), root]);
    return { root, config: JSON.parse(await buildah('inspect', '--type', 'image', name)).OCIv1.config };
  };
}
