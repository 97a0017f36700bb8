// What the doctor has to know of a cluster. It comes from the fleet directory, or without one from the agent's config.
import type { AgentConfig } from '../../core/contract/config.ts';
import { crdsFor } from '../../core/karpenter/crds.ts';
import { DEFAULT_VERSION, hasBuiltInCrds } from '../../core/karpenter/releases.ts';
import type { Cluster } from '../../inventory/cluster.ts';

export interface Subject extends Pick<
  Cluster,
  'id' | 'name' | 'namespace' | 'podNamespace' | 'infraID' | 'region' | 'roleARN' | 'crds'
> {
  readonly platform: Pick<Cluster['platform'], 'type'>;
  readonly settings: { readonly nodes: Pick<Cluster['settings']['nodes'], 'architectures'> };
}

export function subjectFromConfig(
  { cluster: id, infraID, region, roleARN, karpenterVersion, platform }: AgentConfig,
  podNamespace: string,
): Subject {
  const [namespace = '', name = ''] = id.split('/');
  const architectures =
    platform.type === 'hosted' ? platform.nodePools.map(({ architecture }) => architecture) : platform.architectures;
  // Only the names of the CRDs are read.
  const crds = crdsFor(hasBuiltInCrds(karpenterVersion) ? karpenterVersion : DEFAULT_VERSION);
  return {
    id,
    name,
    namespace,
    podNamespace,
    infraID,
    region,
    roleARN,
    crds,
    platform,
    settings: { nodes: { architectures } },
  };
}
