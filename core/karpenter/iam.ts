// What Karpenter and the agent need in AWS, held to one cluster, one region, its own network, its node roles and its queue.
import { mapKeys } from 'es-toolkit';
import { groupBy } from '../base/collections.ts';
import { SOURCE_TYPES, type LaunchSource, type SourceType } from './launch-sources.ts';
import { NODE_POOL_LABEL } from './names.ts';
import { getCapabilities } from './releases.ts';
import type { TenantPolicy } from './tenant-policy.ts';

export interface Statement {
  Sid: string;
  Effect: 'Allow' | 'Deny';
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
  /** What it may launch from, besides what has the cluster's own tag. */
  readonly sources?: readonly LaunchSource[];
  readonly queue?: string;
  /** The KMS keys of the nodes' volumes. */
  readonly keys?: readonly string[];
  /** Whether Karpenter reboots instances to repair them. */
  readonly reboots?: boolean;
  readonly policy?: TenantPolicy;
}

type Condition = Statement['Condition'];

const actions = (service: string, names: readonly string[]): string[] => names.map((name) => `${service}:${name}`);

function allow(Sid: string, Action: string[], Resource: string[], Condition?: Condition): Statement {
  return { Sid, Effect: 'Allow', Action, Resource, Condition };
}

/** The resource, or the request, has this cluster's tag and one of Karpenter's. */
function tagged(clusterName: string, where: ('Resource' | 'Request')[], key: string): NonNullable<Condition> {
  const each = (tag: string, value: string): Record<string, string> =>
    Object.fromEntries(where.map((side) => [`aws:${side}Tag/${tag}`, value]));
  return { StringEquals: each(`kubernetes.io/cluster/${clusterName}`, 'owned'), StringLike: each(key, '*') };
}

const LAUNCH = ['RunInstances', 'CreateFleet'];

/** It allows any account, because a shared VPC's subnets belong to another one. Images and snapshots have no account. */
const ec2Arn = ({ partition, region }: IamScope, type: string, id = '*'): string =>
  `arn:${partition}:ec2:${region}:${/^(image|snapshot)$/.test(type) ? '' : '*'}:${type}/${id}`;

/**
 * A launch is authorized once for each resource that it touches, and only that resource's keys are set. So these
 * conditions stand in statements of their own, where they bear on nothing that the launch creates.
 */
function launchSources(scope: IamScope): Statement[] {
  const { launchResources } = getCapabilities(scope.version);
  const isUsed = (type: string): boolean => type !== 'capacity-reservation' || launchResources.includes(type);
  const ownTag = { [`kubernetes.io/cluster/${scope.clusterName}`]: '*' };
  const ofCluster = (Object.keys(SOURCE_TYPES) as SourceType[]).map((type) => ({ type, tags: ownTag }));
  const isCovered = (source: LaunchSource): boolean =>
    'tags' in source && Object.keys(ownTag).some((key) => key in source.tags);
  const further = scope.sources?.filter((source) => !isCovered(source)) ?? [];
  const sources: LaunchSource[] = [...ofCluster, ...further].filter(({ type }) => isUsed(type));
  const from = (name: string, arns: string[], condition?: Condition): Statement[] =>
    arns.length ? [allow(`LaunchFrom${name}`, actions('ec2', LAUNCH), [...new Set(arns)], condition)] : [];
  const byTags = groupBy(
    sources.filter((each) => 'tags' in each),
    ({ tags }) => JSON.stringify(tags),
  );
  const notOurs = { StringNotEquals: { 'ec2:Owner': scope.account } };
  return [
    ...from('Named', [
      ...sources.flatMap((each) => ('id' in each ? ec2Arn(scope, each.type, each.id) : [])),
      ...launchResources.flatMap((type) => (type in SOURCE_TYPES ? [] : ec2Arn(scope, type))),
    ]),
    // OpenShift's AMIs, and the snapshots behind them, belong to Red Hat. Any volume of ours could be behind one of our own.
    ...from('OthersImages', [ec2Arn(scope, 'image')], notOurs),
    ...from('OthersSnapshots', [ec2Arn(scope, 'snapshot')], { ...notOurs, StringLike: { 'ec2:Owner': '*' } }),
    ...[...byTags.values()].flatMap((same, i) =>
      from(
        `Tagged${i + 1}`,
        same.map(({ type }) => ec2Arn(scope, type)),
        { StringLike: mapKeys(same[0].tags, (_, key) => `aws:ResourceTag/${key}`) },
      ),
    ),
  ];
}

