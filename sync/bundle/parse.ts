import { loadAll } from 'js-yaml';
import { Failure, describeError } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { sealFault } from '../../core/contract/bundle.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { getRevision } from '../../core/contract/revision.ts';
import type { DataObject, KubeObject, Resource } from '../../clients/kube/resources.ts';
import { withoutOwnedFields } from '../../clients/guest/compare.ts';

/** A bundle is taken whole or not at all, since whatever it lacks gets pruned. */
function parseBundle(files: StringMap, kinds: readonly Resource[]): Manifest[] {
  const isKnown = (manifest: Manifest): boolean =>
    kinds.some(({ kind, apiVersion }) => kind === manifest.kind && apiVersion === manifest.apiVersion);
  const manifests = Object.entries(files).flatMap(([file, text]) => {
    let documents: unknown[];
    try {
      documents = loadAll(text).filter((each) => each !== null && each !== undefined);
    } catch (error) {
      throw new Failure(`${file} does not parse: ${describeError(error).split('\n')[0]}`);
    }
    if (!documents.length) throw new Failure(`${file} is empty.`);
    if (!documents.every(isManifest))
      throw new Failure(`${file} holds a document that has no apiVersion, kind or name.`);
    const stranger = documents.find((each) => !isKnown(each));
    if (stranger)
      throw new Failure(`${file} holds a ${stranger.kind} of ${stranger.apiVersion}, which this agent does not apply.`);
    return documents;
  });
  if (!manifests.some(({ kind, metadata }) => kind === 'EC2NodeClass' && metadata.name === DEFAULT_CLASS))
    throw new Failure('It lacks the EC2NodeClass default.');
  return manifests.map(withoutOwnedFields);
}

/** The bundle's ConfigMap as it is cached: its objects, or why it cannot be used. */
export interface Bundle extends KubeObject {
  readonly manifests: readonly Manifest[];
  readonly error?: string;
  readonly revision?: string;
}

export function toBundle(configMap: DataObject, kinds: readonly Resource[]): Bundle {
  const {
    metadata: { name, namespace, resourceVersion, annotations },
    data = {},
  } = configMap;
  const metadata = { name, namespace, resourceVersion };
  const seal = annotations?.[ANNOTATIONS.files];
  try {
    const manifests = parseBundle(data, kinds);
    return {
      metadata,
      manifests,
      revision: getRevision(configMap),
      error: seal ? sealFault(seal, data) : 'It has no list of its files, and so may have lost one.',
    };
  } catch (error) {
    return { metadata, manifests: [], error: describeError(error) };
  }
}
