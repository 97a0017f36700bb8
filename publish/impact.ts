// Which changes make Karpenter replace or remove nodes.
import { formatPath, isObject, sameJson, valueAt, type Path } from '../base/json.ts';
import type { Manifest } from '../base/manifest.ts';
import { parseConfig, type AgentConfig } from '../contract/config.ts';
import { CONFIG_KEY } from '../contract/names.ts';
import { isHashedField } from '../karpenter/names.ts';
import { capabilitiesOf, isOlderRelease, releaseThatChanged } from '../karpenter/releases.ts';

export interface Impact {
  readonly object: string;
  readonly field: string;
  /** `replaced` and `removed` hold for all the nodes that the object governs; `may be replaced` for those that no longer match. */
  readonly nodes: 'replaced' | 'may be replaced' | 'removed';
}

type Found = Omit<Impact, 'object'>[];

/** The paths under `at` whose values differ, followed down for at most `depth` more levels. */
function changedPaths(before: unknown, after: unknown, at: Path, depth: number): Path[] {
  const old = valueAt(before, at);
  const now = valueAt(after, at);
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

/** What a cluster's userData comes from: its first boot pool, or the MachineSet that a setting names. */
const bootSourceOf = ({ platform }: AgentConfig): string | undefined =>
  platform.type === 'hosted' ? platform.nodePools[0]?.name : platform.machineSet;

function ofAgentConfig(old: AgentConfig, now: AgentConfig): Found {
  const impacts: Found = [];
  if (old.state === 'active' && now.state === 'draining') impacts.push({ field: 'state: draining', nodes: 'removed' });
  if (old.infraID !== now.infraID) impacts.push({ field: 'infraID', nodes: 'replaced' });
  if (capabilitiesOf(old.karpenterVersion).hashesCa !== capabilitiesOf(now.karpenterVersion).hashesCa) {
    impacts.push({ field: `karpenter.version, across ${releaseThatChanged('hashesCa')}`, nodes: 'may be replaced' });
  }
  if (old.rotation.preserveNodes && !now.rotation.preserveNodes) {
    impacts.push({ field: 'rotation.preserveNodes, with a stock Karpenter', nodes: 'may be replaced' });
  }
  if (bootSourceOf(old) !== bootSourceOf(now)) {
    const field = now.platform.type === 'hosted' ? 'nodes.architectures' : 'nodes.machineSet';
    impacts.push({ field, nodes: 'may be replaced' });
  }
  return impacts;
}

const agentConfigIn = (configMap: Manifest): AgentConfig | undefined =>
  parseConfig(valueAt(configMap, ['data', CONFIG_KEY]) as string | undefined);

function ofConfigMap(before: Manifest, after: Manifest): Found {
  if (changedPaths(before, after, ['data', 'config'], 0).length)
    return [{ field: 'kubelet config (nodes.kubelet)', nodes: 'replaced' }];
  const old = agentConfigIn(before);
  const now = agentConfigIn(after);
  return old && now ? ofAgentConfig(old, now) : [];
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

export interface Downgrade {
  readonly from: string;
  readonly to: string;
}

/** The change of Karpenter's release, if these are the agent's config and the release gets older. */
export function downgradesOf(before?: Manifest, after?: Manifest): Downgrade[] {
  const from = before && agentConfigIn(before)?.karpenterVersion;
  const to = after && agentConfigIn(after)?.karpenterVersion;
  return from && to && isOlderRelease(to, from) ? [{ from, to }] : [];
}
