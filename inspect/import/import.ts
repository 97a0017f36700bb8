// Writes live HostedClusters into a fleet directory.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../../core/base/collections.ts';
import { prettyJson, sameJson, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { ClusterNames, qualifiedName, type Placed } from '../../core/contract/cluster-names.ts';
import type { Selector } from '../../core/contract/selector.ts';
import { recordedLabels, withRecord } from './labels.ts';
import type { LiveCluster } from './live-clusters.ts';
import { reduced } from './reduce.ts';
import { replaceFile, rewrittenYaml } from '../../inventory/rewrite.ts';
import type { StoredCluster } from './stored-clusters.ts';

export interface Imported {
  readonly cluster: string;
  readonly managementCluster?: string;
  readonly file: string;
  /**
   * - `kept`: it differs, but its file cannot be rewritten.
   * - `conflict`: the live cluster has another infraID, and the file is left as it is.
   */
  readonly action: 'added' | 'updated' | 'unchanged' | 'kept' | 'conflict' | 'gone';
}

/** The clusters of one management cluster, whose name the user may not have given. */
export interface Listing {
  readonly name?: string;
  readonly live: readonly LiveCluster[];
}

export interface ImportOptions {
  readonly inScope: Selector;
  /** The clusters whose infraID may change. */
  readonly replaceInfraId: Selector;
}

type Result = Pick<Imported, 'file' | 'action'>;

const getInfraId = ({ object }: LiveCluster): unknown => valueAt(object, ['spec', 'infraID']);

/** The stored cluster that a live one is, or that has its place. */
function findCounterpart(
  live: LiveCluster,
  namesakes: readonly StoredCluster[],
  name?: string,
): StoredCluster | undefined {
  const same = namesakes.find(({ infraID }) => infraID === getInfraId(live));
  return (
    same ??
    namesakes.find(
      ({ managementCluster, infraID, recorded }) =>
        managementCluster === (name ?? managementCluster) || (!infraID && !recorded),
    )
  );
}

/** Where a cluster that is new to the fleet is written. */
export const importedFile = (id: string, managementCluster?: string): string =>
  `clusters/${qualifiedName({ id, managementCluster })}.yaml`;

function add(root: string, live: LiveCluster, name?: string): Result {
  const file = importedFile(live.id, name);
  if (existsSync(join(root, file))) return { file, action: 'kept' };
  replaceFile(join(root, file), withRecord(toYaml([reduced(live, { recordedLabels: {} }, name)]), live.labels));
  return { file, action: 'added' };
}

/** The new text of a file that holds one HostedCluster alone; undefined if it cannot be changed so. */
function rewritten({ file, own }: StoredCluster, wanted: JsonObject, labels: StringMap): string | undefined {
  if (!own) return undefined;
  if (/\.json$/i.test(file)) return sameJson(own.value, wanted) ? own.text : prettyJson(wanted);
  const text = sameJson(own.value, wanted) ? own.text : rewrittenYaml(own.text, own.value, wanted);
  return text && withRecord(text.replace(/\n?$/, '\n'), labels);
}

function update(root: string, live: LiveCluster, stored: StoredCluster, name?: string): Result {
  const { file, value, own } = stored;
  // A file that cannot be rewritten is not worth a complaint if the fleet places its cluster rightly already.
  const toRecord = own || stored.managementCluster !== name ? name : undefined;
  const wanted = reduced(live, { value, recordedLabels: recordedLabels(own?.text ?? '') }, toRecord);
  const text = rewritten(stored, wanted, live.labels);
  if (text && text !== own?.text) replaceFile(join(root, file), text);
  if (sameJson(wanted, value)) return { file, action: 'unchanged' };
  return { file, action: text ? 'updated' : 'kept' };
}

/** The stored clusters that should be on a management cluster. Without its name, that is told by those which are on it. */
function expectedOn({ name, live }: Listing, stored: readonly StoredCluster[]): StoredCluster[] {
  if (name) return stored.filter(({ managementCluster }) => managementCluster === name);
  const infraIDs = new Set(live.map(getInfraId));
  const names = new Set(
    stored.filter(({ infraID }) => infraIDs.has(infraID)).map(({ managementCluster }) => managementCluster),
  );
  if (names.size) return stored.filter(({ managementCluster }) => names.has(managementCluster));
  // A namesake with another infraID suggests a management cluster that the directory does not know.
  const ids = new Set(live.map(({ id }) => id));
  return stored.some(({ id }) => ids.has(id)) ? [] : stored.filter(({ recorded }) => !recorded);
}

export function importClusters(
  root: string,
  stored: readonly StoredCluster[],
  listings: readonly Listing[],
  options: ImportOptions,
): Imported[] {
  const byId = groupBy(stored, ({ id }) => id);
  const found = new Set<StoredCluster>();
  function importOne(live: LiveCluster, name?: string): (Result & Placed)[] {
    const before = findCounterpart(live, byId.get(live.id) ?? [], name);
    const placed = { id: live.id, labels: live.labels, managementCluster: name ?? before?.managementCluster };
    if (before) found.add(before);
    if (!options.inScope(placed)) return [];
    if (!before) return [{ ...placed, ...add(root, live, name) }];
    const conflict = before.infraID && before.infraID !== getInfraId(live) && !options.replaceInfraId(placed);
    return [
      { ...placed, ...(conflict ? { file: before.file, action: 'conflict' } : update(root, live, before, name)) },
    ];
  }
  const results = listings.flatMap(({ name, live }) => live.flatMap((each) => importOne(each, name)));
  const gone = listings
    .flatMap((listing) => expectedOn(listing, stored))
    .filter((each) => !found.has(each) && options.inScope(each));
  const all = [...results, ...gone.map((each) => ({ ...each, action: 'gone' as const }))];
  const names = new ClusterNames([...all, ...stored.filter((each) => !found.has(each))]);
  return all.map(({ file, action, ...each }) => ({
    cluster: names.of(each),
    managementCluster: each.managementCluster,
    file,
    action,
  }));
}
