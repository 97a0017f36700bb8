// The hosted clusters that a fleet directory has already.
import { join } from 'node:path';
import type { JsonObject, StringMap } from '../../core/base/json.ts';
import type { Selectable } from '../../core/contract/selector.ts';
import { classifyDocuments } from '../../inventory/classify.ts';
import { listFiles, readText } from '../../inventory/files.ts';
import { hostedSource } from '../../inventory/hosted.ts';
import { parseDocuments } from '../../inventory/parse.ts';
import { placeSource } from '../../inventory/placement.ts';
import { Problems } from '../../inventory/problems.ts';
import { readDocuments } from '../../inventory/read-documents.ts';
import { HOSTED_CLUSTERS } from '../../clients/kube/resources.ts';

export interface StoredCluster extends Selectable {
  readonly managementCluster: string;
  /** Whether its own file says which management cluster it is on. */
  readonly recorded: boolean;
  readonly infraID: unknown;
  readonly file: string;
  /** Its HostedCluster, if that is all that its file holds. */
  readonly own?: { readonly value: JsonObject; readonly text: string };
  readonly value: JsonObject;
}

export interface StoredFleet {
  readonly clusters: readonly StoredCluster[];
  readonly contexts?: StringMap;
}

/** Only the files' syntax and the clusters' names have to be right: an import may be what mends the rest. */
export function storedFleet(root: string): StoredFleet {
  const problems = new Problems();
  const found = new Map<string, Pick<StoredCluster, 'own' | 'value'>>();
  for (const file of listFiles(root, problems)) {
    const documents = readDocuments(root, file, problems);
    for (const document of documents.filter(
      ({ group, kind }) => group === 'hypershift.openshift.io' && /^Hosted(Cluster|ControlPlane)$/.test(kind),
    )) {
      if (!hostedSource(document)) continue;
      const { value, origin, kind } = document;
      const text = readText(join(root, file));
      const alone = documents.length === 1 && parseDocuments(text).filter(Boolean).length === 1;
      found.set(origin.key, { value, own: alone && kind === HOSTED_CLUSTERS.kind ? { value, text } : undefined });
    }
  }
  problems.settle();
  const documents = classifyDocuments(root, new Problems());
  const spec = documents.fleet?.spec ?? { defaults: {}, overrides: [] };
  const clusters = documents.sources.flatMap((source) => {
    const document = found.get(source.origin.key);
    if (!document) return [];
    const { id, labels, managementCluster } = placeSource(source, { documents, spec });
    return [
      {
        ...document,
        id,
        labels,
        managementCluster,
        recorded: !!source.recordedOn,
        infraID: source.infraID,
        file: source.origin.file,
      },
    ];
  });
  return { clusters, contexts: spec.gitops?.contexts };
}
