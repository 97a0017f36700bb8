// The directory in which new files are written before they move into the output.
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { getErrorCode } from '../../core/base/errors.ts';

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return getErrorCode(error) === 'EPERM';
  }
}

export const clearStaging = (staging: string): void => fs.rmSync(staging, { recursive: true, force: true });

/** Clears what killed runs left in `parent`, and makes a staging directory there. */
function makeStagingIn(parent: string, out: string): string {
  const prefix = `.${basename(out)}.staging-`;
  for (const name of fs.readdirSync(parent)) {
    if (name.startsWith(prefix) && !isRunning(parseInt(name.slice(prefix.length)))) clearStaging(join(parent, name));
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
