// The labels that Karpenter gives an instance type.
import { ARCHITECTURE_LABEL, INSTANCE_TYPE_LABEL } from '../karpenter/requirements.ts';

export const instanceLabel = (name: string): string => `karpenter.k8s.aws/instance-${name}`;

export const FAMILY_LABEL = instanceLabel('family');
export const CATEGORY_LABEL = instanceLabel('category');
export const GENERATION_LABEL = instanceLabel('generation');
export const SIZE_LABEL = instanceLabel('size');

export const GPU_LABEL = instanceLabel('gpu-name');
export const ACCELERATOR_LABEL = instanceLabel('accelerator-name');

export const SIZE_PATTERN = /^(nano|micro|small|medium|\d*x?large|metal.*)$/;

/** The labels that only EC2 can tell. In this order they are the table's columns, after the type's name. */
export const COLUMNS = [
  ARCHITECTURE_LABEL,
  ...[
    'cpu',
    'memory',
    'cpu-manufacturer',
    'cpu-sustained-clock-speed-mhz',
    'hypervisor',
    'encryption-in-transit-supported',
    'ebs-bandwidth',
    'network-bandwidth',
    'local-nvme',
    'gpu-name',
    'gpu-manufacturer',
    'gpu-count',
    'gpu-memory',
    'accelerator-name',
    'accelerator-manufacturer',
    'accelerator-count',
  ].map(instanceLabel),
];

/** A label that a type lacks is undefined. */
export type Labels = Readonly<Record<string, string | undefined>>;

/** The labels that follow from a name such as `m7i-flex.large` or `u-6tb1.metal`. */
export function labelsFromName(name: string): Record<string, string | undefined> {
  const [family = '', size] = name.split('.');
  const [, category, generation] = /^([a-z]+)(?:-\d+tb)?(\d+)/.exec(family) ?? [];
  return {
    [INSTANCE_TYPE_LABEL]: name,
    [FAMILY_LABEL]: family,
    [SIZE_LABEL]: size,
    [CATEGORY_LABEL]: category,
    [GENERATION_LABEL]: generation,
    [instanceLabel('capability-flex')]: String(family.includes('-flex')),
  };
}

/** Every label that is decided by the instance type alone. */
export const TYPE_LABELS: readonly string[] = [...Object.keys(labelsFromName('')), ...COLUMNS];
