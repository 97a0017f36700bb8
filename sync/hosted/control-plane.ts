import type { KubeObject } from '../../clients/kube/resources.ts';

interface RawControlPlane extends KubeObject {
  spec?: {
    pausedUntil?: string;
    platform?: { aws?: { endpointAccess?: string; cloudProviderConfig?: { vpc?: string } } };
  };
}

export interface ControlPlane extends KubeObject {
  pausedUntil: number;
  endpointAccess?: string;
  vpc?: string;
}

/** As HyperShift reads it: a boolean in Go's spellings, or an RFC 3339 time. Anything else is no pause. */
export function pauseEnd(text = ''): number {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return Infinity;
  return /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text) ? Date.parse(text) || 0 : 0;
}

export function toControlPlane({
  metadata: { name, namespace, uid, resourceVersion, finalizers, deletionTimestamp },
  spec,
}: RawControlPlane): ControlPlane {
  const aws = spec?.platform?.aws;
  return {
    metadata: { name, namespace, uid, resourceVersion, finalizers, deletionTimestamp },
    pausedUntil: pauseEnd(spec?.pausedUntil),
    endpointAccess: aws?.endpointAccess,
    vpc: aws?.cloudProviderConfig?.vpc,
  };
}
