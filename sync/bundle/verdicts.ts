// The condition BundleApplied.
import { messageOf } from '../../core/base/errors.ts';
import { formatPath } from '../../core/base/json.ts';
import { count, listSome } from '../../core/base/text.ts';
import { ANNOTATIONS, NAMES } from '../../core/contract/names.ts';
import { NODE_POOLS } from '../../clients/kube/resources.ts';
import { isTenantKind } from '../ownership.ts';
import { bad, good, type Verdict } from '../verdict.ts';
import { Contested, CONTESTED_REMEDY } from '../write-guard.ts';
import { addedFields } from './compare.ts';
import type { BundlePlan, KindCache } from './plan.ts';

const RENDER_AGAIN = 'Render and sync it again, with the release that the agent runs.';

export const BUNDLE_MISSING = bad(
  'BundleMissing',
  `The ConfigMap ${NAMES.bundle} does not exist, so the guest is left as it is.`,
  "Sync the cluster's directory, with Kustomize.",
);

export const bundleInvalid = (error: string): Verdict =>
  bad(
    'BundleInvalid',
    `The ConfigMap ${NAMES.bundle} cannot be used, so the guest is left as it is. ${error}`,
    RENDER_AGAIN,
  );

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
  bad(
    'FieldInUse',
    `${title} is kept as it is, because the new one would lose ${listSome(fields)}.`,
    'Remove those fields, or go back to the newer karpenter.version.',
  );

export function applyFailed(title: string, error: unknown): Verdict {
  if (error instanceof Contested) return bad('FieldContested', error.message, CONTESTED_REMEDY);
  return bad(
    'ApplyFailed',
    `Cannot apply ${title}: ${messageOf(error)}`,
    'Correct the object in the fleet directory, or what refuses it in the guest.',
  );
}

export const retiringVerdict = (titles: readonly string[]): Verdict =>
  good('Retiring', `The bundle is applied. These have left it, and go once their nodes have: ${listSome(titles)}.`);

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
    return good('FieldsAdded', message, 'Add the field to the fleet directory, or remove it in the guest.');
  }
  return unsupported.length
    ? good('AppliedInPart', `${applied} It is too old for the admission policy.`)
    : good('Applied', applied);
}
