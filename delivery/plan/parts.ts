// Takes a cluster's change apart into single fields, named so that they are the same in every cluster that gets them.
// That is how a rollout knows a change again, after other commits have been added to it.
import { digest, isObject } from '../../core/base/json.ts';
import { isManifest } from '../../core/base/manifest.ts';
import { readYaml } from '../../core/base/yaml.ts';
import type { Change } from '../../core/contract/ledger.ts';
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
  const [inner, ...more] = typeof value === 'string' && value.includes('\n') ? (readYaml(value) ?? []) : [];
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

export interface ClusterChange extends Change {
  /** The parts that describe nodes, and so are what a probe tries out. */
  readonly nodeParts: readonly string[];
}

interface Part {
  readonly id: string;
  readonly line: string;
  readonly isOfNodes: boolean;
}

export class PartFinder {
  /** By the digests of both texts: most clusters have the same change. */
  readonly #compared = new Map<string, Part[]>();

  constructor(private readonly tree: Pick<Snapshot, 'text'>) {}

  async describe({ change, sides, causes }: ClusterPlan): Promise<ClusterChange> {
    const { dir, edits, before, after } = change;
    const own = { '<infraID>': sides?.now.config?.infraID, '<namespace>': after?.namespace, '<id>': after?.id };
    const withoutNames = (text = ''): string =>
      Object.entries(own).reduce(
        (rest, [word, name]) => (name ? rest.replaceAll(name, word) : rest),
        anonymous(text, change),
      );
    const parts: Part[] = [];
    for (const [path, text] of before && after ? edits : []) {
      const file = path.slice(dir.length + 1);
      if (!BOOKKEEPING.includes(file))
        parts.push(...this.#compare(file, withoutNames(await this.tree.text(path)), withoutNames(text)));
    }
    const ofNodes = parts.filter(({ isOfNodes }) => isOfNodes);
    const lines = [...new Set([...ofNodes, ...parts].map(({ line }) => line))];
    const more = lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more fields`] : [];
    return {
      parts: parts.map(({ id }) => id),
      nodeParts: ofNodes.map(({ id }) => id),
      lines: [...lines.slice(0, MAX_LINES), ...more],
      replacesNodes: causes.length > 0,
    };
  }

  #compare(file: string, oldText: string, newText: string): Part[] {
    const key = `${digest(oldText)} ${digest(newText)}`;
    const known = this.#compared.get(key);
    if (known) return known;
    const old = readFields(file, oldText);
    const now = readFields(file, newText);
    const parts = [...new Set([...now.keys(), ...old.keys()])]
      .filter((place) => old.get(place) !== now.get(place))
      .map((place) => ({
        id: `${shortHash(place)}.${shortHash(JSON.stringify([now.get(place)]))}`,
        line: `${place.replace(': .', ': ')}: ${showValue(old.get(place))} → ${showValue(now.get(place))}`,
        isOfNodes: NODE_FILES.includes(file),
      }));
    if (this.#compared.size >= MAX_REMEMBERED_FILES) this.#compared.clear();
    this.#compared.set(key, parts);
    return parts;
  }
}

/** A change on top of one that has not passed yet. Where both set a field, the later value stands. */
export function combineChanges(earlier: Change, later: Change): Change {
  const getPlace = (part: string): string => part.slice(0, part.indexOf('.'));
  const places = new Set(later.parts.map(getPlace));
  return {
    parts: [...earlier.parts.filter((part) => !places.has(getPlace(part))), ...later.parts],
    lines: [...new Set([...earlier.lines, ...later.lines])].slice(-2 * MAX_LINES),
    replacesNodes: earlier.replacesNodes || later.replacesNodes,
  };
}
