import { join } from 'node:path';
import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { messageOf } from '../base/errors.ts';
import { formatPath, isObject, sameJson, valueAt, type JsonObject, type Path } from '../base/json.ts';
import { readText } from './files.ts';
import { AmbiguousNumber, isTemplate, lineFinder, parseDocuments, SyntaxFailure } from './parse.ts';
import type { FilePlace, Problem, Problems } from './problems.ts';

function show(value: unknown): string | undefined {
  if (value instanceof AmbiguousNumber) return value.text;
  if (value === undefined || (typeof value === 'object' && value !== null)) return undefined;
  const text = JSON.stringify(value).replace(/\/\/[^/\s]*@/, '//***@');
  return text.length > 120 ? `${text.slice(0, 120)}…` : text;
}

export function unknownKey(key: string, known: readonly string[]): string {
  const near = known.length ? closest(key, known) : '';
  const hint = `Did you mean ${near}?`;
  return `Unknown key. ${distance(key, near) <= Math.max(2, key.length / 2) ? hint : `The nearest is ${near}; known here: ${known.join(', ')}.`}`;
}

export function wrongType(expected: string, value: unknown): string {
  if (value instanceof AmbiguousNumber) {
    return `Unquoted, ${value.text} is a number that loses its spelling. Write "${value.text}" for text, or the plain number.`;
  }
  if (value === undefined) return 'This field is required. Add it.';
  if (expected === 'string' && typeof value !== 'object') return 'This must be text. Put it in quotes.';
  const words: Record<string, string> = {
    string: 'text',
    object: 'a mapping',
    record: 'a mapping',
    array: 'a list',
    boolean: 'true or false',
    integer: 'a whole number',
  };
  return `This must be ${words[expected] ?? `a ${expected}`}.`;
}

/** Error messages for zod. Unknown keys come back as the list of known ones, for `Origin.read` to explain. */
function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input instanceof AmbiguousNumber) return wrongType('string', issue.input);
  if (issue.code === 'invalid_type') return wrongType(issue.expected, issue.input);
  if (issue.code === 'invalid_value') return `This must be ${issue.values.map(String).join(' or ')}.`;
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject)
    return Object.keys(issue.inst.shape).join();
  return undefined;
}

/** Where a document came from: enough to report a problem, without holding the file in memory. */
export class Origin {
  static #last?: { path: string; problems: Problems; find: ReturnType<typeof lineFinder> };
  /** Checks that rely on a well-formed document are then left out. */
  hasErrors = false;

  constructor(
    private readonly source: { root: string; file: string; problems: Problems },
    private readonly index: number,
    private readonly prefix: Path,
    readonly title: string,
  ) {}

  get file(): string {
    return this.source.file;
  }

  /** Tells this document from every other of the fleet. */
  get key(): string {
    return JSON.stringify([this.source.file, this.index, this.prefix]);
  }

  /** For a message that names a cluster. Of all the clusters for which a field is wrong, only the first is reported. */
  errorOnce(path: Path, value: unknown, message: string): void {
    if (this.source.problems.isNew([this.key, path])) this.error(path, value, message);
  }

  error(path: Path, value: unknown, message: string): void {
    this.hasErrors = true;
    this.#report('error', path, value, message);
  }

  warn(path: Path, value: unknown, message: string): void {
    this.#report('warning', path, value, message);
  }

  /** The value in the shape of the schema; or undefined, with every fault reported. */
  read<T>(schema: z.ZodType<T>, value: unknown, at: Path = []): T | undefined {
    const result = schema.safeParse(value, { error: describeIssue });
    for (const issue of result.error?.issues ?? []) {
      const path = issue.path as Path;
      if (issue.code !== 'unrecognized_keys') this.error([...at, ...path], valueAt(value, path), issue.message);
      else {
        for (const key of issue.keys) {
          this.error([...at, ...path, key], valueAt(value, [...path, key]), unknownKey(key, issue.message.split(',')));
        }
      }
    }
    return result.data;
  }

  placeOf(field: Path): FilePlace {
    const { root, file, problems } = this.source;
    const path = join(root, file);
    if (Origin.#last?.path !== path || Origin.#last.problems !== problems) {
      Origin.#last = { path, problems, find: lineFinder(readText(path)) };
    }
    const line = Origin.#last.find(this.index, [...this.prefix, ...field]);
    return {
      file,
      line,
      document: `document ${this.index + 1} (${this.title})`,
      field: formatPath(field) || undefined,
    };
  }

  #report(severity: Problem['severity'], field: Path, value: unknown, message: string): void {
    const { problems } = this.source;
    if (problems.isNew([this.key, field, message]))
      problems.add({ severity, ...this.placeOf(field), value: show(value), message });
  }
}

export interface Document {
  readonly origin: Origin;
  readonly group: string;
  readonly kind: string;
  readonly value: JsonObject;
}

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
