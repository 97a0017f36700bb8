import * as sdk from '@aws-sdk/client-ec2';
import { AMIS } from '../rig/moto.ts';
import { defer } from './cleanup.ts';

export const AWS_KEYS = { AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
export const clientOptions = (region = 'us-east-1') => ({
  region,
  endpoint: process.env.AWS_ENDPOINT_URL,
  credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
});
export const ec2 = (action, input) => new sdk.EC2Client(clientOptions()).send(new sdk[`${action}Command`](input));

const tagged = (ResourceType, tags) =>
  Object.keys(tags).length
    ? [{ ResourceType, Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) }]
    : undefined;
export const karpenterTags = (infraID) => ({
  [`kubernetes.io/cluster/${infraID}`]: 'owned',
  'karpenter.sh/nodepool': 'general',
});
export const privateTags = (infraID) => ({
  [`kubernetes.io/cluster/${infraID}`]: 'owned',
  'kubernetes.io/role/internal-elb': '1',
});

/** The instance ends with the test. Tests share moto, and a later cluster with the same infraID would wait for it in its teardown. */
export async function launchInstance(tags, SubnetId) {
  const { Instances } = await ec2('RunInstances', {
    ImageId: AMIS.amd64,
    InstanceType: 'm5.large',
    SubnetId,
    MinCount: 1,
    MaxCount: 1,
    TagSpecifications: tagged('instance', tags),
  });
  const [{ InstanceId: id, PrivateDnsName: name, PrivateIpAddress: address }] = Instances;
  defer(() => terminateInstance(id));
  return { id, name, address };
}

/** moto fails the second of two terminations that overlap, where EC2 takes both. */
export const terminateInstance = (id) =>
  ec2('TerminateInstances', { InstanceIds: [id] }).catch((error) => {
    if (!/^Invalid(Attachment|Volume)\.NotFound$/.test(error.name)) throw error;
  });

export const instanceState = async (id) =>
  (await ec2('DescribeInstances', { InstanceIds: [id] })).Reservations[0].Instances[0].State.Name;

export async function newVpc() {
  const { VpcId } = (await ec2('CreateVpc', { CidrBlock: '10.0.0.0/16' })).Vpc;
  let subnets = 0;
  return {
    id: VpcId,
    subnet: async (tags = {}) =>
      (
        await ec2('CreateSubnet', {
          VpcId,
          CidrBlock: `10.0.${subnets++}.0/24`,
          TagSpecifications: tagged('subnet', tags),
        })
      ).Subnet.SubnetId,
    group: async (name) =>
      (
        await ec2('CreateSecurityGroup', {
          VpcId,
          GroupName: name,
          Description: name,
          TagSpecifications: tagged('security-group', { Name: name }),
        })
      ).GroupId,
  };
}

/** Answers a request at a proxy as EC2, or as STS, does when it refuses. */
export function refuse(response, status, code, sts = false) {
  const error = `<Error><Code>${code}</Code><Message>Refused.</Message></Error>`;
  response
    .writeHead(status, { 'content-type': 'text/xml' })
    .end(sts ? `<ErrorResponse>${error}</ErrorResponse>` : `<Response><Errors>${error}</Errors></Response>`);
  return true;
}
