// Git's objects and packs as bytes (https://git-scm.com/docs/gitformat-pack). isomorphic-git would compress each object
// twice, in JavaScript, which is most of what a first publish of a large fleet would cost.
import { hash } from 'node:crypto';
import { deflateSync, inflateSync } from 'node:zlib';
import type { TreeEntry } from 'isomorphic-git';
import { byText } from '../../core/base/text.ts';

export const TYPE_CODES = { commit: 1, tree: 2, blob: 3, tag: 4 };
export const ID_BYTES = 20;
const ENTRY_TYPES: Record<string, TreeEntry['type']> = { '040000': 'tree', '160000': 'commit' };
/** A server compresses again what it keeps, so speed counts for more than size. */
const COMPRESSION = { level: 1, memLevel: 6 };

export type ObjectType = keyof typeof TYPE_CODES;

export interface GitObject {
  readonly type: ObjectType;
  readonly bytes: Buffer;
}

const sha1 = (bytes: Buffer): Buffer => hash('sha1', bytes, 'buffer');

export const objectId = (type: ObjectType, bytes: Buffer): string =>
  hash('sha1', Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes]));

/** The same for a blob of text, without a copy into a Buffer. */
export const textId = (text: string): string => hash('sha1', `blob ${Buffer.byteLength(text)}\0${text}`);

/** Git orders a tree by bytes, and compares a directory as if its name ended in a slash. */
export function treeBytes(entries: readonly TreeEntry[]): Buffer {
  const keyed = entries.map((entry) => ({
    entry,
    key: Buffer.from(entry.type === 'tree' ? `${entry.path}/` : entry.path).toString('latin1'),
  }));
  keyed.sort((a, b) => byText(a.key, b.key));
  const heads = keyed.map(({ entry: { mode, path } }) => `${mode.replace(/^0/, '')} ${path}\0`);
  const bytes = Buffer.allocUnsafe(Buffer.byteLength(heads.join('')) + entries.length * ID_BYTES);
  let end = 0;
  for (const [i, { entry }] of keyed.entries()) {
    end += bytes.write(heads[i] ?? '', end);
    end += bytes.write(entry.oid, end, 'hex');
  }
  return bytes.subarray(0, end);
}

/** Each entry is a mode, a space, a name, a zero byte and an id. */
export function parseTree(bytes: Buffer): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let at = 0; at < bytes.length;) {
    const space = bytes.indexOf(0x20, at);
    const id = bytes.indexOf(0, space) + 1;
    if (space < 0 || !id) throw new Error('A tree of the repository is damaged.');
    const mode = bytes.toString('latin1', at, space).padStart(6, '0');
    const path = bytes.toString('utf8', space + 1, id - 1);
    entries.push({ mode, path, type: ENTRY_TYPES[mode] ?? 'blob', oid: bytes.toString('hex', id, id + ID_BYTES) });
    at = id + ID_BYTES;
  }
  return entries;
}

/** An object as a pack holds it: its type and size, in 4 bits and then 7 at a time, and its compressed content. */
export function packEntry(type: ObjectType, bytes: Buffer): Buffer {
  const head: number[] = [];
  let byte = (TYPE_CODES[type] << 4) | (bytes.length & 0x0f);
  for (let rest = bytes.length >>> 4; rest; rest >>>= 7) {
    head.push(byte | 0x80);
    byte = rest & 0x7f;
  }
  return Buffer.concat([
    Buffer.from([...head, byte]),
    deflateSync(bytes, { ...COMPRESSION, chunkSize: (bytes.length >> 1) + 64 }),
  ]);
}

/** The content that `packEntry` has compressed. Each byte of the head but the last has its top bit set. */
export const unpackEntry = (entry: Buffer): Buffer =>
  inflateSync(entry.subarray(entry.findIndex((byte) => byte < 0x80) + 1));

export function buildPack(entries: readonly Buffer[]): Buffer {
  const head = Buffer.from('PACK\0\0\0\x02\0\0\0\0', 'latin1');
  head.writeUInt32BE(entries.length, 8);
  const body = Buffer.concat([head, ...entries]);
  return Buffer.concat([body, sha1(body)]);
}

/** A pack ends with the digest of all that comes before. */
export const isWholePack = (pack: Buffer): boolean =>
  sha1(pack.subarray(0, -ID_BYTES)).equals(pack.subarray(-ID_BYTES));
