// Documents that a fleet does not read, but that were probably meant for it. Unknown documents are otherwise ignored, and a
// NodePool that is ignored by mistake would leave every guest.
import { distance } from 'fastest-levenshtein';
import { valueAt, type JsonObject } from '../core/base/json.ts';
import { ANNOTATIONS } from '../core/contract/names.ts';
import type { Document } from './document.ts';
import { USER_ANNOTATIONS } from './slips.ts';

export interface GroupKind {
  readonly group: string;
  readonly kind: string;
}

const OWN_GROUPS = ['hcp-karpenter.dev', 'karpenter.sh', 'karpenter.k8s.aws'];

const normalized = (text: string): string => text.normalize('NFKC').toLowerCase();

/** The key of a document that is this one but for its case or a typing error. */
const nearKey = (value: JsonObject, key: string): string | undefined =>
  Object.keys(value).find((each) => each !== key && distance(normalized(each), normalized(key)) <= 1);

/** Whether it has a pool's or a class's own fields. */
const hasKarpenterSpec = (value: JsonObject): boolean =>
  !!(valueAt(value, ['spec', 'template', 'spec', 'nodeClassRef']) ?? valueAt(value, ['spec', 'subnetSelectorTerms']));

/** A document without a kind is another tool's, unless the rest of it says otherwise. */
function reportMissingKind({ origin, group, value }: Document, known: readonly GroupKind[]): void {
  const misspelt = nearKey(value, 'kind');
  const isOurs = known.some((each) => each.group === group || each.kind === value[misspelt ?? '']);
  if (!isOurs && !hasKarpenterSpec(value) && !origin.isListItem) return;
  if (misspelt) origin.error('near-miss', [misspelt], undefined, 'Kubernetes does not know this key. Write kind.');
  else origin.error('near-miss', [], undefined, 'This document has no kind. Add its apiVersion and kind.');
}

/** The kinds that a fleet reads, and that this one may be a misspelling of. */
function meantKinds({ group, kind, value }: Document, known: readonly GroupKind[]): GroupKind[] {
  const isSuspect = !group || /karpenter/i.test(group) || hasKarpenterSpec(value) || kind === 'EC2NodeClass';
  return known.filter(
    (each) =>
      distance(normalized(each.kind), normalized(kind)) <= (group ? 2 : 0) &&
      (isSuspect || distance(each.group, normalized(group)) <= 3),
  );
}

/** Reports a document that carries one of our annotations, although nothing is done with it. Returns whether it does. */
export function reportUnreadAnnotation({ origin, value }: Pick<Document, 'origin' | 'value'>, why: string): boolean {
  // A waiver is about the document's warnings, so it has its effect there too.
  const key = USER_ANNOTATIONS.find(
    (each) => each !== ANNOTATIONS.allow && valueAt(value, ['metadata', 'annotations', each]) !== undefined,
  );
  if (key)
    origin.error(
      'near-miss',
      ['metadata', 'annotations', key],
      undefined,
      `This document has an annotation of hcp-karpenter's, but is not delivered: ${why}. Correct it, or remove the annotation.`,
    );
  return !!key;
}

/** `known` are the kinds that a fleet reads. */
export function reportNearMiss(document: Document, known: readonly GroupKind[]): void {
  const { origin, group, kind, value } = document;
  if (!kind) reportMissingKind(document, known);
  const meant = kind ? meantKinds(document, known) : [];
  const misspelt = meant.find((each) => each.group === group);
  if (misspelt) origin.error('near-miss', ['kind'], kind, `This kind is misspelt. Write ${misspelt.kind}.`);
  else if (meant.length) {
    const forms = meant.map((each) => `${each.kind} of ${each.group}`).join(', or ');
    origin.error(
      'near-miss',
      ['apiVersion'],
      value.apiVersion,
      `This apiVersion and kind do not go together. Write ${forms}.`,
    );
  }
  if (origin.hasErrors || reportUnreadAnnotation(document, 'a fleet does not read this kind')) return;
  if (OWN_GROUPS.includes(group) || known.some((each) => each.kind === kind))
    origin.warn(
      'ignored-document',
      ['kind'],
      kind,
      `A fleet has no kind of this name in ${group}, so the document is ignored. Correct or remove it.`,
    );
}
