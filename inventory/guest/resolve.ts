// The classes, pools and other objects that one cluster's guest gets.
import { partition } from 'es-toolkit';
import type { JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { byText } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { toSelectable, type BootSettings, type Cluster } from '../cluster.ts';
import { withClusterName } from '../fields.ts';
import { applyPatches, titlesByPatch, type PatchStep } from '../patches/apply.ts';
import { findErasedLists } from '../patches/erased-lists.ts';
import type { Problems } from '../problems.ts';
import { targeting } from '../targeting.ts';
import { BootConfigMap, pickBootConfigs } from './boot-configs.ts';
import { resolveBoot, otherProfiles, withPatchedKubelet } from './boot-profiles.ts';
import { GuestChecker } from './check.ts';
import { builtInSpec, classSpec, inherits, type ClusterSoFar } from './class-specs.ts';
import { classManifest, type GuestDocument, type GuestObject } from './documents.ts';
import { withEncryptedVolumes, withFixedReservation, withWorkerLabel } from './edition-3.ts';
import { Subject } from './subject.ts';

export interface GuestDocuments {
  readonly classes: GuestDocument[];
  readonly pools: GuestDocument[];
  readonly gated: GuestDocument[];
  readonly policies: GuestDocument[];
  readonly configMaps: BootConfigMap[];
}

interface ResolvedClass {
  readonly name: string;
  readonly manifest: Manifest;
  readonly boot: BootSettings;
  readonly subject: Subject;
  /** What other classes inherit from it. */
  readonly unpatched: { readonly spec: JsonObject; readonly boot: BootSettings };
}

const UNWRITTEN_DEFAULT: GuestObject = { manifest: classManifest({ name: DEFAULT_CLASS }, {}) };

class GuestResolver {
  readonly #checker: GuestChecker;
  readonly #classes: GuestDocument[];
  readonly #steps: PatchStep[] = [];

  constructor(
    private readonly cluster: ClusterSoFar,
    private readonly documents: GuestDocuments,
    private readonly problems: Problems,
  ) {
    this.#classes = this.#picked(documents.classes);
    this.#checker = new GuestChecker(
      cluster,
      problems,
      this.#classes.find(({ name }) => name === DEFAULT_CLASS),
    );
  }

  resolve(): Cluster {
    const { cluster, documents } = this;
    const [ownDefault, others] = partition(this.#classes, ({ name }) => name === DEFAULT_CLASS);
    const first = this.#resolveClass(ownDefault[0], { spec: builtInSpec(cluster), boot: cluster.settings.nodes });
    const classes = [first, ...others.map((document) => this.#resolveClass(document, first.unpatched))];
    const nodeClasses = classes.map(({ manifest }) => manifest);
    const pools = this.#picked(documents.pools).map((document) => this.#resolvePlain(document));
    for (const subject of pools) this.#checker.checkPool(subject, nodeClasses);
    this.#checker.checkPoolsTogether(pools);
    const nodePools = pools.map(({ patched }) => patched.manifest);
    for (const { subject } of classes) this.#checker.checkClassWithPools(subject, nodePools);
    const gatedObjects = this.#picked(documents.gated).map((document) => {
      const subject = this.#resolvePlain(document);
      if (this.#checker.checkGate(document)) this.#checker.checkSpec(subject);
      return subject.patched.manifest;
    });
    return {
      ...cluster,
      settings: { ...cluster.settings, nodes: { ...cluster.settings.nodes, ...first.boot } },
      nodeClasses,
      nodePools,
      gatedObjects,
      ownPolicies: this.#resolvePolicies(),
      bootProfiles: otherProfiles(classes, cluster),
      bootConfigs: pickBootConfigs(
        documents.configMaps,
        classes.map(({ boot }) => boot),
        cluster,
      ),
      patchedEarly: Object.fromEntries(titlesByPatch(this.#steps)),
    };
  }

  #resolvePolicies(): Manifest[] {
    const picked = this.#picked(this.documents.policies);
    const message = `Cluster ${this.cluster.id} has admissionPolicies: false. Pick other clusters with the annotation ${ANNOTATIONS.clusters}.`;
    if (this.cluster.settings.admissionPolicies === false)
      for (const { origin, content } of picked)
        origin.errorOnce('conflicting-settings', ['kind'], content.manifest.kind, message);
    return picked.map(({ content }) => withClusterName(content.manifest, this.cluster.infraID));
  }

  #picked(documents: readonly GuestDocument[]): GuestDocument[] {
    return targeting(documents, toSelectable(this.cluster)).sort((a, b) => byText(a.name, b.name));
  }

  #patch(document: GuestDocument | undefined, manifest: Manifest): Subject {
    const patched = applyPatches(manifest, this.cluster.patches ?? [], (problem) => this.problems.add(problem));
    this.#steps.push(...patched.steps);
    for (const warning of findErasedLists(patched.steps)) this.problems.add(warning);
    return new Subject(document, patched, this.problems);
  }

  #resolvePlain(document: GuestDocument): Subject {
    const written = withClusterName(document.content.manifest, this.cluster.infraID);
    return this.#patch(document, written.kind === 'NodePool' ? withWorkerLabel(written, this.cluster) : written);
  }

  /** A patch applies to a class as it is rendered, so other classes do not inherit it. */
  #resolveClass(document: GuestDocument | undefined, base: ResolvedClass['unpatched']): ResolvedClass {
    const { cluster } = this;
    const object = document ? withClusterName(document.content, cluster.infraID) : UNWRITTEN_DEFAULT;
    const { metadata, spec: written = {} } = object.manifest;
    const unpatchedBoot = resolveBoot(object, base.boot, cluster);
    const spec = classSpec(object, base.spec, unpatchedBoot, cluster);
    const subject = this.#patch(document, classManifest(metadata, spec));
    const manifest = withEncryptedVolumes(subject.patched.manifest, cluster);
    const rendered = manifest.spec ?? {};
    const reachesNodes = inherits(cluster, object) && cluster.platform.type === 'hosted';
    const boot = withFixedReservation(
      reachesNodes ? withPatchedKubelet(unpatchedBoot, spec, rendered) : unpatchedBoot,
      cluster,
    );
    const facts = {
      isDefault: metadata.name === DEFAULT_CLASS,
      inherits: inherits(cluster, object),
      kubelet: boot.kubelet,
      hasMachineConfigs: !!boot.config,
    };
    if (document || subject.isPatched)
      this.#checker.checkClass(subject, { ...facts, rendered, own: subject.isPatched ? rendered : written });
    return { name: metadata.name, manifest, boot, subject, unpatched: { spec, boot: unpatchedBoot } };
  }
}

/** Completes a cluster with what its guest gets: patched, and checked against its CRDs and settings. */
export const withGuestObjects = (cluster: ClusterSoFar, documents: GuestDocuments, problems: Problems): Cluster =>
  new GuestResolver(cluster, documents, problems).resolve();
