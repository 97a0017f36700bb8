// What earlier runs on this machine rendered, by a digest of all that went into it. A cluster whose files already have
// that fingerprint need not be rendered. It is not kept in the tree, where every upgrade would change every cluster's index.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isObject, parseJson } from '../../core/base/json.ts';
import type { Fingerprint } from '../../core/contract/tree.ts';

/** Some 4 MiB: the largest fleet that we measure, in two versions. */
const MAX_ENTRIES = 20_000;

/** A file that is missing, damaged or cannot be written costs only time. */
export class Memo {
  #entries?: Map<string, Fingerprint>;
  #changed = false;

  constructor(private readonly file: string) {}

  get exists(): boolean {
    return existsSync(this.file);
  }

  #all(): Map<string, Fingerprint> {
    try {
      return (this.#entries ??= new Map(parseJson(readFileSync(this.file, 'utf8')) as [string, Fingerprint][]));
    } catch {
      return (this.#entries = new Map<string, Fingerprint>());
    }
  }

  get(inputs: string): Fingerprint | undefined {
    const fingerprint = this.#all().get(inputs);
    if (!isObject(fingerprint?.ids)) return undefined;
    this.#keepAsNewest(inputs, fingerprint);
    return fingerprint;
  }

  set(inputs: string, fingerprint: Fingerprint): void {
    this.#keepAsNewest(inputs, fingerprint);
    this.#changed = true;
  }

  #keepAsNewest(inputs: string, fingerprint: Fingerprint): void {
    this.#all().delete(inputs);
    this.#all().set(inputs, fingerprint);
  }

  save(): void {
    if (!this.#changed) return;
    this.#changed = false;
    const temporary = `${this.file}.${process.pid}`;
    try {
      mkdirSync(dirname(this.file), { recursive: true });
      try {
        writeFileSync(temporary, JSON.stringify([...this.#all()].slice(-MAX_ENTRIES)));
        renameSync(temporary, this.file);
      } finally {
        rmSync(temporary, { force: true });
      }
    } catch {
      // The next run renders these clusters again.
    }
  }
}
