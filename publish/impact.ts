// Which changes make Karpenter replace or remove nodes.
import { agentConfigSchema } from '../contract/config.ts';
import { formatPath, isObject, parseJson, sameJson, valueAt, type Manifest, type Path } from '../contract/json.ts';
import { CONFIG_KEY } from '../contract/names.ts';
import { isHashedField } from '../contract/node-class.ts';

export interface Impact {
  readonly object: string;
  readonly field: string;
  /** `replaced` and `removed` hold for all the nodes that the object governs; `may be replaced` for those that no longer match. */
  readonly nodes: 'replaced' | 'may be replaced' | 'removed';
}

type Found = Omit<Impact, 'object'>[];

function changedPaths(before: unknown, after: unknown, at: Path, depth: number): Path[] {
  const [old, now] = [valueAt(before, at), valueAt(after, at)];
  if (sameJson(old, now)) return [];
  if (!depth || ![old, now].every((side) => side === undefined || isObject(side))) return [at];
  return Object.keys({ ...(old as object), ...(now as object) })
    .sort()
    .flatMap((key) => changedPaths(before, after, [...at, key], depth - 1));
}

const found = (path: Path, nodes: Impact['nodes']): Found => [{ field: formatPath(path), nodes }];

const ofClass = (before: Manifest, after: Manifest): Found =>
  changedPaths(before, after, ['spec'], 1).flatMap((path) => {
    const field = String(path[1]);
    if (isHashedField(field)) return found(path, 'replaced');
    return field.endsWith('SelectorTerms') ? found(path, 'may be replaced') : [];
  });

const ofPool = (before: Manifest, after: Manifest): Found =>
  changedPaths(before, after, ['spec', 'template'], 2).flatMap((path) =>
    found(path, path[3] === 'requirements' ? 'may be replaced' : 'replaced'),
  );

function ofConfigMap(before: Manifest, after: Manifest): Found {
  if (changedPaths(before, after, ['data', 'config'], 0).length)
    return [{ field: 'kubelet config (nodes.kubelet)', nodes: 'replaced' }];
  const [old, now] = [before, after].map(
    (each) => agentConfigSchema.safeParse(parseJson(valueAt(each, ['data', CONFIG_KEY]) as string)).data,
  );
  if (!old || !now) return [];
  const hashesCa = ({ karpenterVersion }: typeof old): boolean => Number(karpenterVersion.split('.')[1]) >= 12;
  const source = ({ platform }: typeof old): unknown =>
    platform.type === 'hosted' ? platform.nodePools[0]?.name : platform.machineSet;
  const checks: [boolean, string, Impact['nodes']][] = [
    [old.state === 'active' && now.state === 'draining', 'state: draining', 'removed'],
    [old.infraID !== now.infraID, 'infraID', 'replaced'],
    [hashesCa(old) !== hashesCa(now), 'karpenter.version, across 1.12', 'may be replaced'],
    [
      old.rotation.preserveNodes && !now.rotation.preserveNodes,
      'rotation.preserveNodes, with a stock Karpenter',
      'may be replaced',
    ],
    [
      source(old) !== source(now),
      now.platform.type === 'hosted' ? 'nodes.architectures' : 'nodes.machineSet',
      'may be replaced',
    ],
  ];
  return checks.filter(([applies]) => applies).map(([, field, nodes]) => ({ field, nodes }));
}

const RULES: Record<string, (before: Manifest, after: Manifest) => Found> = {
  'karpenter.k8s.aws EC2NodeClass': ofClass,
  'karpenter.sh NodePool': ofPool,
  'hypershift.openshift.io NodePool': (before, after) =>
    changedPaths(before, after, ['spec', 'release', 'image'], 0).flatMap((path) => found(path, 'replaced')),
  'v1 ConfigMap': ofConfigMap,
};

export function impactsOf(object: string, before?: Manifest, after?: Manifest): Impact[] {
  if (!before) return [];
  const type = `${before.apiVersion.split('/')[0]} ${before.kind}`;
  if (after) return (RULES[type]?.(before, after) ?? []).map((each) => ({ object, ...each }));
  if (before.kind !== 'NodePool') return [];
  return [
    type.startsWith('karpenter')
      ? { object, field: 'deleted', nodes: 'removed' }
      : { object, field: 'nodes.architectures', nodes: 'may be replaced' },
  ];
}
