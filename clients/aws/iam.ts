// The IAM documents of one cluster's role.
import { Failure } from '../../core/base/errors.ts';
import { WEB_IDENTITY_AUDIENCE } from '../../core/contract/names.ts';
import { INTERRUPTION_PATTERN, queueArn, statementsFor, type IamScope } from '../../core/karpenter/iam.ts';

const POLICY_VERSION = '2012-10-17';
/** Without white space: the most characters of a managed policy, and of all inline policies of a role together. */
const MAX_SIZES = { managed: 6144, inline: 10_240 };

export interface Role {
  /** The cluster's id, for messages. */
  readonly cluster: string;
  readonly arn: string;
  readonly issuerURL?: string;
  /** The service accounts that may assume it, as user names. */
  readonly subjects: readonly string[];
  readonly scope: IamScope;
  /** The ARN of its permissions boundary. */
  readonly boundary?: string;
}

export const fitsManagedPolicy = (policy: object): boolean => JSON.stringify(policy).length <= MAX_SIZES.managed;

export function permissionsPolicy({ scope, cluster }: Role): object {
  const named = { Version: POLICY_VERSION, Statement: statementsFor(scope) };
  // The statements' names only help a reader, so they are the first to go.
  const policy = fitsManagedPolicy(named)
    ? named
    : { ...named, Statement: named.Statement.map((each) => ({ ...each, Sid: undefined })) };
  const size = JSON.stringify(policy).length;
  if (size > MAX_SIZES.inline)
    throw new Failure(
      `The policy of ${cluster} takes ${size} characters, and IAM allows ${MAX_SIZES.inline}. Use fewer node roles, keys or selector terms.`,
    );
  return policy;
}

export function trustPolicy({ cluster, issuerURL, subjects, scope }: Role): object {
  if (!issuerURL)
    throw new Failure(
      `The OIDC issuer of ${cluster} is unknown. Add spec.issuerURL to its HostedCluster, or give the setting issuerURL.`,
    );
  const issuer = issuerURL.replace(/^https:\/\//, '').replace(/\/+$/, '');
  const statement = {
    Effect: 'Allow',
    Principal: { Federated: `arn:${scope.partition}:iam::${scope.account}:oidc-provider/${issuer}` },
    Action: 'sts:AssumeRoleWithWebIdentity',
    Condition: {
      StringEquals: {
        [`${issuer}:aud`]: WEB_IDENTITY_AUDIENCE,
        [`${issuer}:sub`]: subjects.length === 1 ? subjects[0] : subjects,
      },
    },
  };
  return { Version: POLICY_VERSION, Statement: [statement] };
}

/** `sources` are the ARNs of the event rules. */
export function queuePolicy(scope: IamScope, sources: readonly unknown[]): object {
  const arn = queueArn(scope);
  const Statement = [
    // Only the cluster's own event rule may send, because a forged message would make Karpenter drain a node.
    {
      Sid: 'FromOwnRules',
      Effect: 'Allow',
      Principal: { Service: 'events.amazonaws.com' },
      Action: 'sqs:SendMessage',
      Resource: arn,
      Condition: { ArnEquals: { 'aws:SourceArn': sources } },
    },
    {
      Sid: 'TlsOnly',
      Effect: 'Deny',
      Principal: '*',
      Action: 'sqs:*',
      Resource: arn,
      Condition: { Bool: { 'aws:SecureTransport': 'false' } },
    },
  ];
  return { Version: POLICY_VERSION, Statement };
}

function interruptionQueue(scope: IamScope): Record<string, object> {
  const arn = queueArn(scope);
  const sources = [{ 'Fn::GetAtt': ['InterruptionRule', 'Arn'] }];
  return {
    Queue: {
      Type: 'AWS::SQS::Queue',
      Properties: { QueueName: scope.queue, MessageRetentionPeriod: 300, SqsManagedSseEnabled: true },
    },
    QueuePolicy: {
      Type: 'AWS::SQS::QueuePolicy',
      Properties: { Queues: [{ Ref: 'Queue' }], PolicyDocument: queuePolicy(scope, sources) },
    },
    InterruptionRule: {
      Type: 'AWS::Events::Rule',
      DependsOn: 'Queue',
      Properties: { EventPattern: INTERRUPTION_PATTERN, Targets: [{ Id: 'karpenter', Arn: arn }] },
    },
  };
}

export function partsOfRole(arn: string): { path?: string; roleName?: string } {
  const [, path, roleName] = /:role(\/(?:.*\/)?)([^/]+)$/.exec(arn) ?? [];
  return { path, roleName };
}

export function cloudFormation(role: Role): object {
  const { path, roleName } = partsOfRole(role.arn);
  const { account, region, queue } = role.scope;
  return {
    AWSTemplateFormatVersion: '2010-09-09',
    Description: `Karpenter for ${role.cluster}. Deploy in account ${account}, region ${region}.`,
    Resources: {
      Role: {
        Type: 'AWS::IAM::Role',
        Properties: {
          RoleName: roleName,
          Path: path,
          PermissionsBoundary: role.boundary,
          AssumeRolePolicyDocument: trustPolicy(role),
          Policies: [{ PolicyName: 'karpenter', PolicyDocument: permissionsPolicy(role) }],
        },
      },
      ...(queue && interruptionQueue(role.scope)),
    },
    Outputs: { RoleArn: { Value: { 'Fn::GetAtt': ['Role', 'Arn'] } } },
  };
}
