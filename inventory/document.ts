import { closest, distance } from 'fastest-levenshtein';
import { join } from 'node:path';
import * as z from 'zod';
import { formatPath, parseJson, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { errorAt, warningAt, type Fault } from './checks/fault.ts';
import { type CheckId, type WarningId } from './checks/ids.ts';
import { readText } from './files.ts';
import { AmbiguousNumber, lineFinder } from './parse.ts';
import type { FilePlace, Problems } from './problems.ts';
import { isWaived } from './problems.ts';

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

/** A number or boolean as it was typed. Undefined for any other value. */
export function scalarText(value: unknown): string | undefined {
  if (value instanceof AmbiguousNumber) return value.text;
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : undefined;
}

/** What would still be wrong with a value in quotes. The advice to add quotes would then only lead to a second error. */
function faultIfQuoted({ inst, input }: z.core.$ZodRawIssue): string | undefined {
  const text = scalarText(input);
  return text !== undefined && inst instanceof z.ZodString ? inst.safeParse(text).error?.issues[0]?.message : undefined;
}

/** Whether a text would be right as the number or boolean that it spells. */
function isNeedlesslyQuoted({ inst, input }: z.core.$ZodRawIssue): boolean {
  const plain = typeof input === 'string' ? parseJson(input) : undefined;
  return ['number', 'boolean'].includes(typeof plain) && inst instanceof z.ZodType && inst.safeParse(plain).success;
}

/** Error messages for zod. Unknown keys come back as the list of known ones, for `Origin.read` to explain. */
function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input instanceof AmbiguousNumber) return faultIfQuoted(issue) ?? wrongType('string', issue.input);
  if (isNeedlesslyQuoted(issue)) return `In quotes this is text. Remove them, and write ${String(issue.input)}.`;
  if (issue.code === 'invalid_type') return faultIfQuoted(issue) ?? wrongType(issue.expected, issue.input);
  if (issue.code === 'invalid_value') return `This must be ${issue.values.map(String).join(' or ')}.`;
  return describeKeyIssue(issue);
}

function describeKeyIssue(issue: z.core.$ZodRawIssue): string | undefined {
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
  /** The checks that its annotation waives. */
  waived: readonly string[] = [];

  constructor(
    private readonly source: { root: string; file: string; problems: Problems; draft?: string },
    private readonly index: number,
    private readonly prefix: Path,
    readonly title: string,
  ) {}

  get file(): string {
    return this.source.file;
  }

  /** Whether it is one of the items of a `List`. */
  get isListItem(): boolean {
    return this.prefix.includes('items');
  }

  /** Tells this document from every other of the fleet. */
  get key(): string {
    return JSON.stringify([this.source.file, this.index, this.prefix]);
  }

  /** For a message that names a cluster. Of all the clusters for which a field is wrong, only the first is reported. */
  errorOnce(check: CheckId, path: Path, value: unknown, message: string): void {
    if (this.source.problems.isNew([this.key, path])) this.error(check, path, value, message);
  }

  error(check: CheckId, path: Path, value: unknown, message: string): void {
    this.report(errorAt(check, path, message), value);
  }

  warn(check: WarningId, path: Path, value: unknown, message: string): void {
    this.report(warningAt(check, path, message), value);
  }

  /** The fault's path is from the root of the document. */
  report(fault: Fault, value?: unknown): void {
    const { severity, check, path, message } = fault;
    const { problems } = this.source;
    if (severity === 'error') this.hasErrors = true;
    if (isWaived(fault, this.waived) || isWaived(fault, problems.waived)) return;
    if (problems.isNew([this.key, path, message]))
      problems.add({ severity, check, ...this.findPlace(path), value: show(value), message });
  }

  /** The value in the shape of the schema; or undefined, with every fault reported. */
  read<T>(schema: z.ZodType<T>, value: unknown, at: Path = []): T | undefined {
    const result = schema.safeParse(value, { error: describeIssue });
    for (const issue of result.error?.issues ?? []) {
      const path = issue.path as Path;
      if (issue.code !== 'unrecognized_keys')
        this.error('invalid-field', [...at, ...path], valueAt(value, path), issue.message);
      else {
        for (const key of issue.keys) {
          this.error(
            'invalid-field',
            [...at, ...path, key],
            valueAt(value, [...path, key]),
            unknownKey(key, issue.message.split(',')),
          );
        }
      }
    }
    return result.data;
  }

  findPlace(field: Path): FilePlace {
    const { root, file, problems, draft } = this.source;
    const path = join(root, file);
    if (Origin.#last?.path !== path || Origin.#last.problems !== problems) {
      Origin.#last = { path, problems, find: lineFinder(draft ?? readText(path)) };
    }
    const line = Origin.#last.find(this.index, [...this.prefix, ...field]);
    return {
      file,
      line,
      document: `document ${this.index + 1} (${this.title})`,
      field: formatPath(field) || undefined,
    };
  }
}

export interface Document {
  readonly origin: Origin;
  readonly group: string;
  readonly kind: string;
  readonly value: JsonObject;
}
