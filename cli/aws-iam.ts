import { cloudFormation, permissionsPolicy, trustPolicy, type Role } from '../clients/aws/iam.ts';
import { terraformModule } from '../clients/aws/terraform.ts';
import { Failure } from '../core/base/errors.ts';
import { accountUser, GUEST_ACCOUNT, NAMES } from '../core/contract/names.ts';
import { toSelectable, type Cluster } from '../inventory/cluster.ts';
import { namesOfFleet, openFleet, pickClusters } from './fleet.ts';
import { note, printJson } from './output.ts';

const FORMATS = {
  policy: (role: Role) => permissionsPolicy(role, 'managed'),
  trust: trustPolicy,
  cloudformation: cloudFormation,
  terraform: (role: Role) => terraformModule([role]),
};

interface Options {
  readonly cluster?: string;
  readonly all?: boolean;
  readonly only?: string;
  readonly format: keyof typeof FORMATS;
  readonly nodeRole?: string[];
  readonly kmsKey?: string[];
  readonly permissionsBoundary?: string;
}

/** The names that HyperShift and OpenShift give the role inside an instance profile. The second is with ROSA's managed policies. */
const rolesInProfile = (profile: string, { platform }: Cluster): string[] => [
  `${profile.replace(/-profile$/, '')}-role`,
  ...(platform.type === 'hosted' ? [`${profile}-ROSA-Worker-Role`] : []),
];

/** The roles that the classes name, those inside their instance profiles, and those that the user has given. */
function nodeRoles(cluster: Cluster, given: readonly string[]): string[] {
  const usual = `${cluster.infraID}-worker`;
  const roles = cluster.nodeClasses.flatMap(({ spec: { role, instanceProfile = usual } = {} }) => {
    if (typeof role === 'string') return [role];
    const profile = String(instanceProfile);
    const guesses = rolesInProfile(profile, cluster);
    if (!given.length && guesses[0] !== `${usual}-role`)
      note(
        `warning: assuming that the instance profile ${profile} holds the role ${guesses.join(' or ')}. If not, pass --node-role.`,
      );
    return guesses;
  });
  return [...new Set([...roles, ...given])].sort();
}

function volumeKeys({ nodeClasses }: Cluster, given: readonly string[]): string[] {
  const devices = nodeClasses.flatMap(
    ({ spec }) => (spec?.blockDeviceMappings ?? []) as { ebs?: { kmsKeyID?: string } }[],
  );
  return [...new Set([...devices.flatMap(({ ebs }) => ebs?.kmsKeyID ?? []), ...given])].sort();
}

function describeRole(
  cluster: Cluster,
  name: string,
  { nodeRole = [], kmsKey = [], permissionsBoundary }: Options,
): Role {
  const { roleARN, issuerURL, region, infraID, podNamespace, platform } = cluster;
  const { version, featureGates, interruptionQueue: queue } = cluster.settings.karpenter;
  const [, partition = '', , , account = ''] = roleARN.split(':');
  const subjects =
    platform.type === 'hosted'
      ? [accountUser(GUEST_ACCOUNT.namespace, GUEST_ACCOUNT.name)]
      : [NAMES.karpenter, NAMES.agent].map((each) => accountUser(podNamespace, each));
  const scope = {
    version,
    partition,
    account,
    region,
    queue,
    clusterName: infraID,
    nodeRoles: nodeRoles(cluster, nodeRole),
    keys: volumeKeys(cluster, kmsKey),
    reboots: featureGates.RebootForRepair,
  };
  const boundary = permissionsBoundary?.replace(/^(?!arn:)/, `arn:${partition}:iam::${account}:policy/`);
  return { cluster: name, arn: roleARN, issuerURL, subjects, scope, boundary };
}

function checkOptions({ cluster, all, only, format, nodeRole = [], permissionsBoundary }: Options): void {
  if (!cluster === !(all ?? only))
    throw new Failure('Name one cluster with --cluster, or several with --all or --only.');
  if (!cluster && format !== 'terraform') throw new Failure('Only --format terraform covers several clusters.');
  const odd = nodeRole.find((name) => !/^[\w+=,.@/-]+$/.test(name));
  if (odd !== undefined)
    throw new Failure(
      `--node-role ${odd} is not a role's name. Give the name, with its path if it has one, and no wildcard.`,
    );
  if (!/^(arn:aws[\w-]*:iam::(\d{12}|aws):policy\/)?[\w+=,.@/-]+$/.test(permissionsBoundary ?? 'none'))
    throw new Failure("--permissions-boundary takes a policy's ARN, or its name in each role's own account.");
}

function checkKeys({ kmsKey = [] }: Options): void {
  const odd = kmsKey.find(
    (key) => !/^(arn:aws[\w-]*:kms:[\w-]+:\d{12}:(key\/)?)?((mrk-)?[\da-f-]{32,36}|alias\/[\w/-]+)$/.test(key),
  );
  if (odd !== undefined)
    throw new Failure(`--kms-key ${odd} names no key. Give a key's id, alias/NAME, or the ARN of either.`);
}

export function run(directory: string, options: Options): number {
  checkOptions(options);
  checkKeys(options);
  const fleet = openFleet(directory);
  const names = namesOfFleet(fleet);
  const roles = pickClusters(fleet, options).map((cluster) =>
    describeRole(cluster, names.of(toSelectable(cluster)), options),
  );
  const [role] = roles;
  printJson(options.cluster && role ? FORMATS[options.format](role) : terraformModule(roles));
  return 0;
}
