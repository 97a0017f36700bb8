// The directory in which new files are written before they move into the output.
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf } from '../../core/base/errors.ts';
import { TREE_ROOTS } from '../../core/contract/tree.ts';

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

/**
 * Removes a staging directory. The release 0.1.0 moved the old tree in there as `<root>.old`, users' own files included,
 * so whatever a killed run of it left is put back first.
 */
export function clearStaging(staging: string, out: string): void {
  for (const root of TREE_ROOTS) {
    const aside = join(staging, `${root}.old`);
    if (fs.existsSync(aside) && !fs.existsSync(join(staging, 'done')) && !fs.existsSync(join(out, root)))
      fs.renameSync(aside, join(out, root));
  }
  fs.rmSync(staging, { recursive: true, force: true });
}

/** Clears what killed runs left in `parent`, and makes a staging directory there. */
function makeStagingIn(parent: string, out: string): string {
  const prefix = `.${basename(out)}.staging-`;
  for (const name of fs.readdirSync(parent)) {
    if (name.startsWith(prefix) && !isRunning(parseInt(name.slice(prefix.length))))
      clearStaging(join(parent, name), out);
  }
  return fs.mkdtempSync(join(parent, `${prefix}${process.pid}-`));
}

/** A rename works only within one file system. Stage beside the output if that is possible, else inside it. */
export function makeStaging(out: string): string {
  try {
    if (fs.statSync(dirname(out)).dev === fs.statSync(out).dev) return makeStagingIn(dirname(out), out);
  } catch {
    // The parent is not writable.
  }
  return makeStagingIn(out, out);
}
