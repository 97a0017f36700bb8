// Builds lib/: the typed library by tsc, and the command and the agent as bundles, which start faster and use less memory.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { sourceStamp } from './stamp.js';

/** client-node's kubeconfig module imports node-fetch and every generated API class, for methods that we never call. */
const withoutGeneratedApis = {
  name: 'without-generated-apis',
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer }) =>
      importer.includes('client-node') ? { path: 'generated-apis', namespace: 'empty' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'module.exports = {}' }));
  },
};

const common = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  plugins: [withoutGeneratedApis],
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
};

rmSync('lib', { recursive: true, force: true });
if (!process.argv.includes('--no-library')) {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.library.json'], {
    stdio: 'inherit',
  });
}
await Promise.all([
  build({
    ...common,
    entryPoints: { 'hcp-karpenter': 'cli/main.ts' },
    outdir: 'lib/bin',
    splitting: true,
    external: ['cdk8s', 'cdk8s-plus-28', 'constructs'],
  }),
  build({ ...common, entryPoints: ['cli/agent-main.ts'], outfile: 'lib/image/hcp-karpenter.mjs' }),
]);
for (const file of ['lib/bin/hcp-karpenter.js', 'lib/image/hcp-karpenter.mjs']) chmodSync(file, 0o755);
if (!process.argv.includes('--no-library')) writeFileSync('lib/.stamp', sourceStamp());
