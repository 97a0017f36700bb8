import type { Capabilities } from './releases.ts';
import { requirements } from './scheduling.ts';
import {
  AGE,
  checked,
  column,
  conditionColumn,
  conditions,
  int32,
  int64,
  matching,
  object,
  quantities,
  rule,
  text,
  wide,
  type Api,
} from './schema.ts';

export function nodeOverlay(release: Capabilities): Api {
  const adjustments = [
    String.raw`([+-]{1}(\d*\.?\d+))`,
    String.raw`(\+{1}\d*\.?\d+%)`,
    String.raw`(^(-\d{1,2}(\.\d+)?%)$)`,
    '(-100%)',
  ];
  return {
    group: 'karpenter.sh',
    version: 'v1alpha1',
    kind: 'NodeOverlay',
    plural: 'nodeoverlays',
    shortNames: ['overlays'],
    description: 'Corrects the price or the extended resources that Karpenter assumes for some instance types.',
    spec: checked(
      object({
        capacity: checked(
          quantities,
          rule(
            "['cpu', 'memory', 'ephemeral-storage', 'pods'].all(k, !(k in self))",
            'only extended resources can be added',
          ),
        ),
        price: matching(String.raw`^\d+(\.\d+)?$`),
        priceAdjustment: matching(`^(${adjustments.join('|')})$`),
        'requirements!': requirements(release, 'overlay'),
        weight: int32(1, 10000),
      }),
      rule('!(has(self.priceAdjustment) && has(self.price))', 'set price or priceAdjustment, not both'),
    ),
    status: object({ conditions: conditions({ keyed: release.schema.serverSideApplyMarkers }) }),
    columns: [conditionColumn('Ready'), AGE, wide(column('Weight', '.spec.weight', 'integer'))],
  };
}

export function capacityBuffer(): Api {
  const name = text({ minLength: 1 });
  const podTemplateRef = object({ 'name!': name });
  return {
    group: 'autoscaling.x-k8s.io',
    version: 'v1beta1',
    kind: 'CapacityBuffer',
    plural: 'capacitybuffers',
    shortNames: ['cb'],
    category: 'autoscaling',
    namespaced: true,
    description: 'Spare capacity to keep ready for pods of one shape.',
    spec: checked(
      object({
        limits: quantities,
        percentage: int32(0),
        podTemplateRef,
        provisioningStrategy: text({ default: 'buffer.x-k8s.io/active-capacity' }),
        replicas: int32(0),
        scalableRef: object({ apiGroup: text(), 'kind!': name, 'name!': name }),
      }),
      rule(
        'has(self.limits) || has(self.replicas) || !has(self.podTemplateRef)',
        'podTemplateRef needs replicas or limits',
      ),
      rule('!has(self.scalableRef) || !has(self.podTemplateRef)', 'set podTemplateRef or scalableRef, not both'),
    ),
    status: object({
      conditions: conditions({ keyed: true }),
      podTemplateGeneration: int64(),
      podTemplateRef,
      provisioningStrategy: text(),
      replicas: int32(),
    }),
    columns: [
      column('Strategy', '.spec.provisioningStrategy'),
      column('PodTemplate', '.status.podTemplateRef.name'),
      column('Replicas', '.status.replicas', 'integer'),
      ...['Type', 'Status', 'Reason'].map((field) =>
        column(`Conditions${field}`, `.status.conditions[*].${field.toLowerCase()}`),
      ),
      AGE,
    ],
  };
}
