// Writes a rendered fleet to a directory. The new tree is built beside the old one, and takes its place by renames.
import * as fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { groupBy } from '../base/collections.ts';
import { codeOf, Failure, messageOf } from '../base/errors.ts';
import { INDEX_FILE, parseIndex, type RenderedFleet, type Unit } from '../contract/tree.ts';

const ROOTS = ['clusters', 'bootstrap'];
const UNIT_INDEX = new RegExp(`^(clusters(?:/[^/]+){3}|bootstrap/[^/]+)/${INDEX_FILE}$`);

export interface FileChange {
  readonly path: string;
  readonly action: 'added' | 'changed' | 'removed';
}

export function* unitsOf(fleet: RenderedFleet): Generator<Unit> {
  for (const cluster of fleet.clusters) yield cluster.render();
  const entries = fleet.clusters.map(({ entry }) => entry);
  for (const [name, its] of groupBy(entries, (entry) => entry.managementCluster)) {
    const unit = fleet.bootstrap(name, its);
    if (unit) yield unit;
  }
}

/** Every file, link and empty directory under the roots of a rendered tree, by path. */
function entriesUnder(out: string): Map<string, fs.Dirent> {
  const found = new Map<string, fs.Dirent>();
  const walk = (dir: string): { empty: boolean } => {
    const entries = fs.readdirSync(join(out, dir), { withFileTypes: true });
    for (const entry of entries) {
      const path = `${dir}/${entry.name}`;
      if (!entry.isDirectory() || walk(path).empty) found.set(path, entry);
    }
    return { empty: !entries.length };
  };
  for (const root of ROOTS) {
    const stats = fs.lstatSync(join(out, root), { throwIfNoEntry: false });
    if (stats?.isDirectory()) walk(root);
    else if (stats) throw new Failure(`${join(out, root)} is not a directory. Move it away, or choose another --out.`);
  }
  return found;
}

/** What a directory holds now: the files that an index lists, and everybody else's files, links and empty directories. */
function survey(out: string): { ours: Set<string>; foreign: Map<string, fs.Dirent> } {
  const foreign = entriesUnder(out);
  const listed = [...foreign.keys()].flatMap((path) => {
    const dir = UNIT_INDEX.exec(path)?.[1];
    return dir ? parseIndex(dir, fs.readFileSync(join(out, path), 'utf8')).files : [];
  });
  const ours = new Set(listed.filter((path) => foreign.get(path)?.isFile()));
  for (const path of ours) foreign.delete(path);
  return { ours, foreign };
}

/** Copies the files that hcp-karpenter wrote in one directory to another. */
export function copyRendered(out: string, to: string): void {
  for (const path of survey(out).ours) fs.cpSync(join(out, path), join(to, path));
}

const holds = (file: string, text: string): boolean => fs.readFileSync(file, 'utf8') === text;

/** How the directory differs from the fleet. Writes nothing. */
export function compareDirectory(fleet: RenderedFleet, out: string): FileChange[] {
  const { ours, foreign } = survey(out);
  const changes: FileChange[] = [];
  for (const { files } of unitsOf(fleet)) {
    for (const [path, text] of files) {
      if (!ours.delete(path) && !foreign.get(path)?.isFile()) changes.push({ path, action: 'added' });
      else if (!holds(join(out, path), text)) changes.push({ path, action: 'changed' });
    }
  }
  return [...changes, ...[...ours].map((path) => ({ path, action: 'removed' as const }))];
}

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

/** Puts back what an interrupted swap had moved aside, and drops the rest. */
function clear(staging: string, out: string): void {
  for (const root of ROOTS) {
    const aside = join(staging, `${root}.old`);
    if (fs.existsSync(aside) && !fs.existsSync(join(staging, 'done')) && !fs.existsSync(join(out, root)))
      fs.renameSync(aside, join(out, root));
  }
  fs.rmSync(staging, { recursive: true, force: true });
}

