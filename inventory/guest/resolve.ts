// The classes, pools and other objects that one cluster's guest gets.
import { partition } from '../../base/collections.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Manifest } from '../../base/manifest.ts';
import { byText } from '../../base/text.ts';
import { DEFAULT_CLASS } from '../../contract/node-class.ts';
import type { BootSettings, Cluster } from '../cluster.ts';
import { withClusterName } from '../fields.ts';
import { targeting } from '../targeting.ts';
import { bootOf, otherProfiles } from './boot-profiles.ts';
import { GuestChecker } from './check.ts';
import { builtInSpec, classSpec, inherits, type ClusterSoFar } from './class-specs.ts';
import { classManifest, type GuestDocument, type GuestObject } from './documents.ts';

export interface GuestDocuments {
  readonly classes: GuestDocument[];
  readonly pools: GuestDocument[];
  readonly gated: GuestDocument[];
}

interface ResolvedClass {
  readonly name: string;
  readonly manifest: Manifest;
  readonly boot: BootSettings;
}

const UNWRITTEN_DEFAULT: GuestObject = { manifest: classManifest({ name: DEFAULT_CLASS }, {}) };

const sortedFor = (cluster: ClusterSoFar, documents: readonly GuestDocument[]): GuestDocument[] =>
  targeting(documents, cluster).sort((a, b) => byText(a.name, b.name));

/** With the default class first. */
function resolveClasses(
  documents: readonly GuestDocument[],
  cluster: ClusterSoFar,
  checker: GuestChecker,
): [ResolvedClass, ...ResolvedClass[]] {
  function resolve(
    document: GuestDocument | undefined,
    base: { spec?: JsonObject },
    baseBoot: BootSettings,
  ): ResolvedClass {
    const object = document ? withClusterName(document.content, cluster.infraID) : UNWRITTEN_DEFAULT;
    const { metadata, spec: own = {} } = object.manifest;
    const boot = bootOf(object, baseBoot, cluster);
    const manifest = classManifest(metadata, classSpec(object, base.spec ?? {}, boot, cluster));
    const facts = { isDefault: metadata.name === DEFAULT_CLASS, inherits: inherits(cluster, object) };
    if (document) checker.checkClass(document, { ...facts, own, rendered: manifest.spec ?? {}, kubelet: boot.kubelet });
    return { name: metadata.name, manifest, boot };
  }
  const { passed: ownDefault, failed: others } = partition(documents, ({ name }) => name === DEFAULT_CLASS);
  const first = resolve(ownDefault[0], { spec: builtInSpec(cluster) }, cluster.settings.nodes);
  return [first, ...others.map((document) => resolve(document, first.manifest, first.boot))];
}

/** Completes a cluster with what its guest gets, checked against its CRDs and settings. */
export function withGuestObjects(cluster: ClusterSoFar, all: GuestDocuments): Cluster {
  const manifestOf = ({ content }: GuestDocument): Manifest => withClusterName(content.manifest, cluster.infraID);
  const classDocuments = sortedFor(cluster, all.classes);
  const checker = new GuestChecker(
    cluster,
    classDocuments.find(({ name }) => name === DEFAULT_CLASS),
  );
  const classes = resolveClasses(classDocuments, cluster, checker);
  const nodeClasses = classes.map(({ manifest }) => manifest);
  const nodePools = sortedFor(cluster, all.pools).map((document) => {
    const manifest = manifestOf(document);
    checker.checkPool(document, manifest.spec ?? {}, nodeClasses);
    return manifest;
  });
  const gatedObjects = sortedFor(cluster, all.gated).map((document) => {
    const manifest = manifestOf(document);
    if (checker.checkGate(document)) checker.checkSpec(document, manifest.spec ?? {});
    return manifest;
  });
  return {
    ...cluster,
    settings: { ...cluster.settings, nodes: { ...cluster.settings.nodes, ...classes[0].boot } },
    nodeClasses,
    nodePools,
    gatedObjects,
    bootProfiles: otherProfiles(classes, cluster),
  };
}
