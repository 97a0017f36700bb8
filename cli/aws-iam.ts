import { cloudFormation, permissionsPolicy, trustPolicy, type Role } from '../aws/iam.ts';
import { Failure } from '../base/errors.ts';
import { accountUser, GUEST_ACCOUNT, NAMES } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { findCluster, openFleet } from './fleet.ts';
import { note, printJson } from './output.ts';

const FORMATS = { policy: permissionsPolicy, trust: trustPolicy, cloudformation: cloudFormation };

/** The roles that the classes name, and those inside their instance profiles. */
function nodeRoles({ nodeClasses, infraID }: Cluster, given: readonly string[]): string[] {
  const odd = given.find((name) => !/^[\w+=,.@/-]+$/.test(name));
  if (odd !== undefined)
    throw new Failure(
      `--node-role ${odd} is not a role's name. Give the name, with its path if it has one, and no wildcard.`,
    );
  const roles = nodeClasses.flatMap(({ spec: { role, instanceProfile = `${infraID}-worker` } = {} }) => {
    if (typeof role === 'string') return [role];
    // HyperShift and OpenShift name the role after the profile.
    const guess = `${String(instanceProfile).replace(/-profile$/, '')}-role`;
    if (guess === `${infraID}-worker-role`) return [guess];
    if (!given.length)
      note(
        `warning: assuming that the instance profile ${String(instanceProfile)} holds the role ${guess}. If not, pass --node-role.`,
      );
    return given.length ? [] : [guess];
  });
  return [...new Set([...roles, ...given])].sort();
}

export function run(
  directory: string,
  options: { cluster: string; format: keyof typeof FORMATS; nodeRole?: string[] },
): number {
  const cluster = findCluster(openFleet(directory), options.cluster);
  const { id, roleARN, issuerURL, region, infraID, podNamespace, platform } = cluster;
  const { version, interruptionQueue: queue } = cluster.settings.karpenter;
  const [, partition = '', , , account = ''] = roleARN.split(':');
  const subjects =
    platform.type === 'hosted'
      ? [accountUser(GUEST_ACCOUNT.namespace, GUEST_ACCOUNT.name)]
      : [NAMES.karpenter, NAMES.agent].map((name) => accountUser(podNamespace, name));
  const scope = {
    version,
    partition,
    account,
    region,
    queue,
    clusterName: infraID,
    nodeRoles: nodeRoles(cluster, options.nodeRole ?? []),
  };
  printJson(FORMATS[options.format]({ cluster: id, arn: roleARN, issuerURL, subjects, scope } satisfies Role));
  return 0;
}
