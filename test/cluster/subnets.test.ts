import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { newVpc } from '../support/aws.ts';
import { nodeClass } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { faultyProxy } from '../support/proxy.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite("a private cluster's subnets", SERVER_PROGRAMS);
const resolve = ({ guest }, name, ids) =>
  guest.setStatus(ref('EC2NodeClass', name), { subnets: ids.map((id) => ({ id, zone: 'us-east-1a' })) });
const published = (cluster) => cluster.management.get(cluster.here('ConfigMap', 'karpenter-subnets'));
const lists = (cluster, ids) =>
  until(`the subnets ${ids}`, async () => (await published(cluster)).data.subnetIDs === JSON.stringify(ids.toSorted()));

test("publishes those of every class that EC2 shows in the cluster's VPC, and keeps the list while EC2 is down", async () => {
  const [vpc, other, aws] = [await newVpc(), await newVpc(), await faultyProxy(process.env.AWS_ENDPOINT_URL)];
  const [a, b, c, foreign] = [await vpc.subnet(), await vpc.subnet(), await vpc.subnet(), await other.subnet()];
  const controlPlane = {
    platform: { aws: { endpointAccess: 'PublicAndPrivate', cloudProviderConfig: { vpc: vpc.id } } },
  };
  const cluster = await running({ controlPlane, agent: { env: { AWS_ENDPOINT_URL: aws.url } } });
  await cluster.guest.create(nodeClass('tenant'));
  await resolve(cluster, 'default', [a]);
  await resolve(cluster, 'tenant', [a, b, foreign, 'subnet-0dead000000000000', 'junk']);
  await lists(cluster, [a, b]);
  assert.match((await cluster.condition('SubnetsPublished', 'PublishedInPart')).message, foreign);
  assert.is((await published(cluster)).metadata.labels['hypershift.openshift.io/managed-by'], 'karpenter');

  aws.down();
  await resolve(cluster, 'tenant', [c]);
  await cluster.condition('SubnetsPublished', 'RequestFailed');
  await lists(cluster, [a, b]);
  await aws.up();
  await lists(cluster, [a, c]);
});

test('finds the VPC by the default security group, and publishes nothing for a public cluster', async () => {
  const [vpc, cluster] = [await newVpc(), await reconciled()];
  const subnet = await vpc.subnet();
  await vpc.group(`${cluster.infraID}-default-sg`);
  await resolve(cluster, 'default', [subnet]);
  await cluster.agent.passes('subnets');
  assert.is(await published(cluster), undefined);
  await cluster.management.patch(cluster.controlPlane, { spec: { platform: { aws: { endpointAccess: 'Private' } } } });
  await lists(cluster, [subnet]);
});

test.run();
