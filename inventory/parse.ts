import sortedIndex from 'es-toolkit/compat/sortedIndex';
import * as yaml from 'js-yaml';
import { Failure } from '../core/base/errors.ts';
import type { Path } from '../core/base/json.ts';

const MAX_DEPTH = 64;
/** Parsing takes some 400 bytes of memory for each. */
const MAX_VALUES = 1_500_000;
const MAX_EXPANSION = 1_000_000;

/** An unquoted number that would not be written back as it was typed: `012345678901`, `1.10`, `1e3`. */
export class AmbiguousNumber {
  constructor(readonly text: string) {}
}

function keepingText(tag: yaml.ScalarTagDefinition): yaml.ScalarTagDefinition {
  return yaml.defineScalarTag(tag.tagName, {
    ...tag,
    resolve(source, explicit, name) {
      const value = tag.resolve(source, explicit, name);
      const exact = typeof value !== 'number' || String(value) === source;
      return exact ? value : new AmbiguousNumber(source);
    },
  });
}

const schema = yaml.CORE_SCHEMA.withTags(yaml.mergeTag, keepingText(yaml.intCoreTag), keepingText(yaml.floatCoreTag));

export class SyntaxFailure extends Failure {
  constructor(
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split('\n').length;

function readAnchor(text: string, event: yaml.Event): string {
  return 'anchorStart' in event && event.anchorStart >= 0 ? text.slice(event.anchorStart, event.anchorEnd) : '';
}

/** Refuses aliases that loop or multiply, before anything walks the values. */
function checkAliases(text: string, events: yaml.Event[]): void {
  // How many values each anchor stands for. A collection that is still open counts as infinite, which catches a loop.
  // Values without an anchor are filed under the empty name, which no alias can have.
  const sizes = new Map<string, number>();
  const open: { anchor: string; valuesBefore: number }[] = [];
  let values = 0;
  let valuesFromAliases = 0;
  for (const event of events) {
    const anchor = readAnchor(text, event);
    if (event.type === yaml.EVENT_ID.ALIAS) {
      const size = sizes.get(anchor) ?? 0;
      values += size;
      valuesFromAliases += size;
      if (valuesFromAliases <= MAX_EXPANSION) continue;
      const message =
        'Aliases refer to themselves, or expand past the limit of 1,000,000 values. Write the values out.';
      throw new SyntaxFailure(message, lineAt(text, event.anchorStart));
    } else if (event.type === yaml.EVENT_ID.POP) {
      const closed = open.pop();
      if (closed) sizes.set(closed.anchor, values - closed.valuesBefore);
    } else if (event.type === yaml.EVENT_ID.SCALAR) {
      // A long text counts as several values, since repeating it costs as much.
      const size = 1 + Math.floor((event.valueEnd - event.valueStart) / 64);
      sizes.set(anchor, size);
      values += size;
    } else {
      sizes.set(anchor, Infinity);
      open.push({ anchor, valuesBefore: values++ });
    }
  }
}

const TEMPLATE = /^(?:[ -]*|[^#\n"']*:[ \t]+)\{\{/m;

function explain(text: string, error: yaml.YAMLException): SyntaxFailure {
  const template = TEMPLATE.exec(text);
  if (template) {
    const message = 'This is a template ({{ … }}), not YAML. Render it first, or move it out of the fleet directory.';
    return new SyntaxFailure(message, lineAt(text, template.index));
  }
  const line = error.mark && error.mark.line + 1;
  const source = text.split('\n')[(line ?? 0) - 1] ?? '';
  return new SyntaxFailure(explainCause(error.reason, text, source), line);
}

function explainCause(reason: string, text: string, faultyLine: string): string {
  if (text.includes('\0'))
    return 'The file holds zero bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.';
  if (/^ *\t/.test(faultyLine)) return 'The line is indented with a tab. Use spaces.';
  if (/:\u00a0|^ *\u00a0/m.test(text)) return 'The file has a no-break space where YAML needs a plain one. Replace it.';
  if (/^```/m.test(text)) return 'The file holds a Markdown code fence. Remove the lines with ```.';
  if (/^(<{7}|={7}|>{7})/m.test(text)) return 'The file holds merge conflict markers. Resolve the conflict.';
  if (reason.includes('duplicate')) return 'This key appears twice. Keep one, or put --- between two documents.';
  if (/depth/i.test(reason)) return `Values nest past the limit of ${MAX_DEPTH} levels. Flatten them.`;
  return `Not valid YAML: ${reason}.`;
}

export const isTemplate = (text: string): boolean => TEMPLATE.test(text);

const MAX_REINDENTS = 200;

/**
 * kubectl lets the later lines of a [ ] or { } stand at any depth, most often its closing bracket, where YAML wants them
 * further in than their key. Such a line is indented, which changes neither a value nor a line number.
 */
function readEvents(source: string): { text: string; events: yaml.Event[] } {
  let text = source;
  let firstError: unknown;
  for (let i = 0; i <= MAX_REINDENTS; i++) {
    try {
      return { text, events: yaml.parseEvents(text, { maxDepth: MAX_DEPTH }) };
    } catch (error) {
      firstError ??= error;
      if (!(error instanceof yaml.YAMLException) || !error.mark || error.reason !== 'deficient indentation') break;
      const lineStart = text.lastIndexOf('\n', error.mark.position) + 1;
      text = text.slice(0, lineStart) + ' '.repeat(2 * MAX_DEPTH) + text.slice(lineStart);
    }
  }
  throw firstError;
}

function eventsByDocument(events: readonly yaml.Event[]): yaml.Event[][] {
  const documents: yaml.Event[][] = [];
  for (const event of events) {
    if (event.type === yaml.EVENT_ID.DOCUMENT) documents.push([]);
    documents.at(-1)?.push(event);
  }
  return documents;
}

const isUnknownTag = (error: unknown): boolean =>
  error instanceof yaml.YAMLException && /^unknown \w+ tag/.test(error.reason);

/** Whether a document is, or is a list of, Kubernetes objects. */
function hasKind(place: Place | undefined): boolean {
  if (!place) return false;
  return place.isMap ? !!findChild(place, 'kind') : place.children.some(hasKind);
}

/** A document that is no Kubernetes object may have tags of another tool's, such as CloudFormation's `!Sub`. It counts as empty. */
function construct(text: string, events: yaml.Event[]): unknown[] {
  const options = { source: text, schema, maxTotalMergeKeys: MAX_EXPANSION };
  try {
    return yaml.constructFromEvents(events, options);
  } catch (error) {
    if (!isUnknownTag(error)) throw error;
    return eventsByDocument(events).map((own) =>
      hasKind(places(text, own)[0]?.children[0]) ? yaml.constructFromEvents(own, options)[0] : undefined,
    );
  }
}

/** Counts, before anything is parsed, the places where a value may begin: lines, items, and what is in [ ] or { }. */
function requireFewValues(text: string): void {
  const starts = /[,[{]\n?|\n|- /g;
  for (let found = 0; starts.test(text); found++) {
    if (found < MAX_VALUES) continue;
    throw new SyntaxFailure(
      'The file is over the limit of 1,500,000 lines and values. Split it or, if it holds nothing for hcp-karpenter, move it out of the fleet directory.',
    );
  }
}

/** Every document of a YAML or JSON text, the empty ones too. */
export function parseDocuments(source: string): unknown[] {
  requireFewValues(source);
  try {
    const { text, events } = readEvents(source);
    if (text.includes('&')) checkAliases(text, events);
    return construct(text, events);
  } catch (error) {
    throw error instanceof yaml.YAMLException ? explain(source, error) : error;
  }
}

interface Place {
  readonly offset: number;
  readonly text?: string;
  readonly isMap?: boolean;
  readonly children: Place[];
}

function places(text: string, events: readonly yaml.Event[]): Place[] {
  const stack: Place[] = [{ offset: 0, children: [] }];
  for (const event of events) {
    const siblings = stack.at(-1)?.children ?? [];
    if (event.type === yaml.EVENT_ID.POP) stack.pop();
    else if (event.type === yaml.EVENT_ID.ALIAS) siblings.push({ offset: event.anchorStart, children: [] });
    else if (event.type === yaml.EVENT_ID.SCALAR) {
      siblings.push({ offset: event.valueStart, text: yaml.getScalarValue(text, event), children: [] });
    } else {
      const place = {
        offset: 'start' in event ? event.start : 0,
        isMap: event.type === yaml.EVENT_ID.MAPPING,
        children: [],
      };
      siblings.push(place);
      stack.push(place);
    }
  }
  return stack[0]?.children ?? [];
}

/** Where a field or item is written, and its value. The children of a mapping are its keys and values in turn. */
function findChild({ isMap, children }: Place, key: Path[number]): { offset: number; value?: Place } | undefined {
  const at = isMap ? children.findIndex((child, i) => i % 2 === 0 && child.text === key) : Number(key);
  const written = children[at];
  return written && { offset: written.offset, value: isMap ? children[at + 1] : written };
}

/** Finds the line of a field, or of its nearest parent that is written down. */
export function lineFinder(source: string): (document: number, path: Path) => number {
  const { text, events } = readEvents(source);
  const documents = places(text, events);
  const lineEnds = [...text.matchAll(/\n/g)].map((match) => match.index);
  return (document, path) => {
    let place = documents[document]?.children[0];
    let offset = place?.offset ?? 0;
    for (const key of path) {
      const child = place && findChild(place, key);
      if (!child) break;
      offset = Math.max(offset, child.offset);
      place = child.value;
    }
    return sortedIndex(lineEnds, offset) + 1;
  };
}
