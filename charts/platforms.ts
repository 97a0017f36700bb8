import type { Cluster } from '../inventory/cluster.ts';
import { hostedPlatform } from './hosted.ts';
import type { Platform } from './platform.ts';
import { standalonePlatform } from './standalone.ts';

export const platformOf = (cluster: Cluster): Platform =>
  cluster.platform.type === 'hosted'
    ? hostedPlatform(cluster, cluster.platform)
    : standalonePlatform(cluster, cluster.platform);
