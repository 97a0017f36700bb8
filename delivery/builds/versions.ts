// A cluster's version is Git's id of its files. Whether a build changes a cluster is a comparison of two versions.
import { placeOf } from '../../core/contract/cluster-names.ts';
import { clusterDir, fluxFile } from '../../core/contract/tree.ts';
import type { RenderedBranch } from '../plan/branch.ts';

const ID_LENGTH = 16;

/** By MANAGEMENT/NAMESPACE/NAME. */
export type Versions = ReadonlyMap<string, string>;

export const dirOf = (key: string): string => clusterDir(placeOf(key));

/** A cluster's directory, and its one file outside that. */
export const pathsOf = (key: string): string[] => [dirOf(key), fluxFile(placeOf(key))];

export async function readVersion(branch: RenderedBranch, key: string): Promise<string> {
  const entries = await Promise.all(pathsOf(key).map((path) => branch.tree.entry(branch.at(path))));
  return entries.flatMap((entry) => entry?.oid.slice(0, ID_LENGTH) ?? []).join('+');
}

export async function readVersions(branch: RenderedBranch): Promise<Versions> {
  const versions = new Map<string, string>();
  for (const dir of await branch.dirs('clusters', 3)) {
    const key = dir.slice('clusters/'.length);
    versions.set(key, await readVersion(branch, key));
  }
  return versions;
}

export const sameVersions = (a: Versions, b: Versions): boolean =>
  a.size === b.size && [...a].every(([key, version]) => b.get(key) === version);
