import { defineScalarTag, dump, DUMP_SCHEMA, loadAll, NOT_RESOLVED } from 'js-yaml';
import { isConstant, isObject, unicodeEscape } from './json.ts';

// Argo CD silently drops a file that holds this text anywhere.
const ARGO_SKIP = '+argocd:skip-file-rendering';

const GO_INTEGER = /^[-+]?0(x[\da-f]+|b[-+]?[01]+|o[-+]?[0-7]+)$/i;
const GO_DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const GO_TIME = /^\d{4}-\d\d?-\d\d?([Tt ].*)?$/;

/** Whether Go's YAML parsers, and so Kustomize and kubectl, read this text as a number or a time. They take more than YAML does. */
function isTypedInGo(text: string): boolean {
  const digits = text.replaceAll('_', '');
  return /^[-+.\d]/.test(text) && (GO_INTEGER.test(digits) || GO_DECIMAL.test(digits) || GO_TIME.test(text));
}

/** js-yaml quotes any text that a tag of its schema would resolve. */
const goScalars = defineScalarTag('!go', {
  implicit: true,
  resolve: (text) => (isTypedInGo(text) ? 0 : NOT_RESOLVED),
  identify: () => false,
});

export const DUMP_OPTIONS = {
  lineWidth: -1,
  noRefs: true,
  quoteStyle: 'double',
  schema: DUMP_SCHEMA.withTags(goScalars),
} as const;

/** Characters that JSON leaves as they are, and that a YAML parser refuses or takes for a line end. */
const RAW_IN_JSON_ONLY = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const MAX_SPELLINGS = 4096;
/** A name, path, address, ARN or flag, which no YAML version reads as anything but text. */
const NAME = /^(?:--)?[a-z][a-zA-Z_.]*[\d/:=-][\w./:=@,-]*(?<!:)$/;
/** Whole lines of printable ASCII, such as a small file's, of which none is empty and the first is not indented. */
const LINES = /^(?! )(?:[ -~]*[!-~]\n){2,}$/;

/**
 * Marks a value whose layout depends on its surroundings, so that the whole document has to go through js-yaml. YAML
 * never holds this character unescaped.
 */
const UNUSUAL = '\0';
const spellings = new Map<unknown, string>();
const keySpellings = new Map<unknown, string>();
const constantBlocks = new WeakMap<object, { indent: string; text: string }>();

function remember(cache: Map<unknown, string>, value: unknown, text: string): void {
  if (cache.size >= MAX_SPELLINGS) cache.clear();
  cache.set(value, text);
}

/** For the values that can be spelled in only one way. */
function plainSpelling(value: unknown): string | undefined {
  if (isObject(value)) return ' {}\n';
  if (typeof value !== 'string') return undefined;
  if (NAME.test(value)) return ` ${value}\n`;
  return LINES.test(value) ? ` |\n  ${value.slice(0, -1).replaceAll('\n', '\n  ')}\n` : undefined;
}

/** A scalar or an empty collection as js-yaml writes it after a key's colon, with the space before it and its line end. */
function spell(value: unknown): string {
  // A Map treats -0 and 0 as one key, so -0 cannot be cached.
  if (Object.is(value, -0)) return UNUSUAL;
  let text = spellings.get(value);
  if (text === undefined) {
    // Most of these are one cluster's own, and would push the common ones out of the cache.
    const plain = plainSpelling(value);
    if (plain) return plain;
    text = dump({ k: value }, DUMP_OPTIONS).slice('k:'.length);
    if (/^ [|>]-?[\d+]/.test(text) || !text.trim()) text = UNUSUAL;
    remember(spellings, value, text);
  }
  return text;
}

/** A key with its colon. */
function spellKey(key: string): string {
  let text = keySpellings.get(key);
  if (text === undefined) {
    text = key.length > 512 || /^(---|\.\.\.)|\n/.test(key) ? UNUSUAL : `${spell(key).slice(1, -1)}:`;
    remember(keySpellings, key, text);
  }
  return text;
}

/** What follows a key's colon or a dash. Lines after the first get `indent`. */
function nested(value: unknown, indent: string, afterDash: boolean): string {
  const lines =
    typeof value === 'object' && (isConstant(value) ? constantBlock : block)(value as object, `${indent}  `);
  if (lines) return afterDash ? ` ${lines}` : `\n${indent}  ${lines}`;
  const text = spell(value);
  return text[1] === '|' ? text.replace(/\n(?=[^\n])/g, `\n${indent}`) : text;
}

function constantBlock(value: object, indent: string): string {
  const known = constantBlocks.get(value);
  if (known?.indent === indent) return known.text;
  const text = block(value, indent);
  constantBlocks.set(value, { indent, text });
  return text;
}

/** The entries of a collection, the first without its indentation; empty if there are none. */
function block(value: unknown, indent: string): string {
  let text = '';
  if (Array.isArray(value)) for (const item of value) text += `${text && indent}-${nested(item, indent, true)}`;
  else if (isObject(value))
    for (const key of Object.keys(value))
      if (value[key] !== undefined) text += `${text && indent}${spellKey(key)}${nested(value[key], indent, false)}`;
  return text;
}

/**
 * Gives the same bytes as js-yaml's `dump`, but asks it only once for each distinct scalar. Choosing quotes is most of
 * what a dump costs, and a fleet repeats its scalars.
 */
function toDocument(value: unknown): string {
  const laidOut = block(value, '');
  const text = !laidOut || laidOut.includes(UNUSUAL) ? dump(value, DUMP_OPTIONS) : laidOut;
  if (!text.includes(ARGO_SKIP)) return text;
  const json = JSON.stringify(value, null, 2).replaceAll(ARGO_SKIP, unicodeEscape('+') + ARGO_SKIP.slice(1));
  return `${json.replace(RAW_IN_JSON_ONLY, unicodeEscape)}\n`;
}

/** The one YAML writer: no folding, no aliases, and quotes on all that YAML 1.1, YAML 1.2 or Go would read as another type. */
export const toYaml = (documents: readonly unknown[]): string => documents.map(toDocument).join('---\n');

/** Takes apart what `toYaml` has joined. Within a document, no line is a bare separator. */
export const splitDocuments = (text: string): string[] => text.split(/^---\n/m);

/** The documents of a text, or undefined if it is not YAML. */
export function readYaml(text: string): unknown[] | undefined {
  try {
    return loadAll(text);
  } catch {
    return undefined;
  }
}
