import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { join } from 'node:path';
import { Failure, describeError } from '../core/base/errors.ts';
import { byText } from '../core/base/text.ts';
import { INDEX_FILE } from '../core/contract/tree.ts';
import type { Problems } from './problems.ts';

const MAX_FILE_BYTES = 64 * 2 ** 20;
const MANIFEST = /\.(ya?ml|json)$/i;

const isIgnored = (name: string): boolean => name.startsWith('.') || name === 'node_modules';

/** The manifest files under `root`, in one order everywhere. Dot files, node_modules and rendered output are passed over. */
export function listFiles(root: string, problems: Problems): string[] {
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Failure(
      `${root} is not a directory. Name the fleet directory, or start one with: hcp-karpenter init DIR`,
    );
  }
  const found: string[] = [];
  // Real paths, so that a symbolic link neither loops nor brings the same file in twice.
  const visited = new Set<string>();

  function visitEntry(entry: Dirent, realDir: string, file: string): void {
    const linked = entry.isSymbolicLink();
    const path = linked ? realpathSync.native(join(realDir, entry.name)) : join(realDir, entry.name);
    if (visited.has(path)) return;
    const type = linked ? statSync(path) : entry;
    if (type.isDirectory()) visitDirectory(path, `${file}/`);
    if (!type.isFile() || !MANIFEST.test(file)) return;
    visited.add(path);
    found.push(file);
  }

  function visitDirectory(realDir: string, prefix: string): void {
    visited.add(realDir);
    if (existsSync(join(realDir, INDEX_FILE))) return;
    const entries = readdirSync(realDir, { withFileTypes: true }).filter(({ name }) => !isIgnored(name));
    for (const entry of entries.sort((a, b) => byText(a.name, b.name))) {
      const file = prefix + entry.name;
      try {
        visitEntry(entry, realDir, file);
      } catch (error) {
        problems.add({
          severity: 'error',
          check: 'unreadable-file',
          file,
          message: `Cannot read it (${describeError(error)}). Mend or remove it.`,
        });
      }
    }
  }

  visitDirectory(realpathSync.native(root), '');
  return found;
}

/** UTF-8, or what a byte order mark says, as text with plain line ends. */
export function readText(path: string): string {
  if (statSync(path).size > MAX_FILE_BYTES) throw new Failure('The file is over the limit of 64 MiB. Split it.');
  const bytes = readFileSync(path);
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
    // Files joined with cat keep their byte order marks.
    return text.replace(/\r\n?/g, '\n').replace(/\n\ufeff/g, '\n');
  } catch {
    throw new Failure('The file is neither UTF-8 nor UTF-16 with a byte order mark. Save it as UTF-8.');
  }
}
