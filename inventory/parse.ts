import * as yaml from 'js-yaml';
import { Failure } from '../contract/failure.ts';
import type { Path } from '../contract/json.ts';

const MAX_DEPTH = 64;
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

/** Refuses aliases that loop or multiply, before anything walks the values. */
function checkAliases(text: string, events: yaml.Event[]): void {
  const sizes = new Map<string, number>();
  const open: { anchor?: string; from: number }[] = [];
  let nodes = 0;
  let added = 0;
  for (const event of events) {
    const anchor =
      'anchorStart' in event && event.anchorStart >= 0 ? text.slice(event.anchorStart, event.anchorEnd) : undefined;
    if (event.type === yaml.EVENT_ID.ALIAS) {
      const size = sizes.get(anchor ?? '') ?? 0;
      nodes += size;
      added += size;
      if (added > MAX_EXPANSION) {
        const message =
          'Aliases refer to themselves, or expand past the limit of 1,000,000 values. Write the values out.';
        throw new SyntaxFailure(message, lineAt(text, event.anchorStart));
      }
    } else if (event.type === yaml.EVENT_ID.POP) {
      const closed = open.pop();
      if (closed?.anchor) sizes.set(closed.anchor, nodes - closed.from);
    } else if (event.type === yaml.EVENT_ID.SCALAR) {
      const size = 1 + Math.floor((event.valueEnd - event.valueStart) / 64);
      if (anchor) sizes.set(anchor, size);
      nodes += size;
    } else {
      if (anchor) sizes.set(anchor, Infinity);
      open.push({ anchor, from: nodes++ });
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
  const causes: [boolean, string][] = [
    [/^ *\t/.test(source), 'The line is indented with a tab. Use spaces.'],
    [/^(<{7}|={7}|>{7})/m.test(text), 'The file holds merge conflict markers. Resolve the conflict.'],
    [error.reason.includes('duplicate'), 'This key appears twice. Keep one, or put --- between two documents.'],
    [/depth/i.test(error.reason), `Values nest past the limit of ${MAX_DEPTH} levels. Flatten them.`],
  ];
  return new SyntaxFailure(causes.find(([applies]) => applies)?.[1] ?? `Not valid YAML: ${error.reason}.`, line);
}

/** Every document of a YAML or JSON text, the empty ones too. */
export function parseDocuments(text: string): unknown[] {
  try {
    const events = yaml.parseEvents(text, { maxDepth: MAX_DEPTH });
    if (text.includes('&')) checkAliases(text, events);
    return yaml.constructFromEvents(events, { source: text, schema, maxTotalMergeKeys: MAX_EXPANSION });
  } catch (error) {
    throw error instanceof yaml.YAMLException ? explain(text, error) : error;
  }
}

interface Place {
  readonly offset: number;
  readonly text?: string;
  readonly isMap?: boolean;
  readonly children: Place[];
}

function places(text: string): Place[] {
  const stack: Place[] = [{ offset: 0, children: [] }];
  for (const event of yaml.parseEvents(text, {})) {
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

/** Finds the line of a field, or of its nearest parent that is written down. */
export function lineFinder(text: string): (document: number, path: Path) => number {
  const documents = places(text);
  const ends = [...text.matchAll(/\n/g)].map((match) => match.index);
  return (document, path) => {
    let place = documents[document]?.children[0];
    let offset = place?.offset ?? 0;
    for (const key of path) {
      const children = place?.children ?? [];
      const at = place?.isMap ? children.findIndex((child, i) => i % 2 === 0 && child.text === key) : Number(key);
      if (!children[at]) break;
      offset = Math.max(offset, children[at].offset);
      place = children[place?.isMap ? at + 1 : at];
    }
    return ends.findLastIndex((end) => end < offset) + 2;
  };
}
