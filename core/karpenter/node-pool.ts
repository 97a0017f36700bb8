import type { Capabilities } from './releases.ts';
import { durationOrNever, LABEL_VALUE, labelRules, nodeFields } from './scheduling.ts';
import {
  about,
  AGE,
  checked,
  column,
  conditionColumn,
  conditions,
  int32,
  int64,
  list,
  listType,
  map,
  matching,
  object,
  oneOf,
  quantities,
  rule,
  text,
  time,
  wide,
  type Api,
  type Column,
  type Schema,
} from './schema.ts';

function disruption(release: Capabilities): Schema {
  const budget = object({
    duration: matching('^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$'),
    'nodes!': matching('^((100|[0-9]{1,2})%|[0-9]+)$', { default: '10%' }),
    reasons: list(oneOf(['Underutilized', 'Empty', 'Drifted']), {
      maxItems: release.schema.boundedBudgetReasons ? 50 : undefined,
      ...listType(release, 'set'),
    }),
    schedule: matching(
      `^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|(${Array(5).fill('(.+)').join('\\s')})$`,
    ),
  });
  const policies = [
    'WhenEmpty',
    'WhenEmptyOrUnderutilized',
    ...(release.schema.balancedConsolidation ? ['Balanced'] : []),
  ];
  return object(
    {
      budgets: checked(
        about(
          'How many nodes may be disrupted at once.',
          list(budget, { default: [{ nodes: '10%' }], maxItems: 50, ...listType(release) }),
        ),
        rule('!self.exists(b, has(b.duration) != has(b.schedule))', 'schedule and duration go together'),
      ),
      'consolidateAfter!': about(
        'How long a node must be quiet before it is consolidated.',
        matching(durationOrNever(release)),
      ),
      consolidationPolicy: oneOf(policies, 'WhenEmptyOrUnderutilized'),
    },
    { default: { consolidateAfter: '0s' } },
  );
}

function template(release: Capabilities): Schema {
  const mapType = (type: string): Schema =>
    release.schema.serverSideApplyMarkers ? { 'x-kubernetes-map-type': type } : {};
  const rules = labelRules(release, 'pool', 'k').map((each) => ({ ...each, rule: `self.all(k, ${each.rule})` }));
  const labels = checked(map(text(LABEL_VALUE), { maxProperties: 100, ...mapType('atomic') }), ...rules);
  return object({
    metadata: object({ annotations: map(text(), mapType('granular')), labels }),
    'spec!': object(nodeFields(release, 'pool')),
  });
}

export function nodePool(release: Capabilities): Api {
  const scalable = release.schema.staticPools;
  return {
    group: 'karpenter.sh',
    kind: 'NodePool',
    plural: 'nodepools',
    description: 'A set of nodes that Karpenter may launch, and the terms on which it removes them.',
    spec: checked(
      object({
        disruption: disruption(release),
        limits: about('The most that the nodes of this pool may add up to.', quantities),
        replicas: scalable && about('Makes the pool static, with this many nodes.', int64(0)),
        'template!': template(release),
        weight: about('Pools with a higher weight are tried first.', int32(1, 100)),
      }),
      scalable &&
        rule(
          'has(oldSelf.replicas) ? has(self.replicas) : !has(self.replicas)',
          'replicas cannot be added or removed; make a new NodePool',
        ),
      scalable &&
        rule(
          "has(self.replicas) && has(self.limits) ? self.limits.all(k, k == 'nodes') : true",
          'a pool with replicas can limit only nodes',
        ),
      scalable && rule('!(has(self.weight) && has(self.replicas))', 'a pool with replicas takes no weight'),
    ),
    status: object({
      conditions: conditions({ keyed: release.schema.serverSideApplyMarkers }),
      nodeClassObservedGeneration: release.schema.nodeClassGeneration && int64(),
      nodes: scalable && { ...int64(), default: 0 },
      resources: quantities,
    }),
    columns: [
      column('NodeClass', '.spec.template.spec.nodeClassRef.name'),
      column('Nodes', scalable ? '.status.nodes' : '.status.resources.nodes'),
      conditionColumn('Ready'),
      AGE,
      wide(column('Weight', '.spec.weight', 'integer')),
      wide(column('CPU', '.status.resources.cpu')),
      wide(column('Memory', '.status.resources.memory')),
    ],
    scale: scalable ? { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.nodes' } : undefined,
  };
}

export function nodeClaim(release: Capabilities): Api {
  const label = (name: string, key: string): Column => column(name, `.metadata.labels.${key.replaceAll('.', '\\.')}`);
  return {
    group: 'karpenter.sh',
    kind: 'NodeClaim',
    plural: 'nodeclaims',
    description: 'One instance that Karpenter has asked for.',
    spec: checked(
      object({ ...nodeFields(release, 'claim'), resources: object({ requests: quantities }) }),
      rule('oldSelf == self', 'the spec of a NodeClaim cannot change'),
    ),
    status: object({
      allocatable: quantities,
      capacity: quantities,
      conditions: conditions({ keyed: release.schema.serverSideApplyMarkers, terse: true }),
      imageID: text(),
      lastPodEventTime: time,
      nodeName: text(),
      providerID: text(),
    }),
    columns: [
      label('Type', 'node.kubernetes.io/instance-type'),
      label('Capacity', 'karpenter.sh/capacity-type'),
      label('Zone', 'topology.kubernetes.io/zone'),
      column('Node', '.status.nodeName'),
      conditionColumn('Ready'),
      AGE,
      ...(release.schema.driftColumns ? [wide(column('ImageID', '.status.imageID'))] : []),
      wide(column('ID', '.status.providerID')),
      wide(label('NodePool', 'karpenter.sh/nodepool')),
      wide(column('NodeClass', '.spec.nodeClassRef.name')),
      ...(release.schema.driftColumns ? [wide(conditionColumn('Drifted'))] : []),
    ],
  };
}
