// The Terraform module, by OpenTofu and the real AWS provider, against moto.
import { join } from 'node:path';
import { GetRoleCommand, GetRolePolicyCommand, IAMClient } from '@aws-sdk/client-iam';
import * as assert from 'uvu/assert';
import { output } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { find } from '../rig/tools.ts';
import { AWS_KEYS, clientOptions } from '../support/aws.ts';
import { ACCOUNT, cli, fleet, fleetDir, hostedCluster, writeFiles } from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('the Terraform module', SERVER_PROGRAMS);

async function openTofu(module) {
  // conda-forge files the provider under Terraform's registry, and OpenTofu would look under its own.
  const cwd = writeFiles({
    'main.tf.json': module.replace('"hashicorp/aws"', '"registry.terraform.io/hashicorp/aws"'),
  });
  const env = {
    ...AWS_KEYS,
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: process.env.AWS_ENDPOINT_URL,
  };
  const tofu = (...args) => output('tofu', [...args, '-no-color'], { cwd, env });
  await tofu('init', `-plugin-dir=${join(find('tofu'), '../../plugins')}`);
  return tofu;
}

test('is valid, and makes the roles and queues of a fleet in two regions', ['stress', 'tofu'], async () => {
  const roleARN = `arn:aws:iam::${ACCOUNT}:role/platform/\${CLUSTER_NAME}-tofu`;
  const west = hostedCluster('west', { spec: { platform: { aws: { region: 'us-west-2' } } } });
  const dir = fleetDir(
    fleet({ karpenter: { roleARN, interruptionQueue: '${CLUSTER_NAME}-tofu' } }),
    hostedCluster('east'),
    west,
  );
  const iam = async (...flags) => (await cli(['aws', 'iam', dir, ...flags])).stdout;
  const single = await openTofu(await iam('--cluster', 'clusters/east', '--format', 'terraform'));
  assert.match(await single('validate'), 'The configuration is valid');

  const tofu = await openTofu(await iam('--all', '--format', 'terraform', '--permissions-boundary', 'boundary'));
  assert.match(await tofu('apply', '-auto-approve', '-parallelism=30'), 'Resources: 12 added');
  const client = new IAMClient(clientOptions());
  const { Role } = await client.send(new GetRoleCommand({ RoleName: 'west-x1-tofu' }));
  const { PolicyDocument } = await client.send(
    new GetRolePolicyCommand({ RoleName: Role.RoleName, PolicyName: 'karpenter' }),
  );
  assert.equal(
    [Role.Arn, Role.PermissionsBoundary.PermissionsBoundaryArn],
    [`arn:aws:iam::${ACCOUNT}:role/platform/west-x1-tofu`, `arn:aws:iam::${ACCOUNT}:policy/boundary`],
  );
  const sids = ({ Statement }) => Statement.map(({ Sid }) => Sid).sort();
  assert.equal(
    sids(JSON.parse(decodeURIComponent(PolicyDocument))),
    sids(JSON.parse(await iam('--cluster', 'clusters/west'))),
  );
});

test.run();
