import { planTags, type TagStep } from '../aws/discovery.ts';
import { Ec2 } from '../aws/ec2.ts';
import { count } from '../contract/failure.ts';
import { DISCOVERY_TAG } from '../contract/names.ts';
import { openFleet, pickClusters } from './fleet.ts';
import { note, print, printJson, progress, table } from './output.ts';

export async function run(
  directory: string,
  options: { cluster?: string; only?: string; apply?: boolean; json?: boolean },
): Promise<number> {
  const picked = pickClusters(openFleet(directory), options);
  const clusters = picked.filter(
    ({ id, platform }) =>
      platform.type === 'hosted' || note(`skipped ${id}: its MachineSets name its subnets and security groups`),
  );
  const [clients, promised] = [new Map<string, Ec2>(), new Map<string, string>()];
  const steps: (TagStep & { cluster: string })[] = [];
  const counter = progress(options.apply ? 'Tagging' : 'Looking', clusters.length);
  try {
    for (const { id, region, infraID } of clusters) {
      const ec2 = clients.get(region) ?? new Ec2(region);
      clients.set(region, ec2);
      const plan = await planTags(ec2, infraID, promised);
      if (options.apply)
        await ec2.tag(
          plan.flatMap(({ action, resource }) => (action === 'tag' ? [resource] : [])),
          DISCOVERY_TAG,
          infraID,
        );
      steps.push(...plan.map((step) => ({ cluster: id, ...step })));
      counter.tick();
    }
  } finally {
    counter.done();
  }
  const changes = steps.filter(({ action }) => action === 'tag').length;
  if (options.json) printJson({ applied: !!options.apply, changes, steps });
  else {
    print(
      table([
        ['CLUSTER', 'RESOURCE', 'ACTION', 'DETAIL'],
        ...steps.map(({ cluster, resource, action, detail }) => [cluster, resource, action, detail]),
      ]),
    );
    print(
      !changes
        ? 'Nothing to change.'
        : options.apply
          ? `Tagged ${count(changes, 'resource')}.`
          : `${count(changes, 'resource')} to tag. Run this again with --apply.`,
    );
  }
  return steps.some(({ action }) => action === 'missing') || (changes && !options.apply) ? 1 : 0;
}
