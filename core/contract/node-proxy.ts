import { valueAt } from '../base/json.ts';

/**
 * A warning for a HostedCluster or HostedControlPlane whose nodes reach the API server through a proxy. They then run a
 * pod from the control plane operator's image, and the name of that image is part of what HyperShift hashes.
 */
export function proxiedNodesWarning(cluster: unknown): string | undefined {
  const at = (...path: (string | number)[]): unknown => valueAt(cluster, ['spec', ...path]);
  const isPublic = (at('platform', 'aws', 'endpointAccess') ?? 'Public') === 'Public';
  const noProxy = at('configuration', 'proxy', 'noProxy');
  const bypasses = [
    'kubernetes',
    at('networking', 'serviceNetwork', 0, 'cidr'),
    at('networking', 'clusterNetwork', 0, 'cidr'),
  ];
  const isBypassed =
    typeof noProxy === 'string' && bypasses.some((each) => typeof each === 'string' && noProxy.includes(each));
  if (!isPublic || !at('configuration', 'proxy', 'httpsProxy') || isBypassed) return undefined;
  return 'Its nodes reach the API server through a proxy, so each upgrade of its control plane replaces them all, with no commit and no ring.';
}
