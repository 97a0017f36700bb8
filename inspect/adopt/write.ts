// Writes adopted clusters into a fleet directory: all of them, or nothing.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../core/base/errors.ts';
import { mergeJson, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { isNamed } from '../../core/contract/cluster-names.ts';
import { toSelectable, type Cluster } from '../../inventory/cluster.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { findLoosenings, loosenPolicy } from '../../inventory/migrate-policy.ts';
import { importClusters, importedFile, type Imported } from '../import/import.ts';
import { replaceFile, rewriteFleet } from '../../inventory/rewrite.ts';
import { storedFleet } from '../import/stored-clusters.ts';
import type { AutoNodeCluster } from './auto-node.ts';
import { adoptionDocuments, adoptionSettings } from './equivalents.ts';
import { NONE } from '../../core/contract/selector.ts';

export interface Adoptee {
  readonly live: AutoNodeCluster;
  /** The name of its management cluster, if the user or `gitops.contexts` gives one. */
  readonly managementCluster?: string;
}

export interface Written {
  readonly live: AutoNodeCluster;
  readonly cluster: Cluster;
  readonly name: string;
  readonly files: readonly string[];
}

interface Options {
  readonly pools?: boolean;
  readonly roleArn?: string;
}

/** Remembers what files held, so that they can be put back. */
class Journal {
  readonly #before = new Map<string, Buffer | undefined>();

  constructor(private readonly root: string) {}

  keep(file: string): void {
    const path = join(this.root, file);
    if (!this.#before.has(path)) this.#before.set(path, existsSync(path) ? readFileSync(path) : undefined);
  }

  write(file: string, text: string): void {
    this.keep(file);
    replaceFile(join(this.root, file), text);
  }

  undo(): void {
    for (const [path, bytes] of this.#before) {
      if (bytes) replaceFile(path, bytes);
      else rmSync(path, { force: true });
    }
  }
}

/** Gives a cluster these settings in an override of its own, which is the last unless an earlier run has made one. */
function withOverride(fleet: JsonObject, name: string, settings: JsonObject): JsonObject {
  const overrides = (valueAt(fleet, ['spec', 'overrides']) ?? []) as JsonObject[];
  const own = overrides.findLast(
    (each) => sameJson(each.match, { name }) && valueAt(each, ['settings', 'adopt']) !== undefined,
  );
  const wanted = mergeJson(own ?? {}, { match: { name }, settings });
  return mergeJson(fleet, {
    spec: { overrides: own ? overrides.with(overrides.indexOf(own), wanted) : [...overrides, wanted] },
  });
}

function writeOverrides(root: string, journal: Journal, settings: ReadonlyMap<string, JsonObject>): string {
  const { file, text } = rewriteFleet(root, 'the overrides', (held) =>
    [...settings].reduce((fleet, [name, own]) => withOverride(fleet, name, own), held),
  );
  if (text) journal.write(file, text);
  return file;
}

function importOne(root: string, journal: Journal, { live, managementCluster }: Adoptee): Imported {
  const { id } = live.hosted;
  const stored = storedFleet(root).clusters;
  for (const { file } of stored.filter((each) => each.id === id)) journal.keep(file);
  journal.keep(importedFile(id, managementCluster));
  const results = importClusters(root, stored, [{ name: managementCluster, live: [live.hosted] }], {
    inScope: (each) => each.id === id,
    replaceInfraId: NONE,
  });
  const result = results.find(({ action }) => action !== 'gone');
  if (!result || result.action === 'conflict')
    throw new Failure(
      `The fleet has a ${id} with another infraID. Name this one's management cluster with --management-cluster.`,
    );
  return result;
}

function writeAll(root: string, journal: Journal, adoptees: readonly Adoptee[], options: Options): Written[] {
  const entries = adoptees.map((adoptee) => {
    const { cluster: name, file } = importOne(root, journal, adoptee);
    const own = `adopted/${name}.yaml`;
    journal.write(
      own,
      `# What adopt found in the guest of ${name}.\n${toYaml(adoptionDocuments(adoptee.live, name, !!options.pools))}`,
    );
    return { live: adoptee.live, name, files: [file, own] };
  });
  const fleetFile = writeOverrides(
    root,
    journal,
    new Map(entries.map(({ name, live }) => [name, adoptionSettings(live, options.roleArn)])),
  );
  // A class that broke a default of the policy under AutoNode has to stay as it is, or its nodes would be replaced.
  const loosenings = findLoosenings(root);
  const { text } = rewriteFleet(root, 'the policy', (held) =>
    loosenPolicy(
      held,
      loosenings.map((each) => ({ ...each, names: each.names ?? entries.map(({ name }) => name) })),
    ),
  );
  if (text) journal.write(fleetFile, text);
  const fleet = loadFleet(root);
  return entries.map((entry) => {
    const cluster = fleet.clusters.find((each) => isNamed(toSelectable(each), entry.name));
    if (cluster) return { ...entry, cluster, files: [...entry.files, fleetFile] };
    const reason = fleet.skipped.find(({ id }) => id === entry.name)?.reason;
    throw new Failure(
      `${entry.name} would be skipped: ${reason}. If AutoNode is off already, name the role that it had with --role-arn.`,
    );
  });
}

/** If the fleet is not valid with them, every file is put back. */
export function writeAdoptions(root: string, adoptees: readonly Adoptee[], options: Options): Written[] {
  const journal = new Journal(root);
  try {
    return writeAll(root, journal, adoptees, options);
  } catch (error) {
    journal.undo();
    throw error;
  }
}
