// What Karpenter and the agent need in AWS, held to one cluster, one region, its node roles and its queue.
import { minorOf } from './releases.ts';

export interface Statement {
  Sid: string;
  Effect: 'Allow';
  Action: string[];
  Resource: string[];
  Condition?: Record<string, Record<string, string | string[]>>;
}

export interface IamScope {
  readonly version: string;
  readonly partition: string;
  readonly account: string;
  readonly region: string;
  readonly clusterName: string;
  readonly nodeRoles: readonly string[];
  readonly queue?: string;
}

type Condition = Statement['Condition'];

const allow = (
  Sid: string,
  service: string,
  actions: string[],
  Resource: string[],
  Condition?: Condition,
): Statement => ({
  Sid,
  Effect: 'Allow',
  Action: actions.map((action) => `${service}:${action}`),
  Resource,
  Condition,
});

/** The resource, or the request, has this cluster's tag and one of Karpenter's. */
function tagged(clusterName: string, where: ('Resource' | 'Request')[], key: string): NonNullable<Condition> {
  const each = (tag: string, value: string): Record<string, string> =>
    Object.fromEntries(where.map((side) => [`aws:${side}Tag/${tag}`, value]));
  return { StringEquals: each(`kubernetes.io/cluster/${clusterName}`, 'owned'), StringLike: each(key, '*') };
}

function compute({ version, partition, region, clusterName }: IamScope): Statement[] {
  const minor = minorOf(version);
  // Any account: a shared VPC's subnets belong to another, and images and snapshots name none.
  const arns = (...types: string[]): string[] =>
    types.map((type) => `arn:${partition}:ec2:${region}:${/^(image|snapshot)$/.test(type) ? '' : '*'}:${type}/*`);
  const [own, asked] = [
    tagged(clusterName, ['Resource'], 'karpenter.sh/nodepool'),
    tagged(clusterName, ['Request'], 'karpenter.sh/nodepool'),
  ];
  const launch = ['RunInstances', 'CreateFleet'];
  const create = [...launch, 'CreateLaunchTemplate'];
  const made = arns('fleet', 'instance', 'volume', 'network-interface', 'launch-template', 'spot-instances-request');
  const since = (first: number, ...names: string[]): string[] => (minor >= first ? names : []);
  const reads = [
    'Images',
    'Instances',
    'InstanceTypeOfferings',
    'InstanceTypes',
    'LaunchTemplates',
    'SecurityGroups',
    'SpotPriceHistory',
    'Subnets',
  ];
  const newer = [
    ...(minor === 0 ? ['AvailabilityZones'] : []),
    ...since(3, 'CapacityReservations'),
    ...since(10, 'InstanceStatus', 'PlacementGroups'),
  ];
  return [
    allow(
      'LaunchFrom',
      'ec2',
      launch,
      arns(
        'image',
        'snapshot',
        'security-group',
        'subnet',
        ...since(3, 'capacity-reservation'),
        ...since(10, 'placement-group'),
      ),
    ),
    allow('LaunchFromOwnTemplates', 'ec2', launch, arns('launch-template'), own),
    allow('CreateTagged', 'ec2', create, made, asked),
    allow('TagAtCreation', 'ec2', ['CreateTags'], made, {
      ...asked,
      StringEquals: { ...asked.StringEquals, 'ec2:CreateAction': create },
    }),
    allow('TagOwnInstances', 'ec2', ['CreateTags'], arns('instance'), {
      ...own,
      StringEqualsIfExists: { 'aws:RequestTag/eks:eks-cluster-name': clusterName },
      'ForAllValues:StringEquals': { 'aws:TagKeys': ['eks:eks-cluster-name', 'karpenter.sh/nodeclaim', 'Name'] },
    }),
    allow('DeleteOwn', 'ec2', ['TerminateInstances', 'DeleteLaunchTemplate'], arns('instance', 'launch-template'), own),
    allow(
      'ReadRegion',
      'ec2',
      [...reads, ...newer].sort().map((name) => `Describe${name}`),
      ['*'],
      { StringEquals: { 'aws:RequestedRegion': region } },
    ),
    allow('ReadPublicParameters', 'ssm', ['GetParameter'], [`arn:${partition}:ssm:${region}::parameter/aws/service/*`]),
    allow('ReadPrices', 'pricing', ['GetProducts'], ['*']),
  ];
}

function identity({ version, partition, account, clusterName, nodeRoles }: IamScope): Statement[] {
  const iam = `arn:${partition}:iam::${account}`;
  const profiles = [`${iam}:instance-profile/*`];
  const profile = (...where: ('Resource' | 'Request')[]): Condition =>
    tagged(clusterName, where, 'karpenter.k8s.aws/ec2nodeclass');
  const services = ['ec2.amazonaws.com', ...(partition === 'aws-cn' ? ['ec2.amazonaws.com.cn'] : [])];
  return [
    allow(
      'PassNodeRole',
      'iam',
      ['PassRole'],
      nodeRoles.map((role) => `${iam}:role/${role}`),
      { StringEquals: { 'iam:PassedToService': services } },
    ),
    allow('CreateProfiles', 'iam', ['CreateInstanceProfile'], profiles, profile('Request')),
    allow('TagOwnProfiles', 'iam', ['TagInstanceProfile'], profiles, profile('Resource', 'Request')),
    allow(
      'ChangeOwnProfiles',
      'iam',
      ['AddRoleToInstanceProfile', 'RemoveRoleFromInstanceProfile', 'DeleteInstanceProfile'],
      profiles,
      profile('Resource'),
    ),
    // Without these two, deleting a class hangs, also one that names its own profile.
    allow('ReadProfiles', 'iam', ['GetInstanceProfile'], profiles),
    ...(minorOf(version) >= 7 ? [allow('ListProfiles', 'iam', ['ListInstanceProfiles'], ['*'])] : []),
  ];
}

export const queueArn = ({ partition, region, account, queue }: IamScope): string =>
  `arn:${partition}:sqs:${region}:${account}:${queue}`;

export function statementsFor(scope: IamScope): Statement[] {
  const queue = scope.queue
    ? [allow('ReadInterruptions', 'sqs', ['DeleteMessage', 'GetQueueUrl', 'ReceiveMessage'], [queueArn(scope)])]
    : [];
  return [...compute(scope), ...identity(scope), ...queue];
}

/** The events that Karpenter reads from its queue, by the name of their rule. */
export const INTERRUPTION_EVENTS = {
  Health: ['aws.health', 'AWS Health Event'],
  SpotInterruption: ['aws.ec2', 'EC2 Spot Instance Interruption Warning'],
  Rebalance: ['aws.ec2', 'EC2 Instance Rebalance Recommendation'],
  StateChange: ['aws.ec2', 'EC2 Instance State-change Notification'],
} as const;
