import {
  blockDevices,
  connectionTracking,
  kubelet,
  metadataOptions,
  networkInterfaces,
  placementGroup,
} from './instance.ts';
import type { Capabilities } from './releases.ts';
import {
  about,
  AGE,
  bool,
  celList,
  checked,
  column,
  conditionColumn,
  conditions,
  int32,
  list,
  map,
  object,
  oneOf,
  rule,
  text,
  time,
  wide,
  type Api,
  type Schema,
} from './schema.ts';
import {
  aliasFamilies,
  amiTerms,
  reservationFields,
  reservationTerms,
  securityGroupTerms,
  subnetTerms,
} from './selector-terms.ts';

const RESERVED_TAGS = [
  'eks:eks-cluster-name',
  'karpenter.sh/nodepool',
  'karpenter.sh/nodeclaim',
  'karpenter.k8s.aws/ec2nodeclass',
];
const RESERVED_TAG_PREFIX = 'kubernetes.io/cluster';

/** Whether Karpenter sets this tag itself, and so refuses it on a class. */
export const isReservedTag = (key: string): boolean =>
  RESERVED_TAGS.includes(key) || key.startsWith(RESERVED_TAG_PREFIX);

const tags = checked(
  map(text()),
  rule("!('' in self)", 'a tag needs a key'),
  rule(
    `${celList(RESERVED_TAGS)}.all(k, !(k in self))`,
    `Karpenter sets these tags itself: ${RESERVED_TAGS.join(', ')}`,
  ),
  rule(
    `!self.exists(k, k.startsWith('${RESERVED_TAG_PREFIX}'))`,
    `Karpenter sets the ${RESERVED_TAG_PREFIX} tag itself`,
  ),
);

function spec(release: Capabilities): Schema {
  const filled = rule('size(self) > 0', 'must not be empty');
  const agent = (schema: Schema): Schema => about('Kept current by the hcp-karpenter agent. Leave it out.', schema);
  const fields = object({
    amiFamily: agent(oneOf([...aliasFamilies(release), 'Custom'].sort())),
    amiSelectorTerms: agent(amiTerms(release)),
    associatePublicIPAddress: bool,
    blockDeviceMappings: about('The disks of an instance.', blockDevices(release)),
    capacityReservationSelectorTerms:
      release.schema.capacityReservations && about('The capacity reservations to launch into.', reservationTerms),
    connectionTracking: release.schema.connectionTracking && connectionTracking,
    context: text(),
    cpuOptions: release.schema.cpuOptions && object({ nestedVirtualization: oneOf(['enabled', 'disabled']) }),
    detailedMonitoring: bool,
    instanceProfile: about('An existing instance profile. Set this or role.', checked(text(), filled)),
    instanceStorePolicy: oneOf(['RAID0']),
    ipPrefixCount: release.schema.ipPrefixCount && int32(0),
    kubelet: about(
      'What the scheduler assumes of the kubelet. On a class that is not from the fleet, it does not configure the node.',
      kubelet,
    ),
    metadataOptions,
    networkInterfaces: release.schema.networkInterfaces && networkInterfaces,
    placementGroupSelector: release.schema.placementGroups && placementGroup,
    role: about(
      'A role for which Karpenter makes an instance profile.',
      checked(text(), filled, !release.schema.mutableRole && rule('oldSelf == self', 'role cannot change')),
    ),
    'securityGroupSelectorTerms!': about('An instance gets every group that a term matches.', securityGroupTerms),
    'subnetSelectorTerms!': about('An instance goes into one subnet that a term matches.', subnetTerms),
    tags: about('Tags for instances, volumes and launch templates.', tags),
    userData: agent(text()),
  });
  return checked(
    fields,
    rule('has(self.role) != has(self.instanceProfile)', 'set either role or instanceProfile'),
    !release.schema.mutableRole &&
      rule('has(self.role) == has(oldSelf.role)', 'a class cannot switch between role and instanceProfile'),
    rule(
      'has(self.amiFamily) || !has(self.amiSelectorTerms) || self.amiSelectorTerms.exists(t, has(t.alias))',
      'terms without an alias need an amiFamily',
    ),
    rule(
      "!has(self.amiFamily) || !has(self.amiSelectorTerms) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(t, !has(t.alias) || t.alias.startsWith(self.amiFamily.lowerAscii() + '@'))",
      'amiFamily must be Custom or the family of the alias',
    ),
  );
}

function status(release: Capabilities): Schema {
  const requirement = object({
    'key!': text(),
    'operator!': text(),
    values: list(text(), { 'x-kubernetes-list-type': 'atomic' }),
  });
  const reservation = object({
    'availabilityZone!': text(),
    endTime: time,
    'id!': reservationFields.id,
    'instanceMatchCriteria!': reservationFields.criteria,
    'instanceType!': text(),
    interruptible: release.schema.interruptibleReservations && bool,
    'ownerID!': reservationFields.owner,
    reservationType: oneOf(['default', 'capacity-block'], 'default'),
    state: oneOf(['active', 'expiring'], 'active'),
  });
  return object({
    amis: list(
      object({
        deprecated: release.schema.deprecatedAmis && bool,
        'id!': text(),
        name: text(),
        'requirements!': list(requirement),
      }),
    ),
    capacityReservations: release.schema.capacityReservations && list(reservation),
    conditions: conditions(),
    instanceProfile: text(),
    securityGroups: list(object({ 'id!': text(), name: text() })),
    subnets: list(object({ 'id!': text(), 'zone!': text(), zoneID: text() })),
  });
}

/** Unlike upstream's, this class may omit its AMI terms, family and userData: the agent fills them in. */
export function nodeClass(release: Capabilities): Api {
  return {
    group: 'karpenter.k8s.aws',
    kind: 'EC2NodeClass',
    plural: 'ec2nodeclasses',
    shortNames: ['ec2nc', 'ec2ncs'],
    description: 'How Karpenter launches an EC2 instance.',
    spec: spec(release),
    specOptional: true,
    status: status(release),
    columns: [conditionColumn('Ready'), AGE, wide(column('Role', '.spec.role'))],
  };
}
