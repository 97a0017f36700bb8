// The list of files that seals a bundle. The agent prunes what a bundle lacks, so it has to know that none was lost.
import { hash } from 'node:crypto';
import { valueAt, type StringMap } from '../base/json.ts';

export const fileDigest = (text: string): string => hash('sha256', text).slice(0, 20);

/** The value of the annotation `hcp-karpenter.dev/files`: `NAME=DIGEST` for each file, joined by commas. */
export const computeSeal = (digests: readonly { name: string; digest: string }[]): string =>
  digests.map(({ name, digest }) => `${name}=${digest}`).join();

/** How the files differ from those that the seal lists; undefined if they do not. */
export function sealFault(seal: string, files: StringMap): string | undefined {
  const listed = new Map(seal.split(',').map((entry) => entry.split('=') as [string, string]));
  for (const [name, digest] of listed) {
    const text = valueAt(files, [name]);
    if (typeof text !== 'string') return `It has lost ${name}.`;
    if (fileDigest(text) !== digest) return `${name} is not as it was rendered.`;
  }
  const extra = Object.keys(files).find((name) => !listed.has(name));
  return extra && `${extra} was not rendered with it.`;
}
