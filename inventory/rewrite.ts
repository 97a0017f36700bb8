// Changes a user's file in place, and leaves its comments and order.
import { existsSync, mkdirSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isCollection, isScalar, parseAllDocuments, Scalar, visit, type Document as YamlDocument } from 'yaml';
import { Failure } from '../core/base/errors.ts';
import { isObject, prettyJson, sameJson, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { toYaml } from '../core/base/yaml.ts';
import { classifyDocuments, noFleet } from './classify.ts';
import { readText } from './files.ts';
import { parseDocuments } from './parse.ts';
import { Problems } from './problems.ts';

/** A node for a value, quoted wherever our own YAML would be. */
function toYamlNode(document: YamlDocument, value: unknown): unknown {
  const node = document.createNode(value);
  visit(node, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && toYaml([scalar.value]).startsWith('"')) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return node;
}

const getComments = (node: unknown): object =>
  isScalar(node) || isCollection(node) ? { comment: node.comment, commentBefore: node.commentBefore } : {};

/** Whether a list has only been changed or added to, so that its items can keep their comments. */
const isExtension = (held: unknown, wanted: unknown): wanted is unknown[] =>
  Array.isArray(held) && Array.isArray(wanted) && held.length > 0 && wanted.length >= held.length;

/** A value with an anchor is changed in place, so that its aliases follow. */
function replaceNode(document: YamlDocument, path: Path, wanted: unknown): void {
  const node = document.getIn(path, true);
  if (isScalar(node) && node.anchor) node.value = wanted;
  else document.setIn(path, Object.assign(toYamlNode(document, wanted) as object, getComments(node)));
}

function update(document: YamlDocument, path: Path, held: unknown, wanted: unknown): void {
  if (sameJson(held, wanted)) return;
  const node = document.getIn(path, true);
  if (wanted === undefined) document.deleteIn(path);
  else if (isObject(held) && isObject(wanted) && isCollection(node)) {
    for (const key of Object.keys({ ...held, ...wanted }))
      update(document, [...path, key], valueAt(held, [key]), valueAt(wanted, [key]));
  } else if (isExtension(held, wanted) && isCollection(node)) {
    for (const [i, item] of wanted.entries()) update(document, [...path, i], valueAt(held, [i]), item);
  } else replaceNode(document, path, wanted);
}

/** The text with one of its documents changed from `held` to `wanted`. Undefined if anchors or the like are in the way. */
export function rewrittenYaml(text: string, held: JsonObject, wanted: JsonObject): string | undefined {
  const documents = parseAllDocuments(text);
  const document = documents.find((each) => isCollection(each.contents) && each.get('kind') === held.kind);
  if (!document || document.errors.length) return undefined;
  try {
    update(document, [], held, wanted);
    const rewritten = documents.map((each) => each.toString({ lineWidth: 0 })).join('');
    return parseDocuments(rewritten).some((each) => sameJson(each, wanted)) ? rewritten : undefined;
  } catch {
    // An anchor has gone, and an alias to it has not.
    return undefined;
  }
}

/** Replaces a file at once. A symbolic link stays, and what it points to is replaced. */
export function replaceFile(path: string, text: string | Buffer): void {
  const target = existsSync(path) ? realpathSync(path) : path;
  mkdirSync(dirname(target), { recursive: true });
  writeFileSync(`${target}.new`, text, { mode: statSync(target, { throwIfNoEntry: false })?.mode });
  renameSync(`${target}.new`, target);
}

export interface FleetRewrite {
  /** From the fleet directory. */
  readonly file: string;
  /** Absent if the change leaves the Fleet as it is. */
  readonly text?: string;
}

/** The file that holds the Fleet, with that document changed. `what` names the change for the message if it cannot be made. */
export function rewriteFleet(root: string, what: string, change: (fleet: JsonObject) => JsonObject): FleetRewrite {
  const problems = new Problems();
  const file = classifyDocuments(root, problems).fleet?.origin.file;
  if (!file) {
    problems.settle();
    throw noFleet(root);
  }
  const before = readText(join(root, file));
  const held = parseDocuments(before)
    .filter(isObject)
    .find(({ kind }) => kind === 'Fleet');
  const wanted = held && change(held);
  if (held && sameJson(held, wanted)) return { file };
  const text = held && wanted && (file.endsWith('.json') ? prettyJson(wanted) : rewrittenYaml(before, held, wanted));
  if (!text)
    throw new Failure(
      `Cannot write ${what} into ${file}. Make the Fleet a document of its own, with no alias or merge key in the way.`,
    );
  return { file, text };
}
