// Changes to a cluster's files as the branch has them. The fleet directory cannot render these: it has the new state, or none.
import { Failure } from '../../core/base/errors.ts';
import { canonical, isObject, parseJson, prettyJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { readYaml, toYaml } from '../../core/base/yaml.ts';
import { fileDigest } from '../../core/contract/bundle.ts';
import { DRAIN_POLICY, DRAIN_WEBHOOK, drainPolicy } from '../../core/contract/drain-policy.ts';
import { CONFIG_KEY, NAMES } from '../../core/contract/names.ts';
import { INDEX_FILE, withIndex, type Unit } from '../../core/contract/tree.ts';

const KUSTOMIZATION = 'kustomization.yaml';
const ACCESS_FILE = 'management/access.yaml';
const PROBE_FILE = 'management/probe.yaml';

/** The unit with these files changed, or removed where there is no text. */
function withFiles(
  unit: Unit,
  changes: Record<string, string | undefined>,
  index: Pick<Unit, 'cluster' | 'revision'> = unit,
): Unit {
  const files = new Map(unit.files);
  for (const [name, text] of Object.entries({ ...changes, [INDEX_FILE]: undefined })) {
    if (text === undefined) files.delete(`${unit.dir}/${name}`);
    else files.set(`${unit.dir}/${name}`, text);
  }
  return withIndex(unit.dir, files, index);
}

function documentsOf({ dir, files }: Unit, name: string): JsonObject[] {
  const documents = readYaml(files.get(`${dir}/${name}`) ?? '');
  if (!documents?.length || !documents.every(isObject))
    throw new Failure(
      `${dir}/${name} on the branch is missing or damaged. Restore it, or publish this cluster with --only.`,
    );
  return documents;
}

/** Adds or removes a probe's objects. The revision stays, since nothing that the cluster runs on changes. */
export function withProbe(unit: Unit, manifests?: readonly Manifest[]): Unit {
  if (!manifests && !unit.files.has(`${unit.dir}/${PROBE_FILE}`)) return unit;
  const [kustomization = {}] = documentsOf(unit, KUSTOMIZATION);
  const others = (kustomization.resources as string[]).filter((each) => each !== PROBE_FILE);
  return withFiles(unit, {
    [KUSTOMIZATION]: toYaml([{ ...kustomization, resources: manifests ? [...others, PROBE_FILE] : others }]),
    [PROBE_FILE]: manifests && toYaml(manifests),
  });
}

function asDraining(manifest: Manifest): Manifest {
  const { kind, metadata, data } = manifest;
  if (kind === 'ConfigMap' && metadata.name === NAMES.agent) {
    const config = parseJson(String(valueAt(data, [CONFIG_KEY]))) as JsonObject;
    return { ...manifest, data: { [CONFIG_KEY]: prettyJson({ ...config, state: 'draining' }) } };
  }
  const policy = drainPolicy(true).find((each) => each.kind === kind && each.metadata.name === metadata.name);
  return policy ? { ...manifest, spec: canonical(policy.spec) } : manifest;
}

/** A standalone cluster without admission policies refuses claims by a webhook, which is there only during a drain. */
function drainingFile(name: string, manifests: readonly Manifest[]): Manifest[] {
  const needsWebhook = name === ACCESS_FILE && !manifests.some(({ metadata }) => metadata.name === DRAIN_POLICY);
  return [...manifests.map(asDraining), ...(needsWebhook ? [DRAIN_WEBHOOK] : [])];
}

/** The unit of a cluster that has left the fleet, as it would be with `state: draining`. */
export function drainingUnit(unit: Unit): Unit {
  const { dir, files, cluster } = unit;
  const names = ['management/operator.yaml', ACCESS_FILE].filter((name) => files.has(`${dir}/${name}`));
  const changed = Object.fromEntries(
    names.map((name) => [name, toYaml(drainingFile(name, documentsOf(unit, name).filter(isManifest)))]),
  );
  // The oldest stored directories have no revision.
  const revision = unit.revision && `r-${fileDigest(`${unit.revision} draining`)}`;
  const kustomization = files.get(`${dir}/${KUSTOMIZATION}`);
  return withFiles(
    unit,
    {
      ...changed,
      [KUSTOMIZATION]: unit.revision && revision ? kustomization?.replaceAll(unit.revision, revision) : kustomization,
    },
    { cluster: cluster && { ...cluster, state: 'draining' }, revision },
  );
}
