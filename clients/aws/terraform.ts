// The roles and queues of clusters as one module, in Terraform's JSON syntax.
import { groupBy } from '../../core/base/collections.ts';
import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { fitName } from '../../core/contract/names.ts';
import { INTERRUPTION_PATTERN, queueArn } from '../../core/karpenter/iam.ts';
import { partsOfRole, permissionsPolicy, queuePolicy, trustPolicy, type Role } from './iam.ts';

/** Resources by type and name. */
type Resources = Record<string, Record<string, object>>;

/** Terraform reads every string as a template. */
const literal = (text: string): string => text.replace(/([$%])\{/g, '$1$1{');
const document = (policy: object): string => literal(JSON.stringify(policy));

/** A name for the cluster's resources that stays the same when other clusters come and go. */
const nameResource = ({ scope }: Role): string => `karpenter_${scope.clusterName.replaceAll('.', '_')}`;
const nameProvider = ({ scope }: Role): string => `account_${scope.account}_${scope.region}`;

function roleResources(role: Role): Resources {
  const name = nameResource(role);
  const { path, roleName } = partsOfRole(role.arn);
  return {
    aws_iam_role: {
      [name]: {
        name: roleName,
        path,
        permissions_boundary: role.boundary,
        assume_role_policy: document(trustPolicy(role)),
      },
    },
    aws_iam_role_policy: {
      [name]: { name: 'karpenter', role: `\${aws_iam_role.${name}.name}`, policy: document(permissionsPolicy(role)) },
    },
  };
}

function queueResources(role: Role): Resources {
  const { scope } = role;
  if (!scope.queue) return {};
  const name = nameResource(role);
  const rule = fitName(`karpenter-${scope.clusterName}`, '-interruptions');
  const senders = [`arn:${scope.partition}:events:${scope.region}:${scope.account}:rule/${rule}`];
  return {
    aws_sqs_queue: { [name]: { name: scope.queue, message_retention_seconds: 300, sqs_managed_sse_enabled: true } },
    aws_sqs_queue_policy: {
      [name]: { queue_url: `\${aws_sqs_queue.${name}.url}`, policy: document(queuePolicy(scope, senders)) },
    },
    aws_cloudwatch_event_rule: { [name]: { name: rule, event_pattern: document(INTERRUPTION_PATTERN) } },
    aws_cloudwatch_event_target: {
      [name]: {
        rule: `\${aws_cloudwatch_event_rule.${name}.name}`,
        target_id: 'karpenter',
        arn: `\${aws_sqs_queue.${name}.arn}`,
      },
    },
  };
}

/** A role and a queue are each held to one cluster, so two clusters cannot share one. */
function requireDistinct(roles: readonly Role[]): void {
  const listArns = ({ arn, scope }: Role): string[] => (scope.queue ? [arn, queueArn(scope)] : [arn]);
  const uses = roles.flatMap((role) => listArns(role).map((arn) => ({ arn, cluster: role.cluster })));
  for (const [arn, [first, second]] of groupBy(uses, (use) => use.arn)) {
    if (second)
      throw new Failure(
        `${first.cluster} and ${second.cluster} both have ${arn}, and each needs its own. Put \${CLUSTER_NAME} in its name.`,
      );
  }
}

/** A provider for each account and region, which refuses credentials of another account. */
function providerBlocks(roles: readonly Role[]): object {
  const aws = [...groupBy(roles, nameProvider)].map(([alias, [{ scope }]]) => ({
    alias,
    region: scope.region,
    allowed_account_ids: [scope.account],
    profile: `\${lookup(var.aws_profiles, "${scope.account}", null)}`,
  }));
  const description =
    'The AWS profile to use for each account id. An account that is not named gets the default credentials.';
  return { provider: { aws }, variable: { aws_profiles: { description, type: 'map(string)', default: {} } } };
}

/** For one account and region the module has no provider block, and takes its caller's. */
export function terraformModule(roles: readonly Role[]): object {
  requireDistinct(roles);
  const several = new Set(roles.map(nameProvider)).size > 1;
  const resource: Resources = {};
  for (const role of roles) {
    const provider = several ? `aws.${nameProvider(role)}` : undefined;
    for (const [type, named] of Object.entries({ ...roleResources(role), ...queueResources(role) })) {
      const all = (resource[type] ??= {});
      for (const [name, body] of Object.entries(named)) all[name] = { provider, ...body };
    }
  }
  const arns = roles.map((role) => [role.cluster, `\${aws_iam_role.${nameResource(role)}.arn}`]);
  return {
    terraform: { required_providers: { aws: { source: 'hashicorp/aws', version: '>= 5.0' } } },
    ...(several && providerBlocks(roles)),
    resource,
    output: {
      role_arns: { description: "Each cluster's Karpenter role.", value: Object.fromEntries(arns) as StringMap },
    },
  };
}
