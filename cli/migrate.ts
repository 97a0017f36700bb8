import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { createTwoFilesPatch } from 'diff';
import { Failure } from '../core/base/errors.ts';
import type { JsonObject } from '../core/base/json.ts';
import { listSome } from '../core/base/text.ts';
import { PRODUCT, VERSION } from '../core/contract/names.ts';
import { isWorkflowOfInit } from '../core/contract/stored/workflows.ts';
import { Repository } from '../clients/git/repository.ts';
import { fetchRendered } from '../delivery/plan/changes.ts';
import { readInForce } from '../delivery/plan/moving-defaults.ts';
import { locateBranch } from '../delivery/publish/job.ts';
import { withCredentials, type GitOptions } from './git.ts';
import { readText } from '../inventory/files.ts';
import { loadFleet } from '../inventory/fleet.ts';
import { migrateFleet, readForMigration } from '../inventory/migrate.ts';
import { describeLoosening, findLoosenings, loosenPolicy } from '../inventory/migrate-policy.ts';
import { formatProblem, InvalidFleetError, type Problem } from '../inventory/problems.ts';
import { replaceFile, rewriteFleet } from '../inventory/rewrite.ts';
import { schemaFiles } from './init-templates.ts';
import { workflowsFor } from './init-workflows.ts';
import { note, print, printJson } from './output.ts';

interface Migration {
  /** The new text of each file, by path. */
  readonly files: Map<string, string>;
  /** The workflows that someone has edited, each with its difference from what `init` writes now. */
  readonly edited: { path: string; patch: string }[];
}

/** Nothing in a fleet directory tells which defaults its clusters run, so those are read from the rendered branch. */
async function prepareFleetMigration(dir: string, options: GitOptions): Promise<(fleet: JsonObject) => JsonObject> {
  const { gitops, clusters } = readForMigration(dir);
  if (!clusters.some(({ open }) => open.length)) return (fleet) => migrateFleet(fleet, clusters, () => undefined);
  try {
    const { remote, branch, path } = locateBranch(gitops, withCredentials(options));
    const read = await Repository.use(remote, async (repository) =>
      readInForce((await fetchRendered(repository, branch, path)).tree, path),
    );
    if (!clusters.some(read))
      throw new Failure(`The branch ${branch} of ${remote.name} has none of the fleet's clusters.`);
    return (fleet) => migrateFleet(fleet, clusters, read);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw new Failure(
      `Nothing is written: the fleet leaves nodes.edition or karpenter.version open, and only the rendered branch tells what its clusters run. ${error.message} Name the branch with --repo and --branch, or set both settings in spec.defaults yourself.`,
      { cause: error },
    );
  }
}

function planMigration(dir: string, change: (fleet: JsonObject) => JsonObject): Migration {
  const migration: Migration = { files: new Map(), edited: [] };
  const { file, text } = rewriteFleet(dir, "the edition, Karpenter's version and the image's tag", change);
  if (text) migration.files.set(join(dir, file), text);
  for (const [name, schema] of Object.entries(schemaFiles())) {
    const path = join(dir, name);
    if (existsSync(path) && readText(path) !== schema) migration.files.set(path, schema);
  }
  const { workflows } = workflowsFor(dir);
  for (const workflow of workflows.filter(({ path }) => existsSync(path))) {
    const held = readText(workflow.path);
    const path = relative('.', workflow.path);
    if (held === workflow.text || !held.includes(PRODUCT)) continue;
    const missing = workflows.filter((other) => other.system === workflow.system && !existsSync(other.path));
    if (isWorkflowOfInit(held, workflow.fleet))
      for (const each of [workflow, ...missing]) migration.files.set(each.path, each.text);
    else {
      const added = missing.map((each) => createTwoFilesPatch('/dev/null', relative('.', each.path), '', each.text));
      migration.edited.push({
        path,
        patch: [createTwoFilesPatch(path, `${path} of ${VERSION}`, held, workflow.text), ...added].join(''),
      });
    }
  }
  return migration;
}

/** This comes after the edition is pinned, since that decides what the classes have. It writes the file, and gives it. */
function migratePolicy(dir: string): [string, string][] {
  const loosenings = findLoosenings(dir);
  const { file, text } = rewriteFleet(dir, loosenings.map(describeLoosening).join(', '), (fleet) =>
    loosenPolicy(fleet, loosenings),
  );
  if (!text) return [];
  replaceFile(join(dir, file), text);
  for (const each of loosenings)
    note(
      `warning: classes of ${each.names ? listSome(each.names) : 'every cluster'} break a new default, so the fleet now sets ${describeLoosening(each)} there. That holds for tenants too. Mending the classes replaces their nodes.`,
    );
  return [[join(dir, file), text]];
}

/** What is left for a person: errors, and ConfigMaps whose live content only they can compare. */
function review(dir: string): { errors: Problem[]; configMaps: string[] } {
  try {
    const names = loadFleet(dir).clusters.flatMap(({ bootConfigs = {} }) => Object.keys(bootConfigs));
    return { errors: [], configMaps: [...new Set(names)].sort() };
  } catch (error) {
    if (!(error instanceof InvalidFleetError)) throw error;
    return { errors: error.problems.filter(({ severity }) => severity === 'error'), configMaps: [] };
  }
}

/** `validDirectory` is absent while the fleet has errors. */
function describe(edited: Migration['edited'], written: readonly string[], validDirectory?: string): string {
  const lines = [
    ...edited.map(({ path, patch }) => `kept ${path}, which was edited. Carry over what you need of this:\n${patch}`),
    ...written.map((path) => `wrote ${path}`),
  ];
  if (!validDirectory)
    lines.push('Correct the errors above, which this release no longer lets through. Then run this again.');
  else lines.push(written.length ? `Next: hcp-karpenter diff ${validDirectory}` : `Nothing to migrate to ${VERSION}.`);
  return lines.join('\n');
}

export async function run(directory: string, options: GitOptions): Promise<number> {
  const dir = resolve(directory);
  const { files, edited } = planMigration(dir, await prepareFleetMigration(dir, options));
  for (const [path, text] of files) replaceFile(path, text);
  for (const [path, text] of migratePolicy(dir)) files.set(path, text);
  const written = [...files.keys()].map((path) => relative('.', path));
  const { errors, configMaps } = review(dir);
  for (const error of errors) note(formatProblem(error));
  if (written.length && configMaps.length)
    note(
      `warning: the fleet's ConfigMaps ${listSome(configMaps)} are delivered from now on. Before you publish, make each the same as the one on the management cluster, or its nodes will be replaced.`,
    );
  if (options.json) printJson({ written, edited, errors, configMaps });
  else print(describe(edited, written, errors.length ? undefined : directory));
  return errors.length ? 1 : 0;
}
