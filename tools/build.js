// Builds lib/: the library and the command, which share their code, and the agent's image as one file. Each package is
// either bundled or installed: those that package.json has users install stay outside, and all others go in.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { NODE_BUNDLE } from './node-bundle.js';
import { noticesFor } from './notices.js';
import { sourceStamp } from './stamp.js';
import { TRIMMING } from './trimming.js';

const common = {
  ...NODE_BUNDLE,
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  logLevel: 'warning',
  plugins: TRIMMING,
};

async function bundle(options) {
  const { metafile } = await build({ ...common, ...options });
  writeFileSync(`${options.outdir}/THIRD-PARTY-NOTICES.txt`, noticesFor(metafile));
}

async function buildImage() {
  await bundle({
    entryPoints: { 'hcp-karpenter': 'cli/agent-main.ts' },
    outdir: 'lib/image',
    outExtension: { '.js': '.mjs' },
    // Node keeps the source in memory. The licences are in the notices beside it.
    minifyIdentifiers: true,
    legalComments: 'none',
  });
  chmodSync('lib/image/hcp-karpenter.mjs', 0o755);
  copyFileSync('LICENSE', 'lib/image/LICENSE');
  // The package ships this directory, so that users can build the image without the source.
  const recipe = readFileSync('Containerfile', 'utf8');
  const lastStage = recipe.slice(recipe.lastIndexOf('\nFROM ')).replace('--from=build /src/lib/image/', '.');
  writeFileSync('lib/image/Containerfile', recipe.split('\n', 1)[0] + lastStage);
}

async function buildPackage() {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  await bundle({
    entryPoints: {
      index: 'index.ts',
      'bin/hcp-karpenter': 'cli/main.ts',
      'render-worker': 'delivery/render/worker.ts',
    },
    define: { 'process.env.HCP_KARPENTER_BUILD': JSON.stringify(sourceStamp()) },
    outdir: 'lib',
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
    external: Object.keys({ ...dependencies, ...peerDependencies }),
  });
  chmodSync('lib/bin/hcp-karpenter.js', 0o755);
  // Only the declarations are wanted here. `npm run verify` checks the types.
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.library.json', '--noCheck'], {
    stdio: 'inherit',
  });
  writeFileSync('lib/.stamp', sourceStamp());
}

rmSync('lib', { recursive: true, force: true });
await Promise.all([buildImage(), process.argv.includes('--no-library') || buildPackage()]);
