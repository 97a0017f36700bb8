// Keys that look like Karpenter's and are not. Karpenter takes them for the user's own, so they constrain nothing.
import { closest, distance } from 'fastest-levenshtein';
import { type JsonObject } from '../../core/base/json.ts';
import { TYPE_LABELS } from '../../core/ec2/labels.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import {
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  OS_LABEL,
  poolRequirements,
  REGION_LABEL,
  ZONE_LABEL,
} from '../../core/karpenter/requirements.ts';
import { entriesAt, itemsAt, warningAt, type Fault } from './fault.ts';

/** The labels to which Karpenter can give any value that a pod asks for, without the pool naming them. */
export const KNOWN_LABELS = [
  ...TYPE_LABELS,
  CAPACITY_TYPE_LABEL,
  OS_LABEL,
  REGION_LABEL,
  ZONE_LABEL,
  'topology.k8s.aws/zone-id',
];

/** A key's last part, without what people vary in it. */
const toStem = (key: string): string => key.replace(/.*\//, '').toLowerCase().replace(/[-_.]/g, '');

const LABELS_BY_STEM = new Map([
  ...KNOWN_LABELS.map((label) => [toStem(label), label] as const),
  ['architecture', ARCHITECTURE_LABEL],
  ['availabilityzone', ZONE_LABEL],
  ['lifecycle', CAPACITY_TYPE_LABEL],
]);

/** A key under a company's own domain is that company's business. */
const LOOKS_OFFICIAL = /^[^/]*$|^[^/]*(karpenter|kubernetes|k8s|amazonaws)[^/]*\//i;

function findMeantLabel(key: string): string | undefined {
  if (KNOWN_LABELS.includes(key) || !LOOKS_OFFICIAL.test(key)) return undefined;
  const stem = toStem(key);
  const nearest = closest(stem, [...LABELS_BY_STEM.keys()]);
  return distance(stem, nearest) <= (stem.length > 8 ? 2 : 0) ? LABELS_BY_STEM.get(nearest) : undefined;
}

function labelFaults(spec: JsonObject): Fault[] {
  return poolRequirements(spec).flatMap(({ key, path }) => {
    // A template often has labels such as `arch: arm64` for pods to select, and they are not meant to constrain it.
    const isOwnLabel = path.includes('labels') && !/karpenter/i.test(key);
    const meant = isOwnLabel ? undefined : findMeantLabel(key);
    if (!meant) return [];
    const message = `Karpenter takes ${key} for a label of your own: it constrains nothing, and every node gets it. Write ${meant}.`;
    return [warningAt('lookalike-key', path, message)];
  });
}

const DEVICES = [
  'nvidia.com/gpu',
  'amd.com/gpu',
  'aws.amazon.com/neuron',
  'aws.amazon.com/neuroncore',
  'habana.ai/gaudi',
  'vpc.amazonaws.com/efa',
];
const BASIC_RESOURCES = /^(cpu|memory|ephemeral-storage|pods|nodes|hugepages-.+)$/;

function limitFaults(spec: JsonObject): Fault[] {
  return entriesAt(spec, ['limits']).flatMap(({ key, path }) => {
    if (BASIC_RESOURCES.test(key) || DEVICES.includes(key)) return [];
    const device = closest(key, DEVICES);
    const isMisspelt = distance(key.toLowerCase(), device) <= 3;
    // A NodeOverlay can give nodes any resource that has a domain.
    if (key.includes('/') && !isMisspelt) return [];
    const remedy = isMisspelt ? `Write ${device}.` : 'Write cpu, memory, or a name such as nvidia.com/gpu.';
    return [warningAt('lookalike-key', path, `No node has this resource, so it limits nothing. ${remedy}`)];
  });
}

/** With the annotations that it took over from, and the cluster autoscaler's. */
export const meansDoNotDisrupt = (key: string): boolean =>
  /^karpenter\.sh\/do-not-(evict|consolidate)$|\/scale-down-disabled$/.test(key) ||
  distance(toStem(key), toStem(DO_NOT_DISRUPT)) <= 2;

function annotationFaults(spec: JsonObject): Fault[] {
  return entriesAt(spec, ['template', 'metadata', 'annotations']).flatMap(({ key, value, path }) => {
    const isRight = key === DO_NOT_DISRUPT && ['true', 'false'].includes(value);
    if (isRight || !meansDoNotDisrupt(key)) return [];
    return [
      warningAt(
        'lookalike-key',
        path,
        `Karpenter does not read this, and disrupts the nodes. Write ${DO_NOT_DISRUPT}: "true".`,
      ),
    ];
  });
}

function taintFaults(spec: JsonObject): Fault[] {
  return ['taints', 'startupTaints']
    .flatMap((list) => itemsAt<{ key: string; effect: string }>(spec, ['template', 'spec', list]))
    .filter(
      ({ item: { key, effect } }) =>
        key === 'karpenter.sh/disrupted' || (key === 'karpenter.sh/unregistered' && effect !== 'NoExecute'),
    )
    .map(({ item, path }) =>
      warningAt(
        'reserved-taint',
        path,
        `Karpenter manages the taint ${item.key} itself, and does not expect this one, which can keep pods off every node. Remove it.`,
      ),
    );
}

export const lookalikeFaults = (spec: JsonObject): Fault[] => [
  ...labelFaults(spec),
  ...limitFaults(spec),
  ...annotationFaults(spec),
  ...taintFaults(spec),
];
