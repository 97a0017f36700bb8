// One file of a fleet directory to the Kubernetes objects in it.
import { join } from 'node:path';
import { messageOf } from '../core/base/errors.ts';
import { isObject, sameJson, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { Origin, type Document } from './document.ts';
import { readText } from './files.ts';
import { isTemplate, parseDocuments, SyntaxFailure } from './parse.ts';
import type { Problems } from './problems.ts';

/** A key with nothing after it means the same as no key. In the body of a Fleet's patch it means removal, and stays. */
function withoutNulls(value: unknown, inPatches = false): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, inPatches));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, each]) => each !== null);
  const isBody = (key: string): boolean => inPatches && (key === 'merge' || key === 'json');
  return Object.fromEntries(
    entries.map(([key, each]) => [key, isBody(key) ? each : withoutNulls(each, key === 'patches')]),
  );
}

/** A null role looks like a way to opt out, and is none. */
function warnOfNullRoles(fleet: JsonObject, origin: Origin): void {
  const overrides = valueAt(fleet, ['spec', 'overrides']);
  const layers = [
    ['spec', 'defaults'],
    ...(Array.isArray(overrides) ? overrides : []).map((_, i) => ['spec', 'overrides', i, 'settings']),
  ];
  for (const path of layers
    .map((layer) => [...layer, 'karpenter', 'roleARN'])
    .filter((each) => valueAt(fleet, each) === null))
    origin.warn(path, undefined, 'An empty roleARN changes nothing. To take a cluster out, set enabled: false.');
}

/** Whether a text has a line with the kind or API group of something that a fleet reads. */
const mayBeOurs = (text: string): boolean =>
  /\b(kind["']?\s*:\s*["']?(Fleet|Hosted|Node|\w*EC2NodeClass|Capacity|Infrastructure|Karpenter|\{\{)|apiVersion["']?\s*:.*(karpenter|openshift))/i.test(
    text,
  );

/** A file that was cut short may have held a pool, which would then be pruned. So only what is plainly another tool's is passed over. */
const isOtherToolsSyntax = (text: string): boolean =>
  !mayBeOurs(text) && (isTemplate(text) || /^\s*(\/\/|\/\*)/m.test(text));

const isEmptyList = (value: unknown): boolean => sameJson(valueAt(value, ['items']), []);

function parseFile(text: string): { values: unknown[]; warning?: string } {
  try {
    const values = parseDocuments(text);
    const empty = !text.replaceAll('---', '').trim() || (values.length === 1 && isEmptyList(values[0]));
    return {
      values,
      warning: empty ? 'The file is empty, as a failed export leaves it. Export it again, or remove it.' : undefined,
    };
  } catch (error) {
    if (!isOtherToolsSyntax(text)) throw error;
    return {
      values: [],
      warning:
        "This is not plain YAML, and looks like another tool's file, so it is ignored. Move it out of the fleet directory.",
    };
  }
}

function titleIn(value: JsonObject, kind: string): string {
  const name = valueAt(value, ['metadata', 'name']);
  return [kind || 'no kind', typeof name === 'string' ? name : ''].join(' ').trim();
}

/** The Kubernetes objects in one file, with `List`s and top-level arrays opened. */
export function readDocuments(root: string, file: string, problems: Problems): Document[] {
  const open = (value: unknown, index: number, prefix: Path): Document[] => {
    if (Array.isArray(value)) return value.flatMap((item, i) => open(item, index, [...prefix, i]));
    if (!isObject(value)) return [];
    const kind = typeof value.kind === 'string' ? value.kind : '';
    if (kind.endsWith('List') && Array.isArray(value.items)) return open(value.items, index, [...prefix, 'items']);
    const origin = new Origin({ root, file, problems }, index, prefix, titleIn(value, kind));
    const group = typeof value.apiVersion === 'string' ? value.apiVersion.replace(/\/.*/, '') : '';
    if (kind === 'Fleet') warnOfNullRoles(value, origin);
    return [{ origin, group, kind, value: withoutNulls(value) as JsonObject }];
  };
  try {
    const text = readText(join(root, file));
    const { values, warning } = parseFile(text);
    if (warning) problems.add({ severity: 'warning', file, message: warning });
    return values.flatMap((value, index) => open(value, index, []));
  } catch (error) {
    problems.add({
      severity: 'error',
      file,
      line: error instanceof SyntaxFailure ? error.line : undefined,
      message: messageOf(error),
    });
    return [];
  }
}
