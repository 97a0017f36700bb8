// Finds objects in packs (https://git-scm.com/docs/gitformat-pack). isomorphic-git inflates in JavaScript, and looks for
// a loose file before each read, which for a large fleet costs more than rendering it.
import { inflateSync, type Zlib } from 'node:zlib';
import { ID_BYTES, objectId, TYPE_CODES, type GitObject, type ObjectType } from './objects.ts';

const HEAD_BYTES = 12;
const OFFSET_DELTA = 6;
const ID_DELTA = 7;
const TYPES = new Map(Object.entries(TYPE_CODES).map(([type, code]) => [code, type as ObjectType]));
/** A server puts a delta close to its base, so few objects have to be kept inflated. */
const MAX_RECENT_BYTES = 8 * 2 ** 20;

class Cursor {
  constructor(
    private readonly bytes: Buffer,
    public at = 0,
  ) {}

  byte(): number {
    return this.bytes.readUInt8(this.at++);
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.at, (this.at += length));
  }

  /** Seven bits a byte, the lowest first. The top bit says that another follows. */
  size(): number {
    const byte = this.byte();
    return (byte & 0x7f) + (byte & 0x80 ? 128 * this.size() : 0);
  }

  /** How far back a delta's base lies. Here the highest bits come first. */
  distance(earlier = -1): number {
    const byte = this.byte();
    const value = (earlier + 1) * 128 + (byte & 0x7f);
    return byte & 0x80 ? this.distance(value) : value;
  }

  /** A number of which only the bytes that `mask` names are stored. */
  sparse(mask: number): number {
    let value = 0;
    for (let i = 0; mask >> i; i++) if (mask & (1 << i)) value += this.byte() * 256 ** i;
    return value;
  }

  inflate(size: number): Buffer {
    const options = { info: true, chunkSize: Math.max(size + 1, 64) };
    const { buffer, engine } = inflateSync(this.bytes.subarray(this.at), options) as unknown as {
      buffer: Buffer;
      engine: Zlib;
    };
    this.at += engine.bytesWritten;
    return buffer;
  }
}

/** Each instruction copies a range of the base, or inserts the bytes that follow it. */
function applyDelta(base: Buffer, delta: Buffer): Buffer {
  const cursor = new Cursor(delta);
  // A delta starts with the size of its base, which is not needed, and that of its result.
  cursor.size();
  const size = cursor.size();
  const parts: Buffer[] = [];
  while (cursor.at < delta.length) {
    const instruction = cursor.byte();
    if (instruction & 0x80) {
      const from = cursor.sparse(instruction & 0x0f);
      parts.push(base.subarray(from, from + (cursor.sparse((instruction >> 4) & 0x07) || 0x10000)));
    } else parts.push(cursor.take(instruction));
  }
  return Buffer.concat(parts, size);
}

interface Entry {
  readonly code: number;
  /** For a delta: the offset or the id of its base. */
  readonly base?: number | string;
  readonly bytes: Buffer;
}

function readEntry(cursor: Cursor): Entry {
  const start = cursor.at;
  const first = cursor.byte();
  const code = (first >> 4) & 0x07;
  const size = (first & 0x0f) + (first & 0x80 ? 16 * cursor.size() : 0);
  const byId = code === ID_DELTA ? cursor.take(ID_BYTES).toString('hex') : undefined;
  const base = code === OFFSET_DELTA ? start - cursor.distance() : byId;
  return { code, base, bytes: cursor.inflate(size) };
}

/** The objects of one pack, which stay compressed until they are read. */
export class Pack {
  readonly #offsets = new Map<string, number>();
  readonly #recent = new Map<number, GitObject>();
  #recentBytes = 0;

  constructor(private readonly bytes: Buffer) {
    const cursor = new Cursor(bytes, HEAD_BYTES);
    let waiting: number[] = [];
    for (let left = bytes.readUInt32BE(8); left; left--) {
      const offset = cursor.at;
      if (!this.#index(offset, readEntry(cursor))) waiting.push(offset);
    }
    // A delta that names its base by id may come before it.
    for (let before = Infinity; waiting.length < before;) {
      before = waiting.length;
      waiting = waiting.filter((offset) => !this.#index(offset));
    }
  }

  get ids(): Iterable<string> {
    return this.#offsets.keys();
  }

  read(oid: string): GitObject | undefined {
    const offset = this.#offsets.get(oid);
    return offset === undefined ? undefined : this.#resolve(offset);
  }

  #index(offset: number, entry?: Entry): boolean {
    const object = this.#resolve(offset, entry);
    if (object) this.#offsets.set(objectId(object.type, object.bytes), offset);
    return !!object;
  }

  /** Nothing for a delta whose base is not known. */
  #resolve(offset: number, entry?: Entry): GitObject | undefined {
    const known = this.#recent.get(offset);
    if (known) return known;
    const { code, base, bytes } = entry ?? readEntry(new Cursor(this.bytes, offset));
    if (base === undefined) return this.#keep(offset, { type: TYPES.get(code) ?? 'tag', bytes });
    const whole = typeof base === 'string' ? this.read(base) : this.#resolve(base);
    return whole && this.#keep(offset, { type: whole.type, bytes: applyDelta(whole.bytes, bytes) });
  }

  #keep(offset: number, object: GitObject): GitObject {
    if (this.#recentBytes > MAX_RECENT_BYTES) {
      this.#recent.clear();
      this.#recentBytes = 0;
    }
    this.#recentBytes += object.bytes.length;
    this.#recent.set(offset, object);
    return object;
  }
}
