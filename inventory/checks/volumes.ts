// Volumes that EC2 refuses, or that an OpenShift node does not boot from or mount.
import { type JsonObject, type Path } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import * as field from '../fields.ts';
import { idFaults } from './ec2-ids.ts';
import { errorAt, itemsAt, warningAt, type Fault } from './fault.ts';

export const ROOT_DEVICE = '/dev/xvda';
/** What other images call their root device. */
const OTHER_ROOTS = /^(\/dev\/(sda1?|xvda1|nvme0n1.*)|xvda)$/;
const IMAGE_GIB = 16;

interface Volume {
  deleteOnTermination?: boolean;
  encrypted?: boolean;
  iops?: number;
  kmsKeyID?: string;
  snapshotID?: string;
  throughput?: number;
  volumeSize?: string;
  volumeType?: string;
}

interface Device {
  deviceName?: string;
  rootVolume?: boolean;
  ebs?: Volume;
}

type Range = readonly [lowest: number, highest: number];

/** What EC2 takes for each type of volume. */
const RANGES: Record<string, { gib: Range; iops?: Range; iopsPerGib?: number }> = {
  gp2: { gib: [1, 16_384] },
  gp3: { gib: [1, 65_536], iops: [3000, 80_000], iopsPerGib: 500 },
  io1: { gib: [4, 16_384], iops: [100, 64_000], iopsPerGib: 50 },
  io2: { gib: [4, 65_536], iops: [100, 256_000], iopsPerGib: 1000 },
  st1: { gib: [125, 16_384] },
  sc1: { gib: [125, 16_384] },
  standard: { gib: [1, 1024] },
};
const GP3_IOPS = 3000;
const GP3_THROUGHPUT: Range = [125, 2000];
const GP3_IOPS_PER_MIB = 4;

/** Karpenter rounds a size up to whole GiB. NaN for a volume that takes its snapshot's size. */
const getSizeInGib = ({ volumeSize }: Volume): number => Math.ceil(parseQuantity(volumeSize) / 2 ** 30);

function rangeFaults(volume: Volume, path: Path): Fault[] {
  const { volumeType = '', iops, throughput } = volume;
  const ranges = RANGES[volumeType];
  if (!ranges) return [];
  const outside = (key: keyof Volume, value: number | undefined, [lowest, highest]: Range, unit: string): Fault[] =>
    value !== undefined && (value < lowest || value > highest)
      ? [errorAt('volume-refused', [...path, key], `EC2 takes ${lowest} to ${highest} ${unit}. Change it.`)]
      : [];
  const faults = outside('volumeSize', getSizeInGib(volume), ranges.gib, `GiB for ${volumeType}`);
  if (ranges.iops && ranges.iopsPerGib) {
    const [lowest, highest] = ranges.iops;
    const forSize = Math.max(lowest, getSizeInGib(volume) * ranges.iopsPerGib) || highest;
    // EC2 raises a lower figure for gp3 to the 3,000 that every such volume has.
    const floor = volumeType === 'gp3' ? 100 : lowest;
    faults.push(...outside('iops', iops, [floor, Math.min(highest, forSize)], `iops for ${volumeType} of this size`));
  }
  if (volumeType !== 'gp3') return faults;
  const given = Math.max(iops ?? 0, GP3_IOPS);
  const most = Math.min(GP3_THROUGHPUT[1], Math.floor(given / GP3_IOPS_PER_MIB));
  const unit = `MiB/s of throughput for gp3 with ${given} iops, since each needs ${GP3_IOPS_PER_MIB} iops`;
  return [...faults, ...outside('throughput', throughput, [GP3_THROUGHPUT[0], most], unit)];
}