function compute(scope: IamScope): Statement[] {
  const { version, partition, region, clusterName, reboots } = scope;
  const { ec2Reads } = getCapabilities(version);
  const arns = (...types: string[]): string[] => types.map((type) => ec2Arn(scope, type));
  const own = tagged(clusterName, ['Resource'], NODE_POOL_LABEL);
  const asked = tagged(clusterName, ['Request'], NODE_POOL_LABEL);
  const create = [...LAUNCH, 'CreateLaunchTemplate'];
  const made = arns('fleet', 'instance', 'volume', 'network-interface', 'launch-template', 'spot-instances-request');
  const reads = [
    'DhcpOptions',
    'Images',
    'Instances',
    'InstanceTypeOfferings',
    'InstanceTypes',
    'LaunchTemplates',
    'SecurityGroups',
    'SpotPriceHistory',
    'Subnets',
    'Vpcs',
  ];
  return [
    ...launchSources(scope),
    allow('LaunchFromOwnTemplates', actions('ec2', LAUNCH), arns('launch-template'), own),
    allow('CreateTagged', actions('ec2', create), made, asked),
    allow('TagAtCreation', actions('ec2', ['CreateTags']), made, {
      ...asked,
      StringEquals: { ...asked.StringEquals, 'ec2:CreateAction': create },
    }),
    allow('TagOwnInstances', actions('ec2', ['CreateTags']), arns('instance'), {
      ...own,
      StringEqualsIfExists: { 'aws:RequestTag/eks:eks-cluster-name': clusterName },
      'ForAllValues:StringEquals': { 'aws:TagKeys': ['eks:eks-cluster-name', 'karpenter.sh/nodeclaim', 'Name'] },
    }),
    ...(reboots ? [allow('RebootOwn', actions('ec2', ['RebootInstances']), arns('instance'), own)] : []),
    allow(
      'DeleteOwn',
      actions('ec2', ['TerminateInstances', 'DeleteLaunchTemplate']),
      arns('instance', 'launch-template'),
      own,
    ),
    allow(
      'ReadRegion',
      actions(
        'ec2',
        [...reads, ...ec2Reads].sort().map((name) => `Describe${name}`),
      ),
      ['*'],
      { StringEquals: { 'aws:RequestedRegion': region } },
    ),
    allow('ReadPublicParameters', actions('ssm', ['GetParameter']), [
      `arn:${partition}:ssm:${region}::parameter/aws/service/*`,
    ]),
    allow('ReadPrices', actions('pricing', ['GetProducts']), ['*']),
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
      actions('iam', ['PassRole']),
      nodeRoles.map((role) => `${iam}:role/${role}`),
      { StringEquals: { 'iam:PassedToService': services } },
    ),
    allow('CreateProfiles', actions('iam', ['CreateInstanceProfile']), profiles, profile('Request')),
    allow('TagOwnProfiles', actions('iam', ['TagInstanceProfile']), profiles, profile('Resource', 'Request')),
    allow(
      'ChangeOwnProfiles',
      actions('iam', ['AddRoleToInstanceProfile', 'RemoveRoleFromInstanceProfile', 'DeleteInstanceProfile']),
      profiles,
      profile('Resource'),
    ),
    // Karpenter cannot finish deleting a class without GetInstanceProfile and, in the releases that call it,
    // ListInstanceProfiles. That holds even for a class that names an existing profile.
    allow('ReadProfiles', actions('iam', ['GetInstanceProfile']), profiles),
    ...(getCapabilities(version).listsInstanceProfiles
      ? [allow('ListProfiles', actions('iam', ['ListInstanceProfiles']), ['*'])]
      : []),
  ];
}

