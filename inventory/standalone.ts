import * as z from 'zod';
import * as field from './fields.ts';
import { valueAt } from '../core/base/json.ts';
import { ANNOTATIONS, STANDALONE_NAMESPACE } from '../core/contract/names.ts';
import type { Document } from './document.ts';
import { located, notOnAws, tagMap, type Source } from './source.ts';

const identity = z.object({
  metadata: z.object({ labels: field.labels.default({}), annotations: field.annotations.default({}) }).prefault({}),
  status: z.object({ infrastructureName: field.dnsLabel }),
});

const status = z.object({
  apiServerInternalURI: field.httpsURL,
  platformStatus: z.object({
    aws: z.object({ region: field.region, resourceTags: field.resourceTags, serviceEndpoints: field.serviceEndpoints }),
  }),
});

/** Reads the Infrastructure object of a cluster that runs its own control plane. */
export function standaloneSource({ origin, kind, value }: Document): Source | undefined {
  const known = origin.read(identity, value);
  if (!known) return undefined;
  const name = known.status.infrastructureName;
  const { labels, annotations } = known.metadata;
  const id = `${STANDALONE_NAMESPACE}/${name}`;
  const type = valueAt(value, ['status', 'platformStatus', 'type']) ?? valueAt(value, ['status', 'platform']);
  const external = valueAt(value, ['status', 'controlPlaneTopology']) === 'External';
  const unfit = external ? 'it has a hosted control plane; add its HostedCluster instead' : undefined;
  return {
    id,
    kind,
    labels,
    origin,
    unfit: notOnAws(type) ?? unfit,
    needsLifecycleObject: true,
    roleAnnotation: located(origin, ['metadata', 'annotations', ANNOTATIONS.roleARN], annotations[ANNOTATIONS.roleARN]),
    infraIDPath: ['status', 'infrastructureName'],
    infraID: name,
    // The fleet's default management cluster is for hosted clusters: only an override moves this one.
    over: [{ settings: { managementCluster: name }, origin, locateSetting: () => ['status', 'infrastructureName'] }],
    facts() {
      const read = origin.read(status, value.status, ['status']);
      if (!read) return undefined;
      const { region, resourceTags, serviceEndpoints } = read.platformStatus.aws;
      return {
        id,
        name,
        labels,
        region,
        serviceEndpoints,
        namespace: STANDALONE_NAMESPACE,
        podNamespace: STANDALONE_NAMESPACE,
        infraID: name,
        resourceTags: tagMap(resourceTags),
        platform: { type: 'standalone', apiServerURL: read.apiServerInternalURI },
      };
    },
  };
}
