// The condition BundleApplied.
import { describeError } from '../../core/base/errors.ts';
import { formatPath } from '../../core/base/json.ts';
import { count, listSome } from '../../core/base/text.ts';
import { ANNOTATIONS, NAMES } from '../../core/contract/names.ts';
import { CRDS, NODE_POOLS } from '../../clients/kube/resources.ts';
import { isTenantKind } from '../../clients/guest/ownership.ts';
import { bad, healthy, warning, type Verdict } from '../verdict.ts';
import { Contested } from '../write-guard.ts';
import { addedFields } from '../../clients/guest/compare.ts';
import type { BundlePlan, KindCache, Stuck } from './plan.ts';

export const BUNDLE_MISSING = bad(
  'BundleMissing',
  `The ConfigMap ${NAMES.bundle} does not exist, so the guest is left as it is.`,
);

export const bundleInvalid = (error: string): Verdict =>
  bad('BundleInvalid', `The ConfigMap ${NAMES.bundle} cannot be used, so the guest is left as it is. ${error}`);

export function nameTaken(titles: readonly string[]): Verdict {
  const [title = ''] = titles;
  const [kind = '', ...place] = title.split('/');
  const name = place.pop();
  const resource = kind === NODE_POOLS.kind ? 'nodepools.karpenter.sh' : kind.toLowerCase();
  const annotate = [
    'kubectl annotate --overwrite',
    ...place.map((namespace) => `-n ${namespace}`),
    resource,
    name,
    `${ANNOTATIONS.created}=${title}`,
  ];
  return bad(
    'NameTaken',
    `Someone else made ${listSome(titles)}, so the fleet's object of that name is not applied.`,
    `Rename the fleet's. Or hand the object over, which may replace its nodes, by running this in the guest: ${annotate.join(' ')}`,
  );
}

export const fieldsInUse = (title: string, fields: readonly string[]): Verdict =>
  bad('FieldInUse', `${title} is kept as it is, because the new one would lose ${listSome(fields)}.`);

export function applyFailed(title: string, error: unknown): Verdict {
  if (error instanceof Contested) return bad('FieldContested', error.message);
  return bad('ApplyFailed', `Cannot apply ${title}: ${describeError(error)}`);
}

/** For objects of the bundle that someone has deleted, and that a finalizer holds. */
export function deletionStuck([first, ...others]: readonly [Stuck, ...Stuck[]]): Verdict {
  const { title, finalizers } = first;
  const also = others.length ? ` So are ${listSome(others.map((each) => each.title))}.` : '';
  const remedy = title.startsWith(CRDS.kind)
    ? 'Deleting a CRD deletes every object of its kind, and it goes only after the last. List those in the guest, and see why Karpenter does not finish them. The agent then creates the CRD again.'
    : 'It goes once no node uses it, or once that finalizer is removed. The agent then creates it again.';
  return bad(
    'DeletionStuck',
    `${title} is being deleted in the guest, and is held by ${listSome(finalizers) || 'a finalizer'}.${also}`,
    remedy,
  );
}

/** The verdict once nothing is left to write, and nothing has failed or waits. */
export function settledVerdict({ deliverable, unsupported }: BundlePlan<KindCache>): Verdict {
  const applied = `The guest has ${count(deliverable.length, 'object')} of the bundle.`;
  const added = deliverable.flatMap(({ title, manifest, cache }) => {
    const live = isTenantKind(manifest.kind)
      ? cache.get(manifest.metadata.name, manifest.metadata.namespace)
      : undefined;
    return live
      ? addedFields(live, manifest).map(({ path, manager }) => `${formatPath(path)} of ${title} (by ${manager})`)
      : [];
  });
  if (added.length) {
    const message = `${applied} Others have added ${listSome(added)}. Taking that away could replace nodes, so it stays.`;
    return warning('FieldsAdded', message);
  }
  return unsupported.length
    ? healthy('AppliedInPart', `${applied} It is too old for the admission policy.`)
    : healthy('Applied', applied);
}
