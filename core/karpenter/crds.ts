import { described } from './descriptions.ts';
import { capacityBuffer, nodeOverlay } from './gated.ts';
import { nodeClass } from './node-class.ts';
import { nodeClaim, nodePool } from './node-pool.ts';
import { getCapabilities, type Capabilities } from './releases.ts';
import { object, text, type Api, type Schema } from './schema.ts';

export interface CrdVersion {
  name: string;
  served: boolean;
  storage: boolean;
  schema: { openAPIV3Schema: Schema };
  subresources?: object;
  additionalPrinterColumns?: object[];
}

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: { group: string; scope: string; names: { kind: string; [key: string]: unknown }; versions: CrdVersion[] };
}

function toCrd(api: Api): Crd {
  const { group, kind, plural, shortNames, description } = api;
  const root = {
    apiVersion: text(),
    kind: text(),
    metadata: { type: 'object' },
    [api.specOptional ? 'spec' : 'spec!']: kind === 'NodeClaim' ? api.spec : described(api.spec, 'spec'),
    status: api.status,
  };
  const version = {
    name: api.version ?? 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: object(root, { description }) },
    subresources: { status: {}, scale: api.scale },
    additionalPrinterColumns: api.columns,
  };
  const names = {
    kind,
    plural,
    shortNames,
    listKind: `${kind}List`,
    singular: kind.toLowerCase(),
    categories: [api.category ?? 'karpenter'],
  };
  const spec = { group, names, scope: api.namespaced ? 'Namespaced' : 'Cluster', versions: [version] };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec,
  };
  return JSON.parse(JSON.stringify(crd)) as Crd;
}

const GATED_APIS: Record<string, (release: Capabilities) => Api> = {
  NodeOverlay: nodeOverlay,
  CapacityBuffer: capacityBuffer,
};

const built = new Map<string, readonly Crd[]>();

/** A release's CRDs: three, and one more for each feature gate that needs one. Equal arguments give the same array. */
export function crdsFor(version: string, gates: Record<string, boolean> = {}): readonly Crd[] {
  const release = getCapabilities(version);
  const enabled = release.gatesWithCrds.filter((gate) => gates[gate]);
  const key = [version, ...enabled].join();
  const apis = [nodeClass, nodeClaim, nodePool, ...enabled.flatMap((gate) => GATED_APIS[gate] ?? [])];
  const crds = built.get(key) ?? apis.map((api) => toCrd(api(release)));
  built.set(key, crds);
  return crds;
}

export const findSchema = (crds: readonly Crd[], kind: string): Schema | undefined =>
  crds.find((crd) => crd.spec.names.kind === kind)?.spec.versions[0]?.schema.openAPIV3Schema;

/** Fits an upstream CRD for a guest: its stored version alone, no conversion webhook, and AMI terms optional. */
export function adaptCrd({ apiVersion, kind, metadata, spec }: Crd): Crd {
  const versions = structuredClone(spec.versions.filter((version) => version.storage));
  const fields = versions[0]?.schema.openAPIV3Schema.properties?.spec;
  if (spec.names.kind === 'EC2NodeClass' && fields) {
    fields.required = fields.required?.filter((field) => field !== 'amiSelectorTerms');
    for (const check of fields['x-kubernetes-validations'] ?? []) {
      if (check.rule.includes('self.amiSelectorTerms')) check.rule = `!has(self.amiSelectorTerms) || (${check.rule})`;
    }
  }
  return {
    apiVersion,
    kind,
    metadata: { name: metadata.name },
    spec: { group: spec.group, scope: spec.scope, names: spec.names, versions },
  };
}
