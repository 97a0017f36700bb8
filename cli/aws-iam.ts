import { cloudFormation, fitsManagedPolicy, permissionsPolicy, trustPolicy, type Role } from '../clients/aws/iam.ts';
import { terraformModule } from '../clients/aws/terraform.ts';
import { Failure } from '../core/base/errors.ts';
import { accountUser, GUEST_ACCOUNT, NAMES } from '../core/contract/names.ts';
import {
  findLaunchSources,
  SOURCE_TYPES,
  type LaunchSource,
  type SourceType,
} from '../core/karpenter/launch-sources.ts';
import { findClassBreaches } from '../core/karpenter/tenant-policy.ts';
import { toSelectable, type Cluster } from '../inventory/cluster.ts';
import { namesOfFleet, openFleet, pickClusters, type Picks } from './fleet.ts';
import { note, printJson } from './output.ts';

const FORMATS = {
  policy(role: Role): object {
    const policy = permissionsPolicy(role);
    if (!fitsManagedPolicy(policy))
      note('warning: this is too long for a managed policy. Attach it as an inline one, with aws iam put-role-policy.');
    return policy;
  },
  trust: trustPolicy,
  cloudformation: cloudFormation,
  terraform: (role: Role) => terraformModule([role]),
};

interface Options extends Picks {
  readonly all?: boolean;
  readonly subnet?: string[];
  readonly securityGroup?: string[];
  readonly snapshot?: string[];
  readonly image?: string[];
  readonly capacityReservation?: string[];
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

function parseSource(type: SourceType, text: string): LaunchSource {
  if (new RegExp(`^${SOURCE_TYPES[type]}-[0-9a-f]+$`).test(text)) return { type, id: text };
  const [, key, value] = /^([^=$]+)=([^$]+)$/.exec(text) ?? [];
  if (key && value) return { type, tags: { [key]: value } };
  throw new Failure(
    `--${type} ${text} names nothing. Give an id such as ${SOURCE_TYPES[type]}-0123abcd, or a tag as KEY=VALUE.`,
  );
}

function readSources({ subnet, securityGroup, snapshot, image, capacityReservation }: Options): LaunchSource[] {
  const given = {
    subnet,
    'security-group': securityGroup,
    snapshot,
    image,
    'capacity-reservation': capacityReservation,
  };
  return Object.entries(given).flatMap(([type, texts = []]) =>
    texts.map((text) => parseSource(type as SourceType, text)),
  );
}

function listSources(
  { nodeClasses, infraID, platform, settings }: Cluster,
  given: readonly LaunchSource[],
): LaunchSource[] {
  const { sources, unmatched } = findLaunchSources(nodeClasses.map(({ spec = {} }) => spec));
  // HyperShift and the installer give the cluster's tag to the groups that they name after it.
  for (const { type, term } of unmatched)
    if (!String(term.name).startsWith(infraID) && !given.some((each) => each.type === type))
      note(
        `warning: IAM cannot match the term ${JSON.stringify(term)} of a class of ${infraID}. Unless what it selects has the cluster's tag, EC2 refuses every launch of that class. Pass --${type} with its id.`,
      );
  if (platform.type === 'hosted') return [...sources, ...given];
  const pinned = typeof settings.nodes.amis === 'object' ? Object.values(settings.nodes.amis) : [];
  return [
    ...sources,
    ...pinned.map((id): LaunchSource => ({ type: 'image', id })),
    // The installer has made its security groups through Cluster API since OpenShift 4.16.
    { type: 'security-group', tags: { [`sigs.k8s.io/cluster-api-provider-aws/cluster/${infraID}`]: 'owned' } },
    ...given,
  ];
}

function describeRole(cluster: Cluster, name: string, options: Options): Role {
  const { nodeRole = [], kmsKey = [], permissionsBoundary } = options;
  const { roleARN, issuerURL, region, infraID, podNamespace, platform } = cluster;
  const { version, featureGates, interruptionQueue: queue } = cluster.settings.karpenter;
  const [, partition = '', , , account = ''] = roleARN.split(':');
  const plain = cluster.nodeClasses.find(({ spec }) => findClassBreaches(cluster.settings.policy, spec).length);
  if (plain)
    throw new Failure(
      `The role would refuse every launch of the class ${plain.metadata.name} of ${name}, which has a volume that is not encrypted. Run migrate, which sets policy.requireEncryption: false.`,
    );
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
    sources: listSources(cluster, readSources(options)),
    keys: volumeKeys(cluster, kmsKey),
    reboots: featureGates.RebootForRepair,
    policy: cluster.settings.policy,
  };
  const boundary = permissionsBoundary?.replace(/^(?!arn:)/, `arn:${partition}:iam::${account}:policy/`);
  return { cluster: name, arn: roleARN, issuerURL, subjects, scope, boundary };
}

function checkOptions({ cluster, all, only, nodeRole = [], permissionsBoundary }: Options): void {
  if (!cluster === !(all ?? only))
    throw new Failure('Name one cluster with --cluster, or several with --all or --only.');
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
  const isOne = role && options.cluster && roles.length === 1;
  if (!isOne && options.format !== 'terraform') throw new Failure('Only --format terraform covers several clusters.');
  printJson(isOne ? FORMATS[options.format](role) : terraformModule(roles));
  return 0;
}
