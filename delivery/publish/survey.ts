// What an output directory holds, and which units of a fleet have to be rendered to compare them with it.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../../core/base/collections.ts';
import { Failure } from '../../core/base/errors.ts';
import { sameJson } from '../../core/base/json.ts';
import {
  bootstrapDir,
  clusterDir,
  earlierDestinations,
  INDEX_FILE,
  parseIndex,
  refuseLostCustomization,
  renderEach,
  TREE_ROOTS,
  type RenderedCluster,
  type RenderedFleet,
  type Unit,
  type UnitIndex,
} from '../../core/contract/tree.ts';
import { computeFingerprint } from '../plan/fingerprint.ts';
import { manifestsIn, NodeSetup, SETUP_FILES } from '../plan/node-setup.ts';
import { refuseMovingDefaults } from '../plan/moving-defaults.ts';

export const UNIT_INDEX = new RegExp(`^(clusters(?:/[^/]+){3}|bootstrap/[^/]+)/${INDEX_FILE}$`);

export interface Survey {
  readonly out: string;
  /** The files that an index lists. */
  readonly ours: Set<string>;
  /** Everybody else's files, links and empty directories. */
  readonly foreign: ReadonlyMap<string, fs.Dirent>;
  /** By directory. */
  readonly indexes: ReadonlyMap<string, UnitIndex>;
}

/** Every file, link and empty directory under the roots of a rendered tree, by path. */
function entriesUnder(out: string): Map<string, fs.Dirent> {
  const found = new Map<string, fs.Dirent>();
  const walk = (dir: string): { empty: boolean } => {
    const entries = fs.readdirSync(`${out}/${dir}`, { withFileTypes: true });
    for (const entry of entries) {
      const path = `${dir}/${entry.name}`;
      if (!entry.isDirectory() || walk(path).empty) found.set(path, entry);
    }
    return { empty: !entries.length };
  };
  for (const root of TREE_ROOTS) {
    const stats = fs.lstatSync(join(out, root), { throwIfNoEntry: false });
    if (stats?.isDirectory()) walk(root);
    else if (stats) throw new Failure(`${join(out, root)} is not a directory. Move it away, or choose another --out.`);
  }
  return found;
}

export function survey(out: string): Survey {
  const foreign = entriesUnder(out);
  const dirs = [...foreign.keys()].flatMap((path) => UNIT_INDEX.exec(path)?.[1] ?? []);
  const indexes = new Map(
    dirs.map((dir) => [dir, parseIndex(dir, fs.readFileSync(join(out, dir, INDEX_FILE), 'utf8'))]),
  );
  const listed = [...indexes.values()].flatMap(({ files }) => files);
  const ours = new Set(listed.filter((path) => foreign.get(path)?.isFile()));
  for (const path of ours) foreign.delete(path);
  return { out, ours, foreign, indexes };
}

/** `indexes` are those of the tree that the units go into, by directory. */
export function* renderUnits(
  fleet: RenderedFleet,
  indexes: Survey['indexes'] = new Map(),
  clusters = fleet.clusters,
): Generator<Unit> {
  yield* renderEach(fleet, clusters);
  const entries = fleet.clusters.map(({ entry }) => entry);
  const before = [...indexes.values()].flatMap(({ cluster }) => cluster ?? []);
  for (const [name, its] of groupBy(entries, (entry) => entry.managementCluster)) {
    const unit = fleet.bootstrap(name, its, earlierDestinations(name, indexes.get(bootstrapDir(name)), before));
    if (unit) yield unit;
  }
}

/** The cluster's files, if they are just what a render would give. Every byte is read, so that an edit by hand is found. */
function listCurrentFiles(
  cluster: RenderedCluster,
  fleet: RenderedFleet,
  { out, ours, indexes }: Survey,
): string[] | undefined {
  const dir = clusterDir(cluster.entry);
  const paths = indexes.get(dir)?.files;
  const known = paths?.every((path) => ours.has(path)) && fleet.recall?.(cluster);
  if (!paths || !known) return undefined;
  const files = new Map(paths.map((path) => [path, fs.readFileSync(`${out}/${path}`, 'utf8')]));
  return sameJson(computeFingerprint({ dir, files }).ids, known.ids) ? paths : undefined;
}

/** Refuses to let a default move a cluster that the directory has already. */
function requireDefaultsStay({ clusters }: RenderedFleet, { out, ours, indexes }: Survey): void {
  const rerendered = clusters.flatMap(({ entry: after, defaulted }) => {
    const dir = clusterDir(after);
    const before = indexes.get(dir)?.cluster;
    const paths = SETUP_FILES.map((file) => `${dir}/${file}`).filter((path) => ours.has(path));
    const stored = (): NodeSetup =>
      new NodeSetup(paths.flatMap((path) => manifestsIn(fs.readFileSync(join(out, path), 'utf8'))));
    return before ? [{ name: after.id, before, after, defaulted, stored }] : [];
  });
  const refusals = refuseMovingDefaults(rerendered);
  if (refusals.length) throw new Failure(refusals.join('\n'));
}

/** The files of each unit in turn. A unit that is known to be right has none, and its files are taken out of `ours`. */
export function* filesToCompare(fleet: RenderedFleet, found: Survey): Generator<Unit['files']> {
  requireDefaultsStay(fleet, found);
  const due: RenderedCluster[] = [];
  for (const cluster of fleet.clusters) {
    const current = listCurrentFiles(cluster, fleet, found);
    for (const path of current ?? []) found.ours.delete(path);
    if (current) yield new Map();
    else due.push(cluster);
  }
  for (const unit of renderUnits(fleet, found.indexes, due)) {
    const refusal = refuseLostCustomization(unit, found.indexes.get(unit.dir));
    if (refusal) throw new Failure(refusal);
    yield unit.files;
  }
}
