// An API server erases a field that its CRD no longer has, the next time that the object is written. So a CRD of an
// older Karpenter is applied only while no object uses what it lacks.
import { formatPath, isObject, type Path } from '../../core/base/json.ts';
import type { Crd } from '../../core/karpenter/crds.ts';
import { fieldSchema, type Schema } from '../../core/karpenter/schema.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/resources.ts';
import { formatTitle } from './ownership.ts';

/** The paths of the values that this schema would drop, or no longer allow. */
function lostPaths(schema: Schema, value: unknown, path: Path): Path[] {
  if (schema.enum && !schema.enum.includes(value)) return [path];
  if (Array.isArray(value)) return value.flatMap((item, i) => lostPaths(schema.items ?? {}, item, [...path, i]));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const child = fieldSchema(schema, key);
    return child ? lostPaths(child, inner, [...path, key]) : [[...path, key]];
  });
}

/** The fields in use that applying this CRD would lose, each with its object. `leaving` names objects about to be pruned. */
export async function fieldsAtRisk(client: KubeClient, { spec }: Crd, leaving: readonly string[]): Promise<string[]> {
  const { group, names, versions } = spec;
  const schema = versions[0]?.schema.openAPIV3Schema.properties?.spec ?? {};
  const resource = { apiVersion: `${group}/${versions[0]?.name}`, kind: names.kind, plural: String(names.plural) };
  const atRisk: string[] = [];
  for await (const { items } of client.pages<KubeObject & { spec?: unknown }>(resource)) {
    for (const object of items) {
      const title = formatTitle(names.kind, object.metadata);
      if (!leaving.includes(title))
        atRisk.push(...lostPaths(schema, object.spec, ['spec']).map((path) => `${formatPath(path)} of ${title}`));
    }
  }
  return atRisk;
}
