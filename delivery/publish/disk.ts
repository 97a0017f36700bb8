// Compares a rendered fleet with a directory, and writes it there. Only the files that differ are touched.
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { getErrorCode, Failure, describeError } from '../../core/base/errors.ts';
import type { Steps } from '../../core/base/steps.ts';
import type { RenderedFleet } from '../../core/contract/tree.ts';
import type { ChangeAction } from '../plan/report.ts';
import { clearStaging, makeStaging } from './staging.ts';
import { filesToCompare, survey, UNIT_INDEX } from './survey.ts';

export interface FileChange {
  readonly path: string;
  readonly action: ChangeAction;
}

/** Copies the files that hcp-karpenter wrote in one directory to another. */
export function copyRendered(out: string, to: string): void {
  for (const path of survey(out).ours) fs.cpSync(join(out, path), join(to, path));
}

const holds = (file: string, text: string): boolean => fs.readFileSync(file, 'utf8') === text;

/** How the directory differs from the fleet. Writes nothing. */
export function compareDirectory(fleet: RenderedFleet, out: string): FileChange[] {
  const found = survey(out);
  const { ours, foreign } = found;
  const changes: FileChange[] = [];
  for (const files of filesToCompare(fleet, found)) {
    for (const [path, text] of files) {
      if (!ours.delete(path) && !foreign.get(path)?.isFile()) changes.push({ path, action: 'added' });
      else if (!holds(join(out, path), text)) changes.push({ path, action: 'changed' });
    }
  }
  return [...changes, ...[...ours].map((path) => ({ path, action: 'removed' as const }))];
}

const inTheWay = (path: string): Failure =>
  new Failure(`${path} is in the way, and hcp-karpenter did not write it. Move it, or choose another --out.`);

/** Writes the files that are new or differ into `staging`. Nothing in `out` changes. */
function* stage(fleet: RenderedFleet, out: string, staging: string): Steps<FileChange[]> {
  const found = survey(out);
  const { ours, foreign } = found;
  const changes: FileChange[] = [];
  const madeDirs = new Set<string>();
  const stageFile = (path: string, text: string): void => {
    const existed = ours.delete(path);
    if ((existed || foreign.get(path)?.isFile()) && holds(join(out, path), text)) return;
    const dir = dirname(path);
    if (!madeDirs.has(dir)) fs.mkdirSync(`${staging}/${dir}`, { recursive: true });
    madeDirs.add(dir);
    fs.writeFileSync(`${staging}/${path}`, text);
    if (existed) fs.chmodSync(`${staging}/${path}`, fs.statSync(join(out, path)).mode);
    changes.push({ path, action: existed ? 'changed' : 'added' });
  };
  for (const files of filesToCompare(fleet, found)) {
    for (const [path, text] of files) stageFile(path, text);
    yield;
  }
  return [...changes, ...[...ours].map((path) => ({ path, action: 'removed' as const }))];
}

/**
 * What to rename from `staging` into `out`, under `dir`: each changed file, and each new directory as a whole. It looks
 * at `out` anew, since somebody may have put a file there while the fleet was rendered.
 */
function movesUnder(dir: string, out: string, staging: string, replaced: ReadonlySet<string>): string[] {
  return fs.readdirSync(join(staging, dir), { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    const existing = fs.lstatSync(join(out, path), { throwIfNoEntry: false });
    if (!existing || replaced.has(path)) return [path];
    if (entry.isDirectory() && existing.isDirectory()) return movesUnder(path, out, staging, replaced);
    throw inTheWay(join(out, path));
  });
}

function removeEmptyParents(out: string, path: string): void {
  try {
    for (let dir = dirname(path); dir !== '.'; dir = dirname(dir)) fs.rmdirSync(join(out, dir));
  } catch {
    // This directory holds something else, or has gone already.
  }
}

/**
 * Moves the staged files into place, and removes the stale ones. At every moment each file of ours is listed by an
 * index, so the next run can finish the work if this one is killed: a file is removed before its index stops listing
 * it, and added after.
 */
function commit(changes: readonly FileChange[], out: string, staging: string): void {
  const listPaths = (action: FileChange['action']): string[] =>
    changes.filter((each) => each.action === action).map(({ path }) => path);
  const isIndex = (path: string): boolean => UNIT_INDEX.test(path);
  const moves = movesUnder('', out, staging, new Set(listPaths('changed')));
  const removed = listPaths('removed').sort((a, b) => Number(isIndex(a)) - Number(isIndex(b)));
  // Indexes and whole directories, which bring their own index, go before single manifests.
  const isManifest = (path: string): boolean => path.endsWith('.yaml');
  for (const path of removed) fs.rmSync(join(out, path), { force: true });
  for (const path of moves.sort((a, b) => Number(isManifest(a)) - Number(isManifest(b))))
    fs.renameSync(join(staging, path), join(out, path));
  for (const path of removed) removeEmptyParents(out, path);
}

/**
 * Makes the directory match the fleet, with one step for each unit. Files that no index lists stay, and so does everything
 * if the render fails or the steps are abandoned.
 */
export function* writeDirectory(fleet: RenderedFleet, directory: string): Steps<FileChange[]> {
  let out = resolve(directory);
  let staging: string | undefined;
  try {
    fs.mkdirSync(out, { recursive: true });
    out = fs.realpathSync(out);
    staging = makeStaging(out);
    const changes = yield* stage(fleet, out, staging);
    commit(changes, out, staging);
    return changes;
  } catch (error) {
    if (error instanceof Failure || !getErrorCode(error)) throw error;
    throw new Failure(`Cannot write ${directory}: ${describeError(error)}.`, { cause: error });
  } finally {
    if (staging) clearStaging(staging);
  }
}
