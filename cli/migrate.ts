import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { createTwoFilesPatch } from 'diff';
import { listSome } from '../core/base/text.ts';
import { PRODUCT, VERSION } from '../core/contract/names.ts';
import { readText } from '../inventory/files.ts';
import { loadFleet } from '../inventory/fleet.ts';
import { migrateFleet } from '../inventory/migrate.ts';
import { formatProblem, InvalidFleetError, type Problem } from '../inventory/problems.ts';
import { replaceFile, rewriteFleet } from '../inventory/rewrite.ts';
import { schemaFiles } from './init-templates.ts';
import { workflowsFor, type Workflow } from './init-workflows.ts';
import { note, print, printJson } from './output.ts';

/** The SHA-256 of each workflow that an earlier `init` wrote, for a fleet directory named `fleet`. The fixtures have their texts. */
const EARLIER_WORKFLOWS = [
  '8b020959491b87199133f9c9c066922d4c4f37cd514fd506ccc14a2045a31ca4',
  '5af31686fc6d3656c403a735449da9daf46a0d96dcb6e440f8c5fdbae378b7e2',
  '8fa07bb623e00ec12d0ef01d9571c404164066dc5667e7eb16cdaf432892cbdb',
  '38e144c8639262f57ca189b6d2a736d8c3444918db0736683cc9c143c03e35b0',
];

const isUnedited = (held: string, { fleet }: Workflow): boolean =>
  EARLIER_WORKFLOWS.includes(hash('sha256', held.replace(`FLEET: ${JSON.stringify(fleet)}`, 'FLEET: "fleet"')));

interface Migration {
  /** The new text of each file, by path. */
  readonly files: Map<string, string>;
  /** The workflows that someone has edited, each with its difference from what `init` writes now. */
  readonly edited: { path: string; patch: string }[];
}

function planMigration(dir: string): Migration {
  const migration: Migration = { files: new Map(), edited: [] };
  const { file, text } = rewriteFleet(dir, "the edition, Karpenter's version and the image's tag", migrateFleet);
  if (text) migration.files.set(join(dir, file), text);
  for (const [name, schema] of Object.entries(schemaFiles())) {
    const path = join(dir, name);
    if (existsSync(path) && readText(path) !== schema) migration.files.set(path, schema);
  }
  for (const workflow of workflowsFor(dir).workflows.filter(({ path }) => existsSync(path))) {
    const held = readText(workflow.path);
    const path = relative('.', workflow.path);
    if (held === workflow.text || !held.includes(PRODUCT)) continue;
    if (isUnedited(held, workflow)) migration.files.set(workflow.path, workflow.text);
    else
      migration.edited.push({ path, patch: createTwoFilesPatch(path, `${path} of ${VERSION}`, held, workflow.text) });
  }
  return migration;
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
  if (!validDirectory) lines.push('Correct the errors above, which this release no longer lets through.');
  else lines.push(written.length ? `Next: hcp-karpenter diff ${validDirectory}` : `Nothing to migrate to ${VERSION}.`);
  return lines.join('\n');
}

export function run(directory: string, options: { json?: boolean }): number {
  const dir = resolve(directory);
  const { files, edited } = planMigration(dir);
  for (const [path, text] of files) replaceFile(path, text);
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
