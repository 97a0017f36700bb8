// Says which fields a cluster's change sets, in words that are the same in every cluster that gets them.
import { difference } from 'es-toolkit';
import { digest, isObject, parseJson } from '../../core/base/json.ts';
import { isManifest } from '../../core/base/manifest.ts';
import { readYaml, splitDocuments } from '../../core/base/yaml.ts';
import { shortHash } from '../../core/contract/names.ts';
import { ROLLOUT_FILE } from '../../core/contract/orders.ts';
import { releaseIdentity } from '../../core/contract/release.ts';
import { INDEX_FILE } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import { anonymous, showValue } from './impacts.ts';

/** These only repeat that other files have changed, or belong to the rollout. */
const BOOKKEEPING = [INDEX_FILE, 'kustomization.yaml', ROLLOUT_FILE];
const NODE_FILES = ['management/node-pools.yaml', 'guest/node-classes.yaml', 'guest/node-pools.yaml'];
const MAX_LINES = 8;
const MAX_MARKED_LINES = 32;
const MAX_REMEMBERED_FILES = 64;

/** Values by their place. */
type Fields = Map<string, unknown>;

/** An item of a list is known by its name, so that the items beside it do not matter. */
function itemKey(item: unknown): string {
  const name = isObject(item) ? (item.name ?? item.key ?? item.deviceName) : undefined;
  return typeof name === 'string'
    ? `${name}${isObject(item) && typeof item.operator === 'string' ? ` ${item.operator}` : ''}`
    : shortHash(JSON.stringify(item));
}

/** A ConfigMap's data may hold JSON or YAML. */
function unpack(value: unknown): unknown {
  if (typeof value !== 'string' || !value.includes('\n')) return value;
  const json = parseJson(value);
  const [inner, ...more] = json ? [json] : (readYaml(value) ?? []);
  return isObject(inner) && !more.length ? inner : value;
}

function collect(packed: unknown, place: string, fields: Fields): void {
  const value = unpack(packed);
  if (Array.isArray(value)) for (const item of value) collect(item, `${place}[${itemKey(item)}]`, fields);
  else if (isObject(value)) for (const [key, inner] of Object.entries(value)) collect(inner, `${place}.${key}`, fields);
  // One release has several images.
  else fields.set(place, /release[.-]image$/.test(place) ? releaseIdentity(String(value)) : value);
}

function readFields(file: string, text: string): Fields {
  const documents = file.endsWith('crds.yaml') ? undefined : readYaml(text);
  if (!documents?.every(isManifest)) return new Map([[file, digest(text)]]);
  const fields: Fields = new Map();
  for (const { apiVersion, kind, ...content } of documents) {
    const side = apiVersion.startsWith('karpenter') ? 'guest ' : '';
    collect(content, `${side}${kind} ${content.metadata.name}: `, fields);
  }
  return fields;
}

/** A digest of a line's place and new value. */
export const markLine = (line: string): string =>
  shortHash(`${line.split(': ', 2).join()} ${line.slice(line.lastIndexOf(' → '))}`);

export interface ChangedFields {
  /** The first few, each with its old and new value. Those that describe nodes come first. */
  readonly lines: readonly string[];
  /** Two changes that share a mark are alike. That is only ever a reason to hold one back: without it, they may still be. */
  readonly marks: readonly string[];
}

function listOwnNames({ change: { after }, sides }: ClusterPlan): { word: string; name: string }[] {
  const own = { '<infraID>': sides?.now.config?.infraID, '<namespace>': after?.namespace, '<id>': after?.id };
  return Object.entries(own).flatMap(([word, name]) => (name ? { word, name } : []));
}

/** A cluster's bare name may be any word, so it is taken out only of the two fields that are known to hold it. */
function withoutBareName(text: string, { change: { after } }: ClusterPlan): string {
  const name = after?.id.split('/')[1];
  return text
    .replace(`"hostedControlPlane": "${name}"`, '"hostedControlPlane": "<name>"')
    .replaceAll(`\n  clusterName: ${name}\n`, '\n  clusterName: <name>\n');
}

export class FieldFinder {
  /** By the documents that differ: most clusters have the same change. */
  readonly #compared = new Map<string, string[]>();

  async describe(tree: Pick<Snapshot, 'text'>, plan: ClusterPlan): Promise<ChangedFields> {
    const { change } = plan;
    const { dir, edits, before, after } = change;
    const names = listOwnNames(plan);
    const withoutNames = (text: string): string =>
      names.reduce(
        (rest, { word, name }) => rest.replaceAll(name, word),
        withoutBareName(anonymous(text, change), plan),
      );
    const withNames = (line: string): string =>
      names.reduce((rest, { word, name }) => rest.replaceAll(word, () => name), line);
    const ofNodes: string[] = [];
    const others: string[] = [];
    for (const [path, text] of before && after ? edits : []) {
      const file = path.slice(dir.length + 1);
      if (BOOKKEEPING.includes(file)) continue;
      const found = this.#describeFile(file, [await tree.text(path), text], withoutNames);
      (NODE_FILES.includes(file) ? ofNodes : others).push(...found);
    }
    const lines = [...new Set([...ofNodes, ...others])];
    const more = lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more fields`] : [];
    // A cluster's name may be a word that is also a value, so each line is marked both ways.
    const marks = lines.slice(0, MAX_MARKED_LINES).flatMap((line) => [markLine(line), markLine(withNames(line))]);
    return { lines: [...lines.slice(0, MAX_LINES), ...more], marks: [...new Set(marks)] };
  }

  #describeFile(file: string, texts: (string | undefined)[], withoutNames: (text: string) => string): string[] {
    const [old = [], now = []] = texts.map((text = '') => splitDocuments(text));
    const join = (documents: string[]): string => withoutNames(documents.join('---\n'));
    const fields = this.#compare(file, join(difference(old, now)), join(difference(now, old)));
    return fields.length ? fields : [`${file}: the same fields: in another order → ${shortHash(join(now))}`];
  }

  #compare(file: string, oldText: string, newText: string): string[] {
    const key = [file, oldText, newText].join('\0');
    const known = this.#compared.get(key);
    if (known) return known;
    const old = readFields(file, oldText);
    const now = readFields(file, newText);
    const lines = [...new Set([...now.keys(), ...old.keys()])]
      .filter((place) => old.get(place) !== now.get(place))
      .map((place) => `${place.replace(': .', ': ')}: ${showValue(old.get(place))} → ${showValue(now.get(place))}`);
    if (this.#compared.size >= MAX_REMEMBERED_FILES) this.#compared.clear();
    this.#compared.set(key, lines);
    return lines;
  }
}
