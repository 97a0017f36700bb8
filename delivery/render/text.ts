// The last stage: manifests to YAML.
import { toYaml } from '../../core/base/yaml.ts';
import { fileDigest } from '../../core/contract/bundle.ts';
import type { FileOf } from './manifests.ts';

/** Documents that many clusters share, such as the CRDs, are one array, and so are serialized once. */
const texts = new WeakMap<readonly object[], string>();

export function textOf(documents: readonly object[]): string {
  const text = texts.get(documents) ?? toYaml(documents);
  texts.set(documents, text);
  return text;
}

const digests = new WeakMap<readonly object[], string>();

export function digestOf(documents: readonly object[]): string {
  const digest = digests.get(documents) ?? fileDigest(textOf(documents));
  digests.set(documents, digest);
  return digest;
}

/** The text of each file, by its path from the root of the rendered tree. */
export const textFiles = (dir: string, files: readonly FileOf<object>[]): Map<string, string> =>
  new Map(files.map(({ path, documents }) => [`${dir}/${path}`, textOf(documents)]));
