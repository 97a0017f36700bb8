// What an API server accepts in an EC2NodeClass, and can then never match or launch.
import type { JsonObject, Path } from '../../core/base/json.ts';
import * as field from '../fields.ts';
import { entriesAt, errorAt, faultAt, formFaults, itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';
import { durationFaults } from './pool.ts';

export const ROOT_DEVICE = '/dev/xvda';

const ID_PREFIXES = {
  subnetSelectorTerms: 'subnet',
  securityGroupSelectorTerms: 'sg',
  capacityReservationSelectorTerms: 'cr',
};

const isId = (id: string, prefix: string): boolean => new RegExp(`^${prefix}-[0-9a-f]+$`).test(id);

function idFaults(id: string | undefined, prefix: string, path: Path, fatal = true): Fault[] {
  if (id === undefined) return [];
  if (!isId(id, prefix))
    return [
      faultAt(
        'malformed-id',
        fatal,
        path,
        `This matches nothing. Write one id alone, such as ${prefix}-0a1b2c3d4e5f60718; a list needs a term for each.`,
      ),
    ];
  const digits = id.length - prefix.length - 1;
  return digits === 8 || digits === 17
    ? []
    : [
        warningAt(
          'malformed-id',
          path,
          `EC2's ids have 8 or 17 digits after ${prefix}-, and this has ${digits}. Copy it again.`,
        ),
      ];
}

function selectorFaults(spec: JsonObject): Fault[] {
  return Object.entries(ID_PREFIXES).flatMap(([list, prefix]) => {
    const terms = itemsAt<{ id?: string; name?: string }>(spec, [list]);
    const noneWorks = terms.every(({ item }) => item.id && !isId(item.id, prefix));
    return terms.flatMap(({ item, path }) => [
      ...idFaults(item.id, prefix, [...path, 'id'], noneWorks),
      // EC2 lets no group's name start so.
      ...(item.name?.startsWith('sg-')
        ? [
            faultAt(
              'malformed-id',
              terms.length === 1,
              [...path, 'name'],
              'This is an id. Write it as id, not as name.',
            ),
          ]
        : []),
    ]);
  });
}

function identityFaults(spec: JsonObject): Fault[] {
  return ['role', 'instanceProfile'].flatMap((key) => formFaults(field.iamName.optional(), spec[key], [key]));
}

interface Volume {
  encrypted?: boolean;
  iops?: number;
  kmsKeyID?: string;
  snapshotID?: string;
  throughput?: number;
  volumeType?: string;
}

/** What EC2 refuses to launch with: the field to blame, when, and the message. */
const VOLUME_RULES: [keyof Volume, (volume: Volume) => unknown, string][] = [
  [
    'throughput',
    ({ throughput, volumeType }) => throughput && volumeType && volumeType !== 'gp3',
    'EC2 takes a throughput only for gp3. Remove it, or change volumeType.',
  ],
  [
    'iops',
    ({ iops, volumeType }) => iops && volumeType && !/^(gp3|io.)$/.test(volumeType),
    'EC2 takes iops only for gp3, io1 and io2. Remove it, or change volumeType.',
  ],
  [
    'volumeType',
    ({ iops, volumeType }) => !iops && volumeType?.startsWith('io'),
    'EC2 needs iops for this type. Add it.',
  ],
  [
    'kmsKeyID',
    ({ kmsKeyID, encrypted }) => kmsKeyID && encrypted === false,
    'EC2 takes a key only for an encrypted volume. Set encrypted: true.',
  ],
];

function volumeFaults(volume: Volume, path: Path, region: string): Fault[] {
  const faults = VOLUME_RULES.flatMap(([key, isBroken, message]) =>
    isBroken(volume) ? [errorAt('volume-refused', [...path, key], message)] : [],
  );
  const ownKeys = `arn:${field.partitionOf(region)}:kms:${region}:`;
  if (volume.kmsKeyID?.startsWith('arn:') && !volume.kmsKeyID.startsWith(ownKeys))
    faults.push(
      errorAt(
        'volume-refused',
        [...path, 'kmsKeyID'],
        `A volume takes only a key of its own region. Use an ARN that starts ${ownKeys}`,
      ),
    );
  return [...faults, ...idFaults(volume.snapshotID, 'snap', [...path, 'snapshotID'])];
}

function deviceFaults(spec: JsonObject, region: string): Fault[] {
  const devices = itemsAt<{ deviceName?: string; ebs?: Volume }>(spec, ['blockDeviceMappings']);
  return devices.flatMap(({ item: { deviceName, ebs = {} }, path }, i) => {
    if (!deviceName)
      return [errorAt('volume-refused', path, `EC2 needs a deviceName. The root volume's is ${ROOT_DEVICE}.`)];
    if (devices.findIndex(({ item }) => item.deviceName === deviceName) < i)
      return [errorAt('volume-refused', [...path, 'deviceName'], 'Two volumes have this device. Give each its own.')];
    if (deviceName === ROOT_DEVICE && /^s[tc]1$/.test(ebs.volumeType ?? ''))
      return [
        errorAt('volume-refused', [...path, 'ebs', 'volumeType'], 'An instance cannot boot from this type. Use gp3.'),
      ];
    return volumeFaults(ebs, [...path, 'ebs'], region);
  });
}

function tagFaults(spec: JsonObject): Fault[] {
  return entriesAt(spec, ['tags']).flatMap(({ key, value, path }) => {
    if (/^aws:/i.test(key))
      return [errorAt('tag-refused', path, 'EC2 keeps the prefix aws: for itself. Rename the tag.')];
    const tooLong = Array.from(key).length > 128 || Array.from(value).length > 256;
    return tooLong
      ? [errorAt('tag-refused', path, "EC2 takes 128 characters in a tag's key, and 256 in its value. Shorten it.")]
      : [];
  });
}

export function classFaults(spec: JsonObject, { region, featureGates }: CheckContext): Fault[] {
  const ignored = spec.capacityReservationSelectorTerms && featureGates.ReservedCapacity === false;
  return [
    ...selectorFaults(spec),
    ...identityFaults(spec),
    ...deviceFaults(spec, region),
    ...tagFaults(spec),
    ...entriesAt(spec, ['kubelet', 'evictionSoftGracePeriod']).flatMap(({ value, path }) =>
      durationFaults(value, path),
    ),
    ...(ignored
      ? [
          warningAt(
            'feature-gate',
            ['capacityReservationSelectorTerms'],
            'Karpenter ignores this while karpenter.featureGates.ReservedCapacity is false. Turn the gate on.',
          ),
        ]
      : []),
  ];
}
