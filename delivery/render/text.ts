// The last stage: manifests to YAML.
import { oncePerObject } from '../../core/base/once.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { fileDigest } from '../../core/contract/bundle.ts';
import type { FileOf } from './manifests.ts';

/** Documents that many clusters share, such as the CRDs, are one array, and so are serialized once. */
export const renderText = oncePerObject((documents: readonly object[]) => toYaml(documents));

export const digestDocuments = oncePerObject((documents: readonly object[]) => fileDigest(renderText(documents)));

export const countBytes = oncePerObject((documents: readonly object[]) => Buffer.byteLength(renderText(documents)));

/** The text of each file, by its path from the root of the rendered tree. */
export const textFiles = (dir: string, files: readonly FileOf<object>[]): Map<string, string> =>
  new Map(files.map(({ path, documents }) => [`${dir}/${path}`, renderText(documents)]));
