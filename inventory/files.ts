import { readdirSync, readFileSync, realpathSync, statSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, messageOf } from '../contract/failure.ts';
import { byText } from '../contract/json.ts';
import { INDEX_FILE } from '../contract/tree.ts';
import type { Problems } from './problems.ts';

const MAX_FILE_BYTES = 64 * 2 ** 20;
const MANIFEST = /\.(ya?ml|json)$/i;

/** The manifest files under `root`, in one order everywhere. Dot files, node_modules and rendered output are passed over. */
export function listFiles(root: string, problems: Problems): string[] {
  const found: string[] = [];
  const visited = new Set<string>();
  const firstVisit = (path: string): boolean => visited.size < visited.add(path).size;
  const walk = (relative: string): void => {
    const dir = realpathSync.native(join(root, relative));
    if (!firstVisit(dir) || existsSync(join(dir, INDEX_FILE))) return;
    for (const entry of readdirSync(dir, { withFileTypes: true }).sort((a, b) => byText(a.name, b.name))) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      const file = relative ? `${relative}/${entry.name}` : entry.name;
      try {
        const linked = entry.isSymbolicLink();
        const path = linked ? realpathSync.native(join(dir, entry.name)) : join(dir, entry.name);
        const type = linked ? statSync(path) : entry;
        if (type.isDirectory()) walk(file);
        else if (type.isFile() && MANIFEST.test(file) && firstVisit(path)) found.push(file);
      } catch (error) {
        problems.add({ severity: 'error', file, message: `Cannot read it (${messageOf(error)}). Mend or remove it.` });
      }
    }
  };
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Failure(
      `${root} is not a directory. Name the fleet directory, or start one with: hcp-karpenter init DIR`,
    );
  }
  walk('');
  return found;
}

function encodingOf(bytes: Buffer): string {
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1])) return 'utf-16be';
  return (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] && bytes[1] === 0) ? 'utf-16le' : 'utf-8';
}

/** UTF-8 or UTF-16, with or without a byte order mark, as text with plain line ends. */
export function readText(path: string): string {
  if (statSync(path).size > MAX_FILE_BYTES) throw new Failure('The file is over the limit of 64 MiB. Split it.');
  const bytes = readFileSync(path);
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    // Files joined with cat keep their byte order marks.
    return text.replace(/\r\n?/g, '\n').replace(/\n\ufeff/g, '\n');
  } catch {
    throw new Failure('The file is neither UTF-8 nor UTF-16. Save it as UTF-8.');
  }
}
