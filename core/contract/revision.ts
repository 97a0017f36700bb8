import type { StringMap } from '../base/json.ts';
import { ANNOTATIONS } from './names.ts';

/** The revision that Kustomize put on a management object. Absent on objects from a user's own cdk8s app. */
export const getRevision = (object?: { metadata: { annotations?: StringMap } }): string | undefined =>
  object?.metadata.annotations?.[ANNOTATIONS.revision];
