// The changes that are never published, whatever the flags.
import { listSome } from '../../core/base/text.ts';
import { isSameImage, karpenterVersionInTag } from '../../core/contract/image.ts';
import { NAMES, VERSION } from '../../core/contract/names.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import { refuseMovingDefaults } from './moving-defaults.ts';
import type { Sides } from './node-setup.ts';
import type { UnitChange } from './unit-change.ts';

/** A cluster that the branch has and the fleet keeps. */
interface Continuing extends Sides {
  readonly change: UnitChange;
  readonly before: ClusterEntry;
  readonly after: ClusterEntry;
}

interface Rule {
  readonly isBroken: (cluster: Continuing) => boolean;
  /** `first` is the first of the clusters that `names` lists. */
  readonly message: (names: string, first: Continuing) => string;
}

function keepsImage({ old, now }: Sides, deployment: string): boolean {
  const before = old.getImage(deployment);
  return !!before && isSameImage(before, now.getImage(deployment) ?? '');
}

const SECOND_TREE: Rule = {
  isBroken: ({ change }) => change.formerly?.otherTree !== undefined,
  message(names, { change }) {
    const path = change.formerly?.otherTree;
    return (
      `The branch already has ${names} in the tree ${path ? `under ${path}` : 'at its root'}, and this would publish a second tree, in which no removal or replacement shows. ` +
      `Set gitops.path back to ${JSON.stringify(path)}. To move the tree, copy it to the new path on the branch first.`
    );
  },
};

const OTHER_REGION: Rule = {
  isBroken: ({ old: { config: old }, now: { config: now } }) =>
    !!old && old.infraID === now?.infraID && old.region !== now.region,
  message: (names, { old, now }) =>
    `The region of ${names} would change from ${old.config?.region} to ${now.config?.region}. A cluster cannot change its region, and Karpenter would lose sight of every instance. Correct the region in the cluster's file.`,
};

const SAME_AGENT: Rule = {
  isBroken: (cluster) =>
    cluster.before.packageVersion !== cluster.after.packageVersion && keepsImage(cluster, NAMES.agent),
  message: (names, { now }) =>
    `Another version of hcp-karpenter rendered ${names}, and images.agent is still ${now.getImage(NAMES.agent)}. An agent works only with the files of its own version. ` +
    `Give the image the tag \${VERSION}, which the command migrate does, and build it from hcp-karpenter ${VERSION}.`,
};

const SAME_KARPENTER: Rule = {
  isBroken(cluster) {
    const { old, now } = cluster;
    if (old.config?.karpenterVersion === now.config?.karpenterVersion) return false;
    const running = karpenterVersionInTag(old.getImage(NAMES.karpenter) ?? '') ?? old.config?.karpenterVersion;
    return running !== now.config?.karpenterVersion && keepsImage(cluster, NAMES.karpenter);
  },
  message: (names, { now }) =>
    `karpenter.version becomes ${now.config?.karpenterVersion} in ${names}, but images.karpenter is still the same image, so the old Karpenter would go on running. Change its tag or digest too.`,
};

const FUTURE_RENEWAL: Rule = {
  isBroken: ({ now }) => Date.parse(now.config?.replacement?.notBefore ?? '') > Date.now(),
  message: (names, { now }) =>
    `replacement.notBefore of ${names} is ${now.config?.replacement?.notBefore}, which is still to come. It would pass every ring unseen, and then replace nodes everywhere at once. Give a time that has passed, and use replacement.windows to say when nodes go.`,
};

/** A message for each reason why these changes cannot be published. */
export function findRefusals(plans: readonly ClusterPlan[]): string[] {
  const clusters = plans.flatMap(({ change, sides }): Continuing[] => {
    const before = change.before ?? change.formerly?.entry;
    return sides && before && change.after ? [{ ...sides, change, before, after: change.after }] : [];
  });
  const broken = [SECOND_TREE, OTHER_REGION, SAME_AGENT, SAME_KARPENTER, FUTURE_RENEWAL].flatMap(
    ({ isBroken, message }) => {
      const own = clusters.filter(isBroken);
      return own[0] ? [message(listSome(own.map(({ change }) => change.subject)), own[0])] : [];
    },
  );
  const rerendered = clusters.map(({ change: { subject, defaulted = [] }, before, after, old }) => ({
    name: subject,
    defaulted,
    before,
    after,
    stored: () => old,
  }));
  const lost = plans.flatMap(({ change }) => change.lostCustomization ?? []).slice(0, 5);
  return [...lost, ...broken, ...refuseMovingDefaults(rerendered)];
}
