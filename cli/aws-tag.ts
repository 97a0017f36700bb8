import { partition } from 'es-toolkit';
import { planTags, type TagStep } from '../clients/aws/discovery.ts';
import { Ec2 } from '../clients/aws/ec2.ts';
import { count } from '../core/base/text.ts';
import { DISCOVERY_TAG } from '../core/contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { openFleet, pickClusters, type Picks } from './fleet.ts';
import { note, print, printJson, progress, table } from './output.ts';

interface Options extends Picks {
  readonly apply?: boolean;
  readonly json?: boolean;
}

type ClusterStep = TagStep & { cluster: string };

async function tagClusters(
  clusters: readonly Cluster[],
  apply: boolean,
  onCluster: () => void,
): Promise<ClusterStep[]> {
  const clients = new Map<string, Ec2>();
  const promised = new Map<string, string>();
  const steps: ClusterStep[] = [];
  for (const { id, region, infraID } of clusters) {
    const ec2 = clients.get(region) ?? new Ec2(region);
    clients.set(region, ec2);
    const plan = await planTags(ec2, infraID, promised);
    const untagged = plan.filter(({ action }) => action === 'tag').map(({ resource }) => resource);
    if (apply) await ec2.tag(untagged, DISCOVERY_TAG, infraID);
    steps.push(...plan.map((step) => ({ cluster: id, ...step })));
    onCluster();
  }
  return steps;
}

function summarizeReadiness(changes: number, applied: boolean, directory: string): string {
  if (!changes) return 'Nothing to change.';
  if (applied) return `Tagged ${count(changes, 'resource')}. Next: hcp-karpenter publish ${directory}`;
  return `${count(changes, 'resource')} to tag. Run this again with --apply.`;
}

export async function run(directory: string, options: Options): Promise<number> {
  const applied = !!options.apply;
  const picked = pickClusters(openFleet(directory), options);
  const [hosted, standalone] = partition(picked, ({ platform }) => platform.type === 'hosted');
  for (const { id } of standalone) note(`skipped ${id}: its MachineSets name its subnets and security groups`);
  const counter = progress(applied ? 'Tagging' : 'Looking', hosted.length);
  const steps = await tagClusters(hosted, applied, counter.tick).finally(counter.done);
  const changes = steps.filter(({ action }) => action === 'tag').length;
  if (options.json) printJson({ applied, changes, steps });
  else {
    const rows = steps.map(({ cluster, resource, action, detail }) => [cluster, resource, action, detail]);
    print(table([['CLUSTER', 'RESOURCE', 'ACTION', 'DETAIL'], ...rows]));
    print(summarizeReadiness(changes, applied, directory));
  }
  const workRemains = steps.some(({ action }) => action === 'missing') || (changes > 0 && !applied);
  return workRemains ? 1 : 0;
}
