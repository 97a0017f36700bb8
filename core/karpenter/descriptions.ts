// What `kubectl explain` says of the fields that users write. Every cluster's bundle carries these, so they are short.
import type { Schema } from './schema.ts';

/** By `parent.field`, or by the field's name alone. */
const DESCRIPTIONS = new Map(
  Object.entries({
    associatePublicIPAddress: "Whether instances get a public address. Unset, the subnet's setting decides.",
    connectionTracking: 'How long the security groups remember an idle connection, in seconds.',
    context: 'A value that AWS may have given you for EC2 Fleet requests.',
    cpuOptions: 'Processor features of the instance.',
    detailedMonitoring: 'Whether CloudWatch gets metrics every minute.',
    instanceStorePolicy: "RAID0 counts the instance's local disks as ephemeral storage. It does not set them up.",
    ipPrefixCount: 'How many IPv4 prefixes the first network interface gets.',
    metadataOptions: 'How the instance metadata service may be used.',
    networkInterfaces: 'The network interfaces to launch with.',
    placementGroupSelector: 'The placement group to launch into, by id or name.',
    deviceName: "The device's path. The root volume is /dev/xvda.",
    ebs: 'The EBS volume behind the device.',
    rootVolume: "Whether this volume's size counts as the node's ephemeral storage.",
    deleteOnTermination: 'Whether the volume goes with its instance.',
    encrypted: 'Whether the volume is encrypted.',
    iops: 'Provisioned operations a second, for gp3, io1 and io2.',
    kmsKeyID: 'The key that encrypts the volume.',
    snapshotID: 'The snapshot that the volume starts from.',
    throughput: 'Provisioned MiB a second, for gp3.',
    volumeInitializationRate: 'How fast the snapshot is read, in MiB a second.',
    volumeSize: 'The size, such as 120Gi.',
    volumeType: 'The EBS volume type.',
    clusterDNS: "The addresses of the pods' DNS servers.",
    cpuCFSQuota: 'Whether CPU limits are enforced.',
    evictionHard: 'By signal: the level at which pods are evicted at once.',
    evictionMaxPodGracePeriod: 'The most seconds that a pod gets in a soft eviction.',
    evictionSoft: 'By signal: the level at which pods are evicted after a grace period.',
    evictionSoftGracePeriod: 'By signal: how long a soft level may be passed.',
    imageGCHighThresholdPercent: 'The disk use at which images are removed.',
    imageGCLowThresholdPercent: 'The disk use at which that stops.',
    kubeReserved: 'Resources set aside for the kubelet and the runtime.',
    maxPods: 'The most pods on a node.',
    podsPerCore: 'The most pods for each core.',
    systemReserved: 'Resources set aside for the operating system.',
    httpEndpoint: 'Whether the service answers at all.',
    httpProtocolIPv6: 'Whether it answers over IPv6.',
    httpPutResponseHopLimit: 'How many hops a token may travel. With 1, only pods on the host network get one.',
    httpTokens: 'required allows only IMDSv2.',
    'subnetSelectorTerms.tags': 'Tags that it must all have. The value * matches any.',
    'securityGroupSelectorTerms.tags': 'Tags that it must all have. The value * matches any.',
    'spec.disruption': 'When Karpenter may remove or replace nodes of its own accord.',
    consolidationPolicy: 'Which nodes are consolidated.',
    'budgets.duration': 'How long the budget holds each time that its schedule comes round.',
    'budgets.nodes': 'A number of nodes, or a percentage. "0" allows no disruption.',
    'budgets.reasons': 'The kinds of disruption that the budget limits. Unset, all.',
    'budgets.schedule': 'When the budget begins to hold: five cron fields, in UTC.',
    template: 'What each node gets. A change, other than to requirements, replaces the nodes.',
    'metadata.annotations': 'Annotations for each node.',
    'metadata.labels': 'Labels for each node.',
    'requirements.key': 'The label.',
    'requirements.operator': 'How the label is compared with the values.',
    'requirements.values': 'The values. A comparison of numbers takes one.',
    minValues: 'How many different values a launch must be able to choose from.',
    'spec.capacity': 'Extended resources that matching instance types are assumed to have.',
    price: 'The hourly price to assume.',
    priceAdjustment: 'An amount or percentage to add to the price, such as -20%.',
  }),
);

/** A copy of a schema in which the known fields have a description, unless they had one. */
export function described(schema: Schema, name: string): Schema {
  const fields = Object.entries(schema.properties ?? {}).map(([key, field]): [string, Schema] => [
    key,
    { description: DESCRIPTIONS.get(`${name}.${key}`) ?? DESCRIPTIONS.get(key), ...described(field, key) },
  ]);
  return {
    ...schema,
    items: schema.items && described(schema.items, name),
    properties: schema.properties && Object.fromEntries(fields),
  };
}
