// Reads a team's own ValidatingAdmissionPolicy, or its binding.
import { canonical, valueAt } from '../../core/base/json.ts';
import { ADMISSION_API } from '../../core/contract/admission.ts';
import { ANNOTATIONS, PRODUCT } from '../../core/contract/names.ts';
import type { Document } from '../document.ts';
import { Targeted } from '../targeting.ts';
import { readParts, type GuestDocument } from './documents.ts';

/** A repository may also hold policies for the management cluster, so only one that says so goes to guests. */
export function readOwnPolicy(document: Document): GuestDocument | undefined {
  const { origin, kind, value } = document;
  if (valueAt(value, ['metadata', 'annotations', ANNOTATIONS.clusters]) === undefined) {
    origin.warn(
      'ignored-document',
      ['kind'],
      kind,
      `This is not delivered. To give it to guests, add the annotation ${ANNOTATIONS.clusters}, with '*' for all.`,
    );
    return undefined;
  }
  const { metadata, spec } = readParts(document, ADMISSION_API) ?? {};
  if (!metadata) return undefined;
  if (metadata.name.startsWith(PRODUCT))
    origin.error(
      'duplicate',
      ['metadata', 'name'],
      metadata.name,
      `Names that begin with ${PRODUCT} are taken. Choose another.`,
    );
  return new Targeted(document, `${kind} ${metadata.name}`, {
    manifest: canonical({ apiVersion: ADMISSION_API, kind, metadata, spec }),
  });
}
