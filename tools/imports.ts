// Generates imports/ from the CRDs in core/karpenter/. With --check it only compares.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { sameJson } from '../core/base/json.ts';
import { toYaml } from '../core/base/yaml.ts';
import { crdsFor } from '../core/karpenter/crds.ts';
import { DEFAULT_VERSION } from '../core/karpenter/releases.ts';

const contents = (dir: string): string[][] =>
  existsSync(dir)
    ? readdirSync(dir)
        .sort()
        .map((name) => [name, readFileSync(join(dir, name), 'utf8')])
    : [];

const scratch = mkdtempSync(join(tmpdir(), 'imports-'));
try {
  writeFileSync(
    join(scratch, 'crds.yaml'),
    toYaml(crdsFor(DEFAULT_VERSION).filter((crd) => crd.spec.names.kind !== 'NodeClaim')),
  );
  const args = ['import', 'crds.yaml', '--language', 'typescript', '--no-save', '--no-check-upgrade'];
  execFileSync(resolve('node_modules/.bin/cdk8s'), args, { cwd: scratch, stdio: ['ignore', 'ignore', 'inherit'] });
  const fresh = join(scratch, 'imports');
  if (!process.argv.includes('--check')) {
    rmSync('imports', { recursive: true, force: true });
    cpSync(fresh, 'imports', { recursive: true });
  } else if (!sameJson(contents(fresh), contents('imports'))) {
    console.error('imports/ is stale. Run: npm run update');
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true });
}