/** EC2 uses a volume's key with the rights of whoever launches the instance. A policy can name an alias only in a condition. */
function volumeKeys({ partition, region, account, keys = [] }: IamScope): Statement[] {
  const arns = keys.map((key) =>
    key.startsWith('arn:') ? key : `arn:${partition}:kms:${region}:${account}:${key.replace(/^(?!alias\/)/, 'key/')}`,
  );
  const aliases = arns.filter((arn) => arn.includes(':alias/'));
  const byId = arns.filter((arn) => !aliases.includes(arn));
  const throughEc2 = { StringEquals: { 'kms:ViaService': `ec2.${region}.amazonaws.com` } };
  const pair = (name: string, resources: string[], condition: Condition = {}): Statement[] => [
    allow(
      `Use${name}`,
      actions('kms', ['Decrypt', 'DescribeKey', 'GenerateDataKeyWithoutPlaintext', 'ReEncryptFrom', 'ReEncryptTo']),
      resources,
      { ...throughEc2, ...condition },
    ),
    allow(`Grant${name}`, actions('kms', ['CreateGrant']), resources, {
      Bool: { 'kms:GrantIsForAWSResource': 'true' },
      ...condition,
    }),
  ];
  const anyKey = [...new Set(aliases.map((arn) => arn.replace(/:alias\/.*/, ':key/*')))];
  const hasAlias = {
    'ForAnyValue:StringEquals': { 'kms:ResourceAliases': aliases.map((arn) => arn.replace(/.*:alias\//, 'alias/')) },
  };
  return [
    ...(byId.length ? pair('VolumeKeys', byId) : []),
    ...(aliases.length ? pair('AliasedKeys', anyKey, hasAlias) : []),
  ];
}

/** Karpenter validates a class that has no pool, such as a probe's, by a dry run with one of these. */
const VALIDATION_TYPES = ['m5.large', 'm6g.large'];

/**
 * The setting `policy`, which a guest's admin cannot take off here. A fleet calls RunInstances with the role's rights, and each
 * key is set for one type of resource. A dry run may lack a key, and asks for on-demand, so only what is really seen is denied.
 */
function policyDenials(scope: IamScope): Statement[] {
  if (!scope.policy) return [];
  const { requireIMDSv2, requireEncryption, allowPublicIP, instanceTypes, capacityTypes } = scope.policy;
  const deny = (Sid: string, type: string, applies: unknown, Condition: Condition): Statement[] =>
    applies ? [{ Sid, Effect: 'Deny', Action: ['ec2:RunInstances'], Resource: [ec2Arn(scope, type)], Condition }] : [];
  return [
    ...deny('NoIMDSv1', 'instance', requireIMDSv2, { StringEquals: { 'ec2:MetadataHttpTokens': 'optional' } }),
    ...deny('NoPlainVolumes', 'volume', requireEncryption, { Bool: { 'ec2:Encrypted': 'false' } }),
    ...deny('NoPublicIP', 'network-interface', !allowPublicIP, { Bool: { 'ec2:AssociatePublicIpAddress': 'true' } }),
    ...deny('NoOtherTypes', 'instance', instanceTypes, {
      StringNotLike: { 'ec2:InstanceType': [...(instanceTypes ?? []), ...VALIDATION_TYPES] },
    }),
    ...deny('NoSpot', 'instance', capacityTypes && !capacityTypes.includes('spot'), {
      StringEquals: { 'ec2:InstanceMarketType': 'spot' },
    }),
  ];
}

export const queueArn = ({ partition, region, account, queue }: IamScope): string =>
  `arn:${partition}:sqs:${region}:${account}:${queue}`;

export function statementsFor(scope: IamScope): Statement[] {
  const queue = scope.queue
    ? [
        allow('ReadInterruptions', actions('sqs', ['DeleteMessage', 'GetQueueUrl', 'ReceiveMessage']), [
          queueArn(scope),
        ]),
      ]
    : [];
  return [...compute(scope), ...policyDenials(scope), ...identity(scope), ...volumeKeys(scope), ...queue];
}

/**
 * The events that Karpenter reads from its queue, as the pattern of one rule: an event bus takes only 300 rules. A release
 * that does not know one of them deletes its messages.
 */
export const INTERRUPTION_PATTERN = {
  source: ['aws.ec2', 'aws.health'],
  'detail-type': [
    'AWS Health Event',
    'EC2 Spot Instance Interruption Warning',
    'EC2 Instance Rebalance Recommendation',
    'EC2 Instance State-change Notification',
    'EC2 Capacity Reservation Instance Interruption Warning',
  ],
};
