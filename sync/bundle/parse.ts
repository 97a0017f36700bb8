import { loadAll } from 'js-yaml';
import { Failure, messageOf } from '../../contract/failure.ts';
import { isManifest, type Manifest, type StringMap } from '../../contract/json.ts';
import { DEFAULT_CLASS } from '../../contract/node-class.ts';
import type { Resource } from '../../kube/resources.ts';

/** The bundle's objects in the order of `kinds`. It is taken whole or not at all, since what it lacks gets pruned. */
export function parseBundle(files: StringMap, kinds: readonly Resource[]): Manifest[] {
  const rank = (manifest: Manifest): number =>
    kinds.findIndex(({ kind, apiVersion }) => kind === manifest.kind && apiVersion === manifest.apiVersion);
  const manifests = Object.entries(files).flatMap(([file, text]) => {
    let documents: unknown[];
    try {
      documents = loadAll(text).filter((each) => each !== null && each !== undefined);
    } catch (error) {
      throw new Failure(`${file} does not parse: ${messageOf(error).split('\n')[0]}`);
    }
    if (!documents.length) throw new Failure(`${file} is empty.`);
    if (!documents.every(isManifest))
      throw new Failure(`${file} holds a document that has no apiVersion, kind or name.`);
    const stranger = documents.find((each) => rank(each) < 0);
    if (stranger)
      throw new Failure(`${file} holds a ${stranger.kind} of ${stranger.apiVersion}, which this agent does not apply.`);
    return documents;
  });
  if (!manifests.some(({ kind, metadata }) => kind === 'EC2NodeClass' && metadata.name === DEFAULT_CLASS))
    throw new Failure('It lacks the EC2NodeClass default.');
  return manifests.sort((a, b) => rank(a) - rank(b));
}
