import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { Failure } from '../core/base/errors.ts';
import { parseImage } from '../core/contract/image.ts';
import { VERSION } from '../core/contract/names.ts';
import { VERSION_VARIABLE } from '../inventory/fields.ts';
import { fleetSchema } from '../inventory/settings.ts';
import type { ContextOptions } from '../delivery/observe/management-clusters.ts';
import { findCluster, importCluster } from './init-cluster.ts';
import { EXAMPLE_POOL_FILE, fleetFile, GITIGNORE, schemaFiles } from './init-templates.ts';
import { workflowsFor } from './init-workflows.ts';
import { note, print, printJson } from './output.ts';

interface Options extends ContextOptions {
  readonly cluster?: string;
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

/** An image without a tag, or with this release's, gets the tag that follows the package. */
function followingVersion(image: string): string {
  const { repository, tag = VERSION, digest } = parseImage(image);
  return tag === VERSION && !digest ? `${repository}:${VERSION_VARIABLE}` : image;
}

function writeStart(dir: string, options: Options): { written: string[]; kept: string[] } {
  const { root, workflows } = workflowsFor(dir);
  const files = new Map([
    [
      join(dir, 'fleet.yaml'),
      fleetFile({ repo: options.repo, image: options.image && followingVersion(options.image) }),
    ],
    [join(dir, 'node-pools.yaml'), EXAMPLE_POOL_FILE],
    [join(root, '.gitignore'), GITIGNORE],
  ]);
  for (const { system, path, text } of workflows) if (system === options.ci) files.set(path, text);
  const kept = [...files.keys()].filter((path) => existsSync(path));
  // Add the example pool only to a new fleet. In an existing one it would go to every cluster.
  if (existsSync(join(dir, 'fleet.yaml'))) files.delete(join(dir, 'node-pools.yaml'));
  for (const path of kept) files.delete(path);
  for (const [name, text] of Object.entries(schemaFiles())) files.set(join(dir, name), text);
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  return { written: [...files.keys()], kept };
}

export async function run(directory: string, options: Options): Promise<number> {
  checkOptions(options);
  const dir = resolve(directory);
  const cluster = options.cluster === undefined ? undefined : await findCluster(options.cluster, options);
  const { written, kept } = writeStart(dir, options);
  for (const { file, action } of cluster ? importCluster(dir, cluster) : [])
    (['added', 'updated'].includes(action) ? written : kept).push(join(dir, file));
  const shown = (paths: readonly string[]): string[] => paths.map((path) => relative('.', path));
  const next = cluster
    ? `Next: push the agent's image, and create the role that this prints: hcp-karpenter aws iam ${directory} --cluster ${cluster.id} --format cloudformation`
    : `Next: edit fleet.yaml, then add clusters with: hcp-karpenter import ${directory}`;
  if (options.json) printJson({ written: shown(written), kept: shown(kept) });
  else {
    for (const path of shown(kept)) note(`kept ${path}, which exists already`);
    print([...shown(written).map((path) => `wrote ${path}`), next].join('\n'));
  }
  return 0;
}
