// Which subnets and security groups should carry a cluster's discovery tag.
import { clusterTag, DISCOVERY_TAG, INTERNAL_ELB_TAG } from '../../core/contract/names.ts';
import type { Ec2 } from './ec2.ts';

export interface TagStep {
  readonly resource: string;
  readonly action: 'tag' | 'tagged' | 'shared' | 'missing';
  readonly detail: string;
}

/**
 * Plans one cluster's tags. Clusters may share a subnet, which can carry only one value. So `promised` records, by
 * resource, the value that this run has already planned, and this function adds to it.
 */
export async function planTags(ec2: Ec2, infraID: string, promised: Map<string, string>): Promise<TagStep[]> {
  const subnets = (await ec2.subnets({ 'tag-key': [clusterTag(infraID)] })).filter(
    ({ tags }) => INTERNAL_ELB_TAG in tags,
  );
  const groups = await ec2.defaultSecurityGroups(infraID);
  const steps = [...subnets, ...groups].map(({ id: resource, tags }): TagStep => {
    const value = tags[DISCOVERY_TAG] ?? promised.get(resource);
    if (value === undefined) promised.set(resource, infraID);
    if (value === undefined || value === infraID)
      return { resource, action: value ? 'tagged' : 'tag', detail: `${DISCOVERY_TAG}=${infraID}` };
    return {
      resource,
      action: 'shared',
      detail: `keeps ${DISCOVERY_TAG}=${value}; the default class finds it without the tag`,
    };
  });
  if (!subnets.length)
    steps.push({
      resource: 'subnets',
      action: 'missing',
      detail: `none has the tags ${clusterTag(infraID)} and ${INTERNAL_ELB_TAG}; check the account, or tag the private subnets`,
    });
  if (!groups.length)
    steps.push({
      resource: 'security group',
      action: 'missing',
      detail: `none is named ${infraID}-default-sg; check the account, or wait for the control plane`,
    });
  return steps;
}