function useFaults({ deviceName = '', ebs = {} }: Device, path: Path): Fault[] {
  const faults: Fault[] = [];
  if (OTHER_ROOTS.test(deviceName))
    faults.push(
      warningAt(
        'root-volume',
        [...path, 'deviceName'],
        `An OpenShift node boots from ${ROOT_DEVICE}. This entry leaves the root volume as it was, and adds a disk that nothing mounts. Write ${ROOT_DEVICE}.`,
      ),
    );
  if (deviceName === ROOT_DEVICE && getSizeInGib(ebs) < IMAGE_GIB)
    faults.push(
      warningAt(
        'root-volume',
        [...path, 'ebs', 'volumeSize'],
        `EC2 refuses a root volume that is smaller than its image, and OpenShift's has ${IMAGE_GIB} GiB. Raise it, or leave it out for 120Gi.`,
      ),
    );
  if (ebs.deleteOnTermination === false)
    faults.push(
      warningAt(
        'leaked-volume',
        [...path, 'ebs', 'deleteOnTermination'],
        'Every node that Karpenter removes then leaves a volume behind, which is billed until someone deletes it. Remove this.',
      ),
    );
  return faults;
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
  const ownKeys = `arn:${field.getPartition(region)}:kms:${region}:`;
  if (volume.kmsKeyID?.startsWith('arn:') && !volume.kmsKeyID.startsWith(ownKeys))
    faults.push(
      errorAt(
        'volume-refused',
        [...path, 'kmsKeyID'],
        `A volume takes only a key of its own region. Use an ARN that starts ${ownKeys}`,
      ),
    );
  return [...faults, ...rangeFaults(volume, path), ...idFaults(volume.snapshotID, 'snap', [...path, 'snapshotID'])];
}

export function deviceFaults(spec: JsonObject, region: string): Fault[] {
  const devices = itemsAt<Device>(spec, ['blockDeviceMappings']);
  return devices.flatMap(({ item: device, path }, i) => {
    const { deviceName, ebs = {} } = device;
    if (!deviceName)
      return [errorAt('volume-refused', path, `EC2 needs a deviceName. The root volume's is ${ROOT_DEVICE}.`)];
    if (devices.findIndex(({ item }) => item.deviceName === deviceName) < i)
      return [errorAt('volume-refused', [...path, 'deviceName'], 'Two volumes have this device. Give each its own.')];
    if (deviceName === ROOT_DEVICE && /^s[tc]1$/.test(ebs.volumeType ?? ''))
      return [
        errorAt('volume-refused', [...path, 'ebs', 'volumeType'], 'An instance cannot boot from this type. Use gp3.'),
      ];
    return [...volumeFaults(ebs, [...path, 'ebs'], region), ...useFaults(device, path)];
  });
}

/** Disks that Karpenter pays for or counts on, and that no node uses. Only a MachineConfig can mount them. */
export function unmountedFaults(spec: JsonObject): Fault[] {
  const remedy = 'Mount it with a MachineConfig in nodes.config';
  const ofDevices = itemsAt<Device>(spec, ['blockDeviceMappings']).flatMap(
    ({ item: { deviceName = '', rootVolume }, path }) => {
      if (deviceName === ROOT_DEVICE || OTHER_ROOTS.test(deviceName)) return [];
      if (rootVolume) {
        const message = `With rootVolume, Karpenter counts this disk as the node's storage. But nothing mounts it, and pods get that of ${ROOT_DEVICE}. ${remedy}, or remove rootVolume.`;
        return [warningAt('unmounted-volume', [...path, 'rootVolume'], message)];
      }
      return [
        warningAt(
          'unmounted-volume',
          path,
          `Nothing on an OpenShift node mounts this disk. ${remedy}, or give the space to ${ROOT_DEVICE}.`,
        ),
      ];
    },
  );
  if (!spec.instanceStorePolicy) return ofDevices;
  const message = `Karpenter then counts the instance store as the node's storage, but nothing on an OpenShift node mounts it. ${remedy}, or remove this.`;
  return [...ofDevices, warningAt('unmounted-volume', ['instanceStorePolicy'], message)];
}
