import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import * as z from 'zod';
import { Failure } from '../contract/failure.ts';
import { fleetSchema } from '../inventory/settings.ts';
import { fleetFile, githubWorkflow, gitlabWorkflow, NODE_POOLS, SCHEMA_FILE } from './init-templates.ts';
import { note, print, printJson } from './output.ts';

/** CI systems look for workflows at the root of the repository. */
function repositoryRoot(directory: string): string {
  for (let dir = directory; dir !== dirname(dir); dir = dirname(dir)) if (existsSync(join(dir, '.git'))) return dir;
  return directory;
}

export function run(directory: string, options: { ci: string; repo?: string; image?: string; json?: boolean }): number {
  const dir = resolve(directory);
  const root = repositoryRoot(dir);
  const fleet = relative(root, dir) || '.';
  const given = fleetSchema.shape.spec.safeParse({
    gitops: { repoURL: options.repo },
    defaults: { images: { agent: options.image } },
  });
  if (given.error)
    throw new Failure(
      `${given.error.issues[0]?.path[0] === 'gitops' ? '--repo' : '--image'}: ${given.error.issues[0]?.message}`,
    );
  const schema = z.toJSONSchema(fleetSchema, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
  const files = new Map([
    [join(dir, 'fleet.yaml'), fleetFile(options)],
    [join(dir, 'node-pools.yaml'), NODE_POOLS],
  ]);
  if (options.ci === 'github') files.set(join(root, '.github/workflows/hcp-karpenter.yml'), githubWorkflow(fleet));
  if (options.ci === 'gitlab') files.set(join(root, '.gitlab-ci.yml'), gitlabWorkflow(fleet));
  const kept = [...files.keys()].filter((path) => existsSync(path));
  // A fleet that exists already has the pools that its owners want.
  if (existsSync(join(dir, 'fleet.yaml'))) files.delete(join(dir, 'node-pools.yaml'));
  for (const path of kept) files.delete(path);
  files.set(join(dir, SCHEMA_FILE), `${JSON.stringify(schema, null, 2)}\n`);
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  const shown = (paths: Iterable<string>): string[] => [...paths].map((path) => relative('.', path));
  if (options.json) printJson({ written: shown(files.keys()), kept: shown(kept) });
  else {
    for (const path of shown(kept)) note(`kept ${path}, which exists already`);
    print(
      [
        ...shown(files.keys()).map((path) => `wrote ${path}`),
        `Next: edit fleet.yaml, then add clusters with: hcp-karpenter import ${directory}`,
      ].join('\n'),
    );
  }
  return 0;
}
