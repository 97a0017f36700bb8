import type { Capabilities } from './releases.ts';
import {
  bool,
  celList,
  checked,
  int32,
  int64,
  list,
  map,
  matching,
  object,
  oneOf,
  QUANTITY,
  rule,
  text,
  type Rule,
  type Schema,
} from './schema.ts';

const SIGNALS = [
  'memory.available',
  'nodefs.available',
  'nodefs.inodesFree',
  'imagefs.available',
  'imagefs.inodesFree',
  'pid.available',
];
const keysFrom = (keys: string[]): Rule =>
  rule(`self.all(k, k in ${celList(keys)})`, `the keys are ${keys.join(', ')}`);
const threshold = matching(String.raw`^((\d{1,2}(\.\d{1,2})?|100(\.0{1,2})?)%||${QUANTITY})$`);

const reserved = checked(
  map(matching(`^${QUANTITY}$`)),
  keysFrom(['cpu', 'memory', 'ephemeral-storage', 'pid']),
  rule("!self.exists(k, self[k].startsWith('-'))", 'a reservation cannot be negative'),
);

const pairedWith = (field: string, other: string): Rule =>
  rule(
    `!has(self.${field}) || self.${field}.all(k, has(self.${other}) && k in self.${other})`,
    `each key of ${field} must also be in ${other}`,
  );

export const kubelet = checked(
  object({
    clusterDNS: list(text()),
    cpuCFSQuota: bool,
    evictionHard: checked(map(threshold), keysFrom(SIGNALS)),
    evictionMaxPodGracePeriod: int32(),
    evictionSoft: checked(map(threshold), keysFrom(SIGNALS)),
    evictionSoftGracePeriod: checked(map(text()), keysFrom(SIGNALS)),
    imageGCHighThresholdPercent: int32(0, 100),
    imageGCLowThresholdPercent: int32(0, 100),
    kubeReserved: reserved,
    maxPods: int32(0),
    podsPerCore: int32(0),
    systemReserved: reserved,
  }),
  rule(
    '!has(self.imageGCLowThresholdPercent) || !has(self.imageGCHighThresholdPercent) || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent',
    'imageGCLowThresholdPercent must be below imageGCHighThresholdPercent',
  ),
  pairedWith('evictionSoft', 'evictionSoftGracePeriod'),
  pairedWith('evictionSoftGracePeriod', 'evictionSoft'),
);

const VOLUME_SIZES = [
  '(?:[1-9][0-9]{0,3}|[1-4][0-9]{4}|[5][0-8][0-9]{3}|59000)Gi',
  '(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|[6][0-3][0-9]{3}|64000)G',
  '([1-9]||[1-5][0-7]|58)Ti',
  '([1-9]||[1-5][0-9]|6[0-3]|64)T',
];

export function blockDevices(release: Capabilities): Schema {
  const ebs = checked(
    object({
      deleteOnTermination: bool,
      encrypted: bool,
      iops: int64(),
      kmsKeyID: text(),
      snapshotID: text(),
      throughput: int64(),
      volumeInitializationRate: release.schema.volumeInitializationRate && int32(100, 300),
      volumeSize: matching(`^(${VOLUME_SIZES.join('|')})$`),
      volumeType: oneOf(['standard', 'io1', 'io2', 'gp2', 'sc1', 'st1', 'gp3']),
    }),
    rule('has(self.volumeSize) || has(self.snapshotID)', 'a volume needs a volumeSize or a snapshotID'),
    release.schema.volumeInitializationRate &&
      rule(
        'has(self.volumeInitializationRate) ? has(self.snapshotID) && size(self.snapshotID) > 0 : true',
        'volumeInitializationRate needs a snapshotID',
      ),
  );
  return checked(
    list(object({ deviceName: text(), ebs, rootVolume: bool }), { maxItems: 50 }),
    rule('size(self.filter(d, has(d.rootVolume) && d.rootVolume)) < 2', 'only one device can be the root volume'),
  );
}

export const metadataOptions = object(
  {
    httpEndpoint: oneOf(['enabled', 'disabled'], 'enabled'),
    httpProtocolIPv6: oneOf(['enabled', 'disabled'], 'disabled'),
    httpPutResponseHopLimit: { ...int64(1, 64), default: 1 },
    httpTokens: oneOf(['required', 'optional'], 'required'),
  },
  {
    default: {
      httpEndpoint: 'enabled',
      httpProtocolIPv6: 'disabled',
      httpPutResponseHopLimit: 1,
      httpTokens: 'required',
    },
  },
);

export const networkInterfaces = checked(
  list(
    object({
      'deviceIndex!': int32(0),
      'interfaceType!': oneOf(['interface', 'efa-only']),
      'networkCardIndex!': int32(0),
    }),
    { maxItems: 150 },
  ),
  rule(
    "size(self) < 1 || self.exists(n, n.interfaceType == 'interface' && n.networkCardIndex == 0 && n.deviceIndex == 0)",
    'device 0 on card 0 must be listed, with the type interface',
  ),
  rule(
    'self.all(a, self.exists_one(b, a.deviceIndex == b.deviceIndex && a.networkCardIndex == b.networkCardIndex))',
    'two interfaces have the same card and device index',
  ),
  rule(
    "self.all(a, a.interfaceType == 'interface' || self.exists_one(b, b.interfaceType != 'interface' && a.networkCardIndex == b.networkCardIndex))",
    'a card takes at most one efa-only interface',
  ),
);

export const connectionTracking = checked(
  object({ tcpEstablishedTimeout: int32(60, 432000), udpStreamTimeout: int32(60, 180), udpTimeout: int32(30, 60) }),
  rule(
    'has(self.udpTimeout) || has(self.udpStreamTimeout) || has(self.tcpEstablishedTimeout)',
    'set at least one time-out',
  ),
);

export const placementGroup = checked(
  object({ id: matching('^pg-[0-9a-z]+$'), name: text({ minLength: 1 }) }),
  rule('has(self.id) != has(self.name)', 'set either id or name'),
);
