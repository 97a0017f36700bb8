// Which changes to a class's boot pools give it other userData or another AMI.
import { sameJson, type JsonObject, type Path } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../../core/contract/names.ts';
import { bootPoolRelease, configNames, type BootInputs, type Sides } from '../node-setup.ts';
import { changeAt, changedPaths, type Effect } from './cause.ts';

export const RELEASE_FIELD = 'spec.release.image';
const KUBELET_FIELD = 'kubelet config (nodes.kubelet)';

/** These describe HyperShift's own machines, of which a boot pool has none. */
const MACHINE_FIELDS = [
  ...['replicas', 'autoScaling', 'management', 'nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeLabels', 'taints'],
  ...['instanceType', 'instanceProfile', 'subnet', 'securityGroups', 'rootVolume', 'resourceTags', 'placement'].map(
    (field) => `platform.aws.${field}`,
  ),
];

/** `userDataEffects` compares these by what they name, and `arch` by pairing the pools. */
const COMPARED_ELSEWHERE = ['release', 'config', 'tuningConfig', 'osImageStream', 'arch'];

type BootEffect = Effect & { readonly object: string };

/** The ConfigMaps that a boot pool lists, apart from our own KubeletConfig: by the fleet's name, and with the data if that is in Git. */
function listConfigs({ pool, delivered }: BootInputs, field: 'config' | 'tuningConfig'): JsonObject[] {
  return configNames(pool, field)
    .slice(field === 'config' ? 1 : 0)
    .map((name) => {
      const copy = delivered.get(name);
      return { name: copy?.metadata.annotations?.[ANNOTATIONS.source] ?? name, data: copy?.data };
    });
}

/** What userData is made from. A move to another boot pool with the same inputs is only a token rotation. */
const userDataInputs = (inputs: BootInputs): JsonObject => ({
  'spec.config': listConfigs(inputs, 'config'),
  'spec.tuningConfig': listConfigs(inputs, 'tuningConfig'),
  'spec.osImageStream': inputs.pool.spec?.osImageStream,
  [KUBELET_FIELD]: inputs.kubelet?.data,
});

/** Two digests, or a digest and a tag, may be one release. */
function releaseEffects(before: Manifest, after: Manifest): Effect[] {
  const from = bootPoolRelease(before);
  const to = bootPoolRelease(after);
  const areVersions = [from, to].every((release) => /^\d+\./.test(release));
  return from === to ? [] : [{ field: RELEASE_FIELD, from, to, fate: areVersions ? 'replaced' : 'may be replaced' }];
}

function userDataEffects(old: BootInputs, now: BootInputs): BootEffect[] {
  const before = userDataInputs(old);
  const pool = `NodePool ${now.pool.metadata.name}`;
  const ofConfigs = Object.entries(userDataInputs(now))
    .filter(([field, value]) => !sameJson(before[field], value))
    .map(([field, to]): BootEffect => {
      const object = field === KUBELET_FIELD ? `ConfigMap ${now.kubelet?.metadata.name}` : pool;
      // Without the field, the release decides the stream.
      const isCertain = field !== 'spec.osImageStream' || (before[field] && to);
      return { object, field, from: before[field], to, fate: isCertain ? 'replaced' : 'may be replaced' };
    });
  return [...releaseEffects(old.pool, now.pool).map((effect) => ({ object: pool, ...effect })), ...ofConfigs];
}

function otherFieldEffects(before: Manifest, after: Manifest): Effect[] {
  const isKnown = (path: Path): boolean =>
    [...MACHINE_FIELDS, ...COMPARED_ELSEWHERE].some((field) => `${path.join('.')}.`.startsWith(`spec.${field}.`));
  return changedPaths(before, after, ['spec'], 3)
    .filter((path) => !isKnown(path))
    .map((path) => changeAt(before, after, path))
    .map((change) => ({ ...change, fate: change.field === 'spec.platform.aws.ami' ? 'replaced' : 'may be replaced' }));
}

/** The first pool gives the userData of all architectures. Each pool gives the AMI of its own. */
export function bootEffects({ old, now }: Sides, nodeClass: string): BootEffect[] {
  const oldInputs = old.getBootInputs(nodeClass);
  const newInputs = now.getBootInputs(nodeClass);
  if (!oldInputs || !newInputs) return [];
  const ofUserData = userDataEffects(oldInputs, newInputs);
  const hasNewRelease = ofUserData.some(({ field }) => field === RELEASE_FIELD);
  const ofEachPool = now.findBootPools(nodeClass).flatMap(({ architecture, manifest }) => {
    const before = old.findBootPools(nodeClass).find((each) => each.architecture === architecture)?.manifest;
    if (!before) return [];
    return [...(hasNewRelease ? [] : releaseEffects(before, manifest)), ...otherFieldEffects(before, manifest)].map(
      (effect): BootEffect => {
        const bearsOnAll = manifest === newInputs.pool && !effect.field.startsWith('spec.platform.aws.');
        const only = bearsOnAll ? undefined : { architectures: [architecture] };
        return { object: `NodePool ${manifest.metadata.name}`, ...effect, only };
      },
    );
  });
  return [...ofUserData, ...ofEachPool];
}
