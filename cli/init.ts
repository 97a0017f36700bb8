import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import * as z from 'zod';
import { Failure } from '../core/base/errors.ts';
import { prettyJson } from '../core/base/json.ts';
import { fleetSchema } from '../inventory/settings.ts';
import { EXAMPLE_POOL_FILE, fleetFile, SCHEMA_FILE } from './init-templates.ts';
import { githubWorkflow, gitlabWorkflow } from './init-workflows.ts';
import { note, print, printJson } from './output.ts';

/** CI systems look for workflows at the root of the repository. */
function repositoryRoot(directory: string): string {
  for (let dir = directory; dir !== dirname(dir); dir = dirname(dir)) if (existsSync(join(dir, '.git'))) return dir;
  return directory;
}

interface Options {
  readonly ci: string;
  readonly repo?: string;
  readonly image?: string;
  readonly json?: boolean;
}

/** Checks the flags by the rules of the settings that they become. */
function checkOptions({ repo, image }: Options): void {
  const given = { gitops: { repoURL: repo }, defaults: { images: { agent: image } } };
  const issue = fleetSchema.shape.spec.safeParse(given).error?.issues[0];
  if (issue) throw new Failure(`${issue.path[0] === 'gitops' ? '--repo' : '--image'}: ${issue.message}`);
}

export function run(directory: string, options: Options): number {
  checkOptions(options);
  const dir = resolve(directory);
  const root = repositoryRoot(dir);
  const fleet = relative(root, dir) || '.';
  const schema = z.toJSONSchema(fleetSchema, { io: 'input', target: 'draft-7', unrepresentable: 'any' });
  const files = new Map([
    [join(dir, 'fleet.yaml'), fleetFile(options)],
    [join(dir, 'node-pools.yaml'), EXAMPLE_POOL_FILE],
  ]);
  if (options.ci === 'github') files.set(join(root, '.github/workflows/hcp-karpenter.yml'), githubWorkflow(fleet));
  if (options.ci === 'gitlab') files.set(join(root, '.gitlab-ci.yml'), gitlabWorkflow(fleet));
  const kept = [...files.keys()].filter((path) => existsSync(path));
  // Add the example pool only to a new fleet. In an existing one it would go to every cluster.
  if (existsSync(join(dir, 'fleet.yaml'))) files.delete(join(dir, 'node-pools.yaml'));
  for (const path of kept) files.delete(path);
  files.set(join(dir, SCHEMA_FILE), prettyJson(schema));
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
