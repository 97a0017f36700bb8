// One file of a fleet directory to the Kubernetes objects in it.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Failure, describeError } from '../core/base/errors.ts';
import { isObject, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { warningAt, type Fault } from './checks/fault.ts';
import { Origin, type Document } from './document.ts';
import { readText } from './files.ts';
import { AmbiguousNumber, isTemplate, parseDocuments, SyntaxFailure } from './parse.ts';
import type { Problems } from './problems.ts';
import { reportSlips } from './slips.ts';
import { readWaivers } from './waivers.ts';

/** The mappings whose values are quantities, each with whether it takes them only as text. */
const QUANTITY_MAPS = new Map([
  ['limits', false],
  ['requests', false],
  ['capacity', false],
  ['systemReserved', true],
  ['kubeReserved', true],
]);

/** As a quantity, `1.0` means 1 and `0.50` means 0.5. An API server takes a fraction only as text. */
function asQuantity(value: unknown, onlyText: boolean): unknown {
  const amount =
    value instanceof AmbiguousNumber && /^(0?|[1-9]\d*)\.\d*$/.test(value.text) ? Number(value.text) : value;
  return typeof amount === 'number' && (onlyText || !Number.isInteger(amount)) ? String(amount) : amount;
}

/**
 * A value in its plain form. A key with nothing after it means the same as no key, except in the body of a Fleet's patch,
 * where it means removal. `name` is the key that holds the value.
 */
function normalized(value: unknown, name = '', keepsNulls = false): unknown {
  if (Array.isArray(value)) return value.map((item) => normalized(item, name, keepsNulls));
  if (!isObject(value)) return value;
  const onlyText = QUANTITY_MAPS.get(name);
  const convert = (key: string, each: unknown): unknown => {
    if (onlyText !== undefined && !isObject(each)) return asQuantity(each, onlyText);
    return normalized(each, key, keepsNulls || (name === 'patches' && (key === 'merge' || key === 'json')));
  };
  const entries = Object.entries(value).filter(([, each]) => keepsNulls || each !== null);
  return Object.fromEntries(entries.map(([key, each]) => [key, convert(key, each)]));
}

/** Whether a text has a line with the kind or API group of something that a fleet reads. */
const mayBeOurs = (text: string): boolean =>
  /\b(kind["']?\s*:\s*["']?(Fleet|Hosted|Node|\w*EC2NodeClass|Capacity|Infrastructure|Karpenter|\{\{)|apiVersion["']?\s*:.*(karpenter|openshift))/i.test(
    text,
  );

/** A file that was cut short may have held a pool, which would then be pruned. So only what is plainly another tool's is passed over. */
const isOtherToolsSyntax = (text: string): boolean =>
  !mayBeOurs(text) && (isTemplate(text) || /^\s*(\/\/|\/\*)/m.test(text));

/** What an export leaves that has found nothing. */
const isNothing = (value: unknown): boolean =>
  [null, '', []].some((each) => isDeepStrictEqual(value, each)) ||
  (isObject(value) && Object.values(value).every((each) => each === null)) ||
  isDeepStrictEqual(valueAt(value, ['items']), []);

function parseFile(text: string): { values: unknown[]; warning?: Fault } {
  if (text.startsWith('version https://git-lfs.'))
    throw new Failure(
      'The file is a Git LFS pointer, and not its content. Run git lfs pull, or take the file out of LFS.',
    );
  try {
    const values = parseDocuments(text);
    // A comment shows that someone has meant the file to be as it is. Another tool's document counts as undefined.
    if (/^\s*#/m.test(text) || values.includes(undefined) || !values.every(isNothing)) return { values };
    const message =
      'The file is empty, as a failed export leaves it. Export it again or, if what it held is meant to go, remove it.';
    return { values, warning: warningAt('empty-file', [], message) };
  } catch (error) {
    if (!isOtherToolsSyntax(text)) throw error;
    const message =
      "This is not plain YAML, and looks like another tool's file, so it is ignored. Move it out of the fleet directory.";
    return { values: [], warning: warningAt('ignored-document', [], message) };
  }
}

/** Another tool's file may have a key `items` too, but then has no `apiVersion` beside it. */
const isList = (value: JsonObject): boolean => Array.isArray(value.items) && !!(value.kind ?? value.apiVersion);

function titleIn(value: JsonObject, kind: string): string {
  const name = valueAt(value, ['metadata', 'name']);
  return [kind || 'no kind', typeof name === 'string' ? name : ''].join(' ').trim();
}

/** The Kubernetes objects in one file, with `List`s and top-level arrays opened. */
export function readDocuments(root: string, file: string, problems: Problems, draft?: string): Document[] {
  const open = (value: unknown, index: number, prefix: Path): Document[] => {
    if (Array.isArray(value)) return value.flatMap((item, i) => open(item, index, [...prefix, i]));
    if (!isObject(value)) return [];
    const kind = typeof value.kind === 'string' ? value.kind : '';
    if ((!kind || kind.endsWith('List')) && isList(value)) return open(value.items, index, [...prefix, 'items']);
    const origin = new Origin({ root, file, problems, draft }, index, prefix, titleIn(value, kind));
    const group = typeof value.apiVersion === 'string' ? value.apiVersion.replace(/\/.*/, '') : '';
    origin.waived = readWaivers(value, origin);
    reportSlips(value, origin);
    return [{ origin, group, kind, value: normalized(value) as JsonObject }];
  };
  try {
    const text = draft ?? readText(join(root, file));
    const { values, warning } = parseFile(text);
    if (warning) problems.add({ severity: warning.severity, check: warning.check, file, message: warning.message });
    return values.flatMap((value, index) => open(value, index, []));
  } catch (error) {
    problems.add({
      severity: 'error',
      check: 'unreadable-file',
      file,
      line: error instanceof SyntaxFailure ? error.line : undefined,
      message: describeError(error),
    });
    return [];
  }
}