/** Clears what killed runs left in `parent`, and makes a staging directory there. */
function makeStagingIn(parent: string, out: string): string {
  const prefix = `.${basename(out)}.staging-`;
  for (const name of fs.readdirSync(parent)) {
    if (name.startsWith(prefix) && !isRunning(parseInt(name.slice(prefix.length)))) clear(join(parent, name), out);
  }
  return fs.mkdtempSync(join(parent, `${prefix}${process.pid}-`));
}

/** A rename works only within one file system. Stage beside the output if that is possible, else inside it. */
function makeStaging(out: string): string {
  try {
    if (fs.statSync(dirname(out)).dev === fs.statSync(out).dev) return makeStagingIn(dirname(out), out);
  } catch {
    // The parent is not writable.
  }
  return makeStagingIn(out, out);
}

/** Puts an existing file into the new tree, by a hard link where the file system has them. */
function carry(from: string, to: string): void {
  try {
    fs.linkSync(from, to);
  } catch {
    fs.cpSync(from, to, { preserveTimestamps: true, verbatimSymlinks: true, errorOnExist: true, force: false });
  }
}

function stage(fleet: RenderedFleet, out: string, staging: string, onUnit: () => void): FileChange[] {
  const { ours, foreign } = survey(out);
  const changes: FileChange[] = [];
  const made = new Set<string>();
  const place = (path: string): string => {
    const dir = path.slice(0, path.lastIndexOf('/'));
    if (!made.has(dir)) fs.mkdirSync(`${staging}/${dir}`, { recursive: true });
    made.add(dir);
    return `${staging}/${path}`;
  };
  const inTheWay = (path: string): Failure =>
    new Failure(
      `${join(out, path)} is in the way, and hcp-karpenter did not write it. Move it, or choose another --out.`,
    );
  const stageFile = (path: string, text: string): void => {
    const existed = ours.delete(path);
    const unchanged = (existed || !!foreign.get(path)?.isFile()) && holds(join(out, path), text);
    if (foreign.delete(path) && !unchanged) throw inTheWay(path);
    if (unchanged) return carry(join(out, path), place(path));
    fs.writeFileSync(place(path), text);
    changes.push({ path, action: existed ? 'changed' : 'added' });
  };
  for (const { files } of unitsOf(fleet)) {
    for (const [path, text] of files) stageFile(path, text);
    onUnit();
  }
  for (const [path, entry] of foreign) {
    if (entry.isDirectory()) fs.mkdirSync(place(path), { recursive: true });
    else if (fs.existsSync(place(path))) throw inTheWay(path);
    else carry(join(out, path), place(path));
  }
  return [...changes, ...[...ours].map((path) => ({ path, action: 'removed' as const }))];
}

/** Makes the directory match the fleet. Files that no index lists stay, and after a failure so does everything. */
export function writeDirectory(
  fleet: RenderedFleet,
  directory: string,
  onUnit: () => void = () => undefined,
): FileChange[] {
  let out = resolve(directory);
  let staging: string | undefined;
  try {
    fs.mkdirSync(out, { recursive: true });
    out = fs.realpathSync(out);
    staging = makeStaging(out);
    const changes = stage(fleet, out, staging, onUnit);
    for (const root of ROOTS.filter((each) => changes.some(({ path }) => path.startsWith(`${each}/`)))) {
      const fresh = fs.existsSync(join(staging, root));
      if (fs.existsSync(join(out, root))) fs.renameSync(join(out, root), join(staging, `${root}.old`));
      if (fresh) fs.renameSync(join(staging, root), join(out, root));
    }
    fs.mkdirSync(join(staging, 'done'));
    return changes;
  } catch (error) {
    throw error instanceof Failure || !codeOf(error)
      ? error
      : new Failure(`Cannot write ${directory}: ${messageOf(error)}.`, { cause: error });
  } finally {
    if (staging) clear(staging, out);
  }
}
