import { partition } from 'es-toolkit';
import { groupBy } from '../core/base/collections.ts';
import { Failure } from '../core/base/errors.ts';
import type { Document, Origin } from './document.ts';
import { listFiles } from './files.ts';
import { BootConfigMap, isConfigMap } from './guest/boot-configs.ts';
import { readClass, readPlainObject } from './guest/documents.ts';
import { readOpenshiftClass } from './guest/openshift-class.ts';
import { readOwnPolicy } from './guest/own-policies.ts';
import type { GuestDocuments } from './guest/resolve.ts';
import { hostedSource, joinSources, lentProfile } from './hosted.ts';
import type { PlacedLayer } from './layers.ts';
import { reportNearMiss, reportUnreadAnnotation } from './near-misses.ts';
import type { Problems } from './problems.ts';
import { readDocuments } from './read-documents.ts';
import { fleetSchema, type FleetSpec, type Layer } from './settings.ts';
import type { Source } from './source.ts';
import { standaloneSource } from './standalone.ts';
import { readLifecycle, type Targeted } from './targeting.ts';

/** The documents of a fleet directory, sorted by what they mean. */
export interface FleetDocuments extends GuestDocuments {
  fleet?: { origin: Origin; spec?: FleetSpec };
  /** Clusters of two management clusters may have one id. */
  readonly sources: Source[];
  readonly lifecycles: Targeted<Layer>[];
  readonly profiles: Map<string, { pool: string; layer: PlacedLayer }>;
}

function addFleet(documents: FleetDocuments, { origin, value }: Document): void {
  if (documents.fleet)
    origin.error(
      'duplicate',
      ['kind'],
      'Fleet',
      `${documents.fleet.origin.file} already holds the Fleet. Merge the two.`,
    );
  else documents.fleet = { origin, spec: origin.read(fleetSchema, value)?.spec };
}

/** Joins each HostedControlPlane to its HostedCluster. Of several namesakes, that is the one with its infraID. */
function withPlanesJoined(sources: readonly Source[]): Source[] {
  return [...groupBy(sources, ({ id }) => id).values()].flatMap((namesakes) => {
    const [planes, clusters] = partition(namesakes, ({ kind }) => kind === 'HostedControlPlane');
    for (const plane of planes) {
      const open = clusters.filter(
        ({ kind, recordedOn }) =>
          kind === 'HostedCluster' && (recordedOn ?? plane.recordedOn) === (plane.recordedOn ?? recordedOn),
      );
      const partner = open.find(({ infraID }) => infraID === plane.infraID) ?? open[0];
      if (partner) clusters[clusters.indexOf(partner)] = joinSources(partner, plane);
      else clusters.push(plane);
    }
    return clusters;
  });
}

function addProfile({ profiles }: FleetDocuments, document: Document): void {
  reportUnreadAnnotation(document, "it is HyperShift's NodePool, and Karpenter's has the apiVersion karpenter.sh/v1");
  const lent = lentProfile(document);
  // Of several NodePools, take the first by name, so that the choice does not depend on the order of files.
  if (lent && lent.pool <= (profiles.get(lent.id)?.pool ?? lent.pool)) profiles.set(lent.id, lent);
}

function keep<T>(list: T[], item: T | undefined): void {
  if (item) list.push(item);
}

const READERS = new Map<string, (documents: FleetDocuments, document: Document) => void>([
  ['hcp-karpenter.dev Fleet', addFleet],
  ['hypershift.openshift.io HostedCluster', (to, document) => keep(to.sources, hostedSource(document))],
  ['hypershift.openshift.io HostedControlPlane', (to, document) => keep(to.sources, hostedSource(document))],
  ['hypershift.openshift.io NodePool', addProfile],
  ['config.openshift.io Infrastructure', (to, document) => keep(to.sources, standaloneSource(document))],
  ['karpenter.sh NodePool', (to, document) => keep(to.pools, readPlainObject(document))],
  ['karpenter.sh NodeOverlay', (to, document) => keep(to.gated, readPlainObject(document))],
  ['autoscaling.x-k8s.io CapacityBuffer', (to, document) => keep(to.gated, readPlainObject(document))],
  ['karpenter.k8s.aws EC2NodeClass', (to, document) => keep(to.classes, readClass(document))],
  [
    'karpenter.hypershift.openshift.io OpenshiftEC2NodeClass',
    (to, document) => keep(to.classes, readOpenshiftClass(document)),
  ],
  [
    'admissionregistration.k8s.io ValidatingAdmissionPolicy',
    (to, document) => keep(to.policies, readOwnPolicy(document)),
  ],
  [
    'admissionregistration.k8s.io ValidatingAdmissionPolicyBinding',
    (to, document) => keep(to.policies, readOwnPolicy(document)),
  ],
  ['autoscaling.openshift.io Karpenter', (to, document) => keep(to.lifecycles, readLifecycle(document))],
]);

const KNOWN_KINDS = [...READERS.keys()].map((key) => {
  const [group = '', kind = ''] = key.split(' ');
  return { group, kind };
});

/** By path from the fleet directory: texts that are read in place of those files, which need not exist. */
export type Drafts = ReadonlyMap<string, string>;

export function classifyDocuments(root: string, problems: Problems, drafts: Drafts = new Map()): FleetDocuments {
  const documents: FleetDocuments = {
    sources: [],
    classes: [],
    pools: [],
    gated: [],
    policies: [],
    configMaps: [],
    lifecycles: [],
    profiles: new Map(),
  };
  for (const file of new Set([...listFiles(root, problems), ...drafts.keys()])) {
    for (const document of readDocuments(root, file, problems, drafts.get(file))) {
      const reader = READERS.get(`${document.group} ${document.kind}`);
      if (reader) reader(documents, document);
      else if (isConfigMap(document)) documents.configMaps.push(new BootConfigMap(document));
      else reportNearMiss(document, KNOWN_KINDS);
    }
  }
  return { ...documents, sources: withPlanesJoined(documents.sources) };
}

export const noFleet = (root: string): Failure =>
  new Failure(`${root} has no fleet.yaml with a document of kind Fleet. Start one with: hcp-karpenter init ${root}`);
