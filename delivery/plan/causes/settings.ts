// Which changes to the agent's config bear on all of a cluster's nodes.
import { sameJson } from '../../../core/base/json.ts';
import type { AgentConfig } from '../../../core/contract/config.ts';
import { getCapabilities, releaseThatChanged } from '../../../core/karpenter/releases.ts';
import type { Sides } from '../node-setup.ts';
import type { Effect } from './cause.ts';

interface Rule {
  readonly field: string;
  readonly fate: Effect['fate'];
  readonly read: (config: AgentConfig) => unknown;
  /** Without this, any change of the value counts. */
  readonly counts?: (old: AgentConfig, now: AgentConfig) => boolean;
}

const RULES: readonly Rule[] = [
  {
    field: 'state: draining',
    fate: 'removed',
    read: ({ state }) => state,
    counts: (_, now) => now.state === 'draining',
  },
  // Karpenter knows its instances by the infraID. Under another one it finds none, and deletes every claim at once.
  { field: 'infraID', fate: 'removed', read: ({ infraID }) => infraID },
  {
    field: `karpenter.version, across ${releaseThatChanged('hashesCa')}`,
    fate: 'may be replaced',
    read: ({ karpenterVersion }) => karpenterVersion,
    counts: (old, now) =>
      getCapabilities(old.karpenterVersion).hashesCa !== getCapabilities(now.karpenterVersion).hashesCa,
  },
  {
    field: 'rotation.preserveNodes, with a stock Karpenter',
    fate: 'may be replaced',
    read: ({ rotation }) => rotation.preserveNodes,
    counts: (_, now) => !now.rotation.preserveNodes,
  },
  {
    field: 'replacement.notBefore',
    fate: 'replaced',
    read: ({ replacement }) => replacement?.notBefore,
    counts: (old, now) => (now.replacement?.notBefore ?? '') > (old.replacement?.notBefore ?? ''),
  },
  {
    field: 'nodes.amis',
    fate: 'may be replaced',
    read: ({ platform }) => (platform.type === 'standalone' ? platform.amis : undefined),
  },
  {
    field: 'nodes.machineSet',
    fate: 'may be replaced',
    read: ({ platform }) => (platform.type === 'standalone' ? platform.machineSet : undefined),
  },
  // The first boot pool's userData serves every architecture.
  {
    field: 'nodes.architectures',
    fate: 'may be replaced',
    read: ({ platform }) => (platform.type === 'hosted' ? platform.nodePools[0]?.name : undefined),
  },
];

export function settingEffects({ old, now }: Sides): Effect[] {
  const before = old.config;
  const after = now.config;
  if (!after) return [];
  if (!before) return [{ field: 'the config on the branch, which cannot be read', fate: 'may be replaced' }];
  const effects = RULES.filter(
    ({ read, counts }) => !sameJson(read(before), read(after)) && (counts?.(before, after) ?? true),
  ).map(({ field, fate, read }): Effect => ({ field, fate, from: read(before), to: read(after) }));
  const dropped = old.architectures.filter((each) => !now.architectures.includes(each));
  if (!dropped.length) return effects;
  const change = { field: 'nodes.architectures', from: old.architectures, to: now.architectures };
  return [...effects, { ...change, fate: 'may be replaced', only: { architectures: dropped } }];
}
