// Writes live HostedClusters into a fleet directory.
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  canonical,
  isObject,
  omit,
  prettyJson,
  sameJson,
  valueAt,
  type JsonObject,
  type StringMap,
} from '../base/json.ts';
import { toYaml } from '../base/yaml.ts';
import { versionInTag } from '../contract/release.ts';
import type { Selector } from '../contract/selector.ts';
import { readDocuments } from '../inventory/document.ts';
import { listFiles, readText } from '../inventory/files.ts';
import { completedRelease, hostedSource, isReadAnnotation, readSpec, recordedVersions } from '../inventory/hosted.ts';
import { parseDocuments } from '../inventory/parse.ts';
import { Problems } from '../inventory/problems.ts';
import { HOSTED_CLUSTERS, type KubeObject } from '../kube/resources.ts';

export interface Imported {
  readonly cluster: string;
  readonly file: string;
  /** `kept`: it differs, but shares its file with other documents, or is there as a HostedControlPlane. */
  readonly action: 'added' | 'updated' | 'unchanged' | 'kept' | 'gone';
}

type Stored = { file: string; labels: StringMap; value: JsonObject; replaceable: boolean };

function storedClusters(root: string): Map<string, Stored> {
  const problems = new Problems();
  const found = new Map<string, Stored>();
  for (const file of listFiles(root, problems)) {
    const documents = readDocuments(root, file, problems);
    for (const document of documents.filter(
      ({ group, kind }) => group === 'hypershift.openshift.io' && /^Hosted(Cluster|ControlPlane)$/.test(kind),
    )) {
      const source = hostedSource(document);
      const isCluster = document.kind === HOSTED_CLUSTERS.kind;
      if (!source || (found.has(source.id) && !isCluster)) continue;
      const alone = documents.length === 1 && parseDocuments(readText(join(root, file))).filter(Boolean).length === 1;
      found.set(source.id, { file, labels: source.labels, value: document.value, replaceable: isCluster && alone });
    }
  }
  problems.settle();
  return found;
}

/** The status is kept only where it says more than the spec: during an upgrade, and for a release without a version tag. */
function reducedStatus(live: JsonObject): JsonObject | undefined {
  const completed = completedRelease(live);
  const desired = valueAt(live, ['spec', 'release', 'image']);
  const controlPlane = (valueAt(live, ['spec', 'controlPlaneRelease', 'image']) ?? desired) as string;
  const version = versionInTag(controlPlane) ? undefined : recordedVersions(live).get(controlPlane);
  const history: JsonObject[] = [];
  if (version) history.push({ image: controlPlane, version });
  if (completed && completed !== desired) history.push({ state: 'Completed', image: completed });
  return history.length ? { version: { history } } : undefined;
}

/**
 * The live object, cut down to the fields that a fleet reads. Annotations in the stored file are kept, since the user
 * may have added them, except for HyperShift's own, which follow the live object.
 */
function reduced(live: KubeObject & JsonObject, stored?: JsonObject): JsonObject {
  const { name, namespace, labels, annotations = {} } = live.metadata;
  const held = valueAt(stored, ['metadata', 'annotations']);
  const own = omit(
    isObject(held) ? held : {},
    (key) => isReadAnnotation(key) && key.includes('hypershift.openshift.io/'),
  );
  const merged = { ...omit(annotations, (key) => !isReadAnnotation(key)), ...own };
  const spec = readSpec(live);
  const metadata = { name, namespace, labels, annotations: Object.keys(merged).length ? merged : undefined };
  return canonical({
    apiVersion: HOSTED_CLUSTERS.apiVersion,
    kind: HOSTED_CLUSTERS.kind,
    metadata,
    spec: { ...spec, autoNode: valueAt(live, ['spec', 'autoNode']) },
    status: reducedStatus(live),
  });
}

/** `isGone` says whether a cluster of the directory that is not among `live` has been deleted, or was just not asked for. */
export function importClusters(root: string, live: readonly (KubeObject & JsonObject)[], isGone: Selector): Imported[] {
  mkdirSync(root, { recursive: true });
  const stored = storedClusters(root);
  const results = live.map((object): Imported => {
    const cluster = `${object.metadata.namespace}/${object.metadata.name}`;
    const before = stored.get(cluster);
    stored.delete(cluster);
    const file = before?.file ?? `clusters/${cluster}.yaml`;
    const path = join(root, file);
    const wanted = reduced(object, before?.value);
    if (before && sameJson(wanted, before.value)) return { cluster, file, action: 'unchanged' };
    if (before ? !before.replaceable : existsSync(path)) return { cluster, file, action: 'kept' };
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, /\.json$/i.test(file) ? prettyJson(wanted) : toYaml([wanted]));
    renameSync(`${path}.new`, path);
    return { cluster, file, action: before ? 'updated' : 'added' };
  });
  const gone = [...stored].filter(([id, { labels }]) => isGone({ id, labels }));
  return [...results, ...gone.map(([cluster, { file }]): Imported => ({ cluster, file, action: 'gone' }))];
}
