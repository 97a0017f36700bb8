import type { Cluster } from '../inventory/cluster.ts';
import { hostedLayout } from './hosted.ts';
import type { Layout } from './layout.ts';
import { standaloneLayout } from './standalone.ts';

export function chooseLayout(cluster: Cluster): Layout {
  const { platform } = cluster;
  return platform.type === 'hosted' ? hostedLayout(cluster, platform) : standaloneLayout(cluster, platform);
}
