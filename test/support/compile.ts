// Bundles test files ahead of their run. Through tsx, each one's process would spend two seconds on loading its imports.
import { build } from 'esbuild';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { NODE_BUNDLE } from '../../tools/node-bundle.js';
import { onlyUsedEc2Operations } from '../../tools/trimming.js';
import { ROOT } from '../rig/process.ts';

/** The packages that consist of so many files that bundling them pays. All others are loaded from node_modules. */
const BUNDLED = /^(zod|es-toolkit|@aws-sdk|@smithy|@marcbachmann|js-yaml)/;

const otherPackagesOutside = {
  name: 'other-packages-outside',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^[^./]/ }, ({ path, importer }) =>
      BUNDLED.test(path) || importer.includes('node_modules') ? undefined : { external: true },
    ),
};

/** Gives a function from a test file to the script that runs it. The scripts are removed when this process ends. */
export async function compileTests(files) {
  // As deep in the repository as test/rig, since the tests find its root from where they are.
  mkdirSync(join(ROOT, '.compiled'), { recursive: true });
  const outdir = mkdtempSync(join(ROOT, '.compiled/'));
  process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
  const nameOf = (file) => file.replaceAll('/', '-');
  await build({
    ...NODE_BUNDLE,
    absWorkingDir: ROOT,
    entryPoints: Object.fromEntries(files.map((file) => [nameOf(file), `./${file}`])),
    outdir,
    splitting: true,
    plugins: [otherPackagesOutside, onlyUsedEc2Operations],
  });
  return (file) => join(outdir, `${nameOf(file)}.js`);
}
