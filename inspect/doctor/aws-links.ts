// The links that ask AWS, with Karpenter's own role.
import { AwsFailure, imageFault, type Filters, type Tagged } from '../../clients/aws/ec2.ts';
import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { fail, pass, type Link } from './link.ts';

type Term = { id?: string; name?: string; tags?: StringMap };

export const roleAssumable: Link = async (snapshot) => {
  const { id, roleARN } = snapshot.cluster;
  try {
    await snapshot.ec2();
    return pass(`${roleARN} can be assumed.`);
  } catch (error) {
    if (!(error instanceof AwsFailure) || error.kind !== 'denied') throw error;
    return fail(error.message, `Compare the role with: hcp-karpenter aws iam DIR --cluster ${id} --format trust`);
  }
};

export const amiExists: Link = async (snapshot) => {
  const { architectures } = snapshot.cluster.settings.nodes;
  const classes = await snapshot.classes();
  const pairs = classes.map(({ metadata, spec }) => ({
    name: metadata.name,
    ids: ((spec?.amiSelectorTerms ?? []) as Term[]).flatMap(({ id }) => id ?? []),
  }));
  const bare = pairs.filter(({ ids }) => ids.length < architectures.length).map(({ name }) => name);
  if (!classes.length || bare.length)
    return fail(
      `An AMI is missing from: ${listSome(bare) || 'the guest, which has no class'}.`,
      'See the link boot-data.',
    );
  const images = await (await snapshot.ec2()).images([...new Set(pairs.flatMap(({ ids }) => ids))]);
  const fault = pairs
    .flatMap(({ ids }) => architectures.map((architecture, i) => imageFault(ids[i] ?? '', architecture, images)))
    .find(Boolean);
  return fault
    ? fail(fault.message, "Check the release's image for this region.")
    : pass(`EC2 has ${listSome(images.map(({ id }) => id))}.`);
};

/** The EC2 filters for a selector term. They may match too much, because EC2 cannot require several tag keys at once. */
function toFilters({ id, name, tags = {} }: Term, idFilter: string): Filters {
  if (id) return { [idFilter]: [id] };
  if (name) return { 'group-name': [name] };
  const exact = Object.entries(tags).filter(([, value]) => value !== '*');
  if (!exact.length) return { 'tag-key': Object.keys(tags) };
  return Object.fromEntries(exact.map(([key, value]) => [`tag:${key}`, [value]]));
}

async function anyTermMatches(terms: readonly Term[], find: (term: Term) => Promise<Tagged[]>): Promise<boolean> {
  for (const term of terms) {
    const keys = Object.keys(term.tags ?? {});
    if ((await find(term)).some(({ tags }) => keys.every((key) => key in tags))) return true;
  }
  return false;
}

export function selectorsMatch(field: string, what: 'subnets' | 'securityGroups', idFilter: string): Link {
  return async (snapshot) => {
    const classes = await snapshot.classes();
    const ec2 = await snapshot.ec2();
    if (!classes.length) throw new Failure('The guest has no class.');
    const unmatched: string[] = [];
    for (const { metadata, spec } of classes) {
      const terms = (spec?.[field] ?? []) as Term[];
      if (!(await anyTermMatches(terms, (term) => ec2[what](toFilters(term, idFilter))))) unmatched.push(metadata.name);
    }
    return unmatched.length
      ? fail(
          `${field} match nothing in: ${listSome(unmatched)}.`,
          'Run hcp-karpenter aws tag, or correct the selectors.',
        )
      : pass(`${field} match in every class.`);
  };
}

export const instancesClaimed: Link = async (snapshot) => {
  const instances = await (await snapshot.ec2()).karpenterInstances(snapshot.cluster.infraID);
  const claimed = new Set((await snapshot.claims()).map(({ instance }) => instance));
  const ids = instances.map(({ id }) => id).filter((id) => !claimed.has(id));
  return ids.length
    ? fail(
        `Without a NodeClaim: ${listSome(ids, 20)}.`,
        'A running Karpenter terminates these within minutes. If they stay, terminate them.',
      )
    : pass('Every instance has a NodeClaim.');
};
