import { valueAt, type JsonObject, type StringMap } from './json.ts';

/** A Kubernetes object as it is written in a file. */
export interface Manifest extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: StringMap; annotations?: StringMap };
  spec?: JsonObject;
}

export function isManifest(value: unknown): value is Manifest {
  const identity = [['apiVersion'], ['kind'], ['metadata', 'name']];
  return identity.every((path) => typeof valueAt(value, path) === 'string');
}

/** The resource of a kind whose plural is regular. */
export const pluralizeKind = (kind: string): string => `${kind.toLowerCase()}s`.replace(/ys$/, 'ies');
