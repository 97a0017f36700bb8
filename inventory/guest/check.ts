// Runs the checks on the documents that one cluster gets.
import { canonical, formatPath, sameJson, valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { fileDigest } from '../../core/contract/bundle.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { findSchema } from '../../core/karpenter/crds.ts';
import { requirementsAt } from '../../core/karpenter/requirements.ts';
import { classPolicyFaults, poolBoundFaults } from '../checks/bounds.ts';
import { lostDefaults, type ClassInCluster } from '../checks/defaults.ts';
import { errorAt, itemsAt, under, warningAt, type CheckContext, type Fault } from '../checks/fault.ts';
import { instanceTypeFaults } from '../checks/instance-types.ts';
import { kubeletConfigFaults } from '../checks/kubelet.ts';
import { classFaults, nameForIdFaults } from '../checks/node-class.ts';
import { findGreedyPool, startupTaintFaults } from '../checks/pools-together.ts';
import { placeholderFaults } from '../checks/placeholders.ts';
import { poolFaults, reservationFaults, unusedReservationFaults } from '../checks/pool.ts';
import { architectureFaults, skewFaults } from '../checks/releases.ts';
import { requirementFormFaults } from '../checks/requirements.ts';
import { unmountedFaults } from '../checks/volumes.ts';
import type { BootSettings } from '../cluster.ts';
import type { Problems } from '../problems.ts';
import { IGNORED_WHEN_STANDALONE } from '../rules.ts';
import { mergeNodeSpec } from '../settings.ts';
import { validate } from '../validate.ts';
import { bootAnnotationPath } from './boot-annotations.ts';
import { hostedPlacement, type ClusterSoFar } from './class-specs.ts';
import type { GuestDocument } from './documents.ts';
import type { Subject } from './subject.ts';

const SPEC_CHECKS: Record<string, (spec: JsonObject, context: CheckContext) => Fault[]> = {
  NodePool: poolFaults,
  EC2NodeClass: classFaults,
  NodeOverlay: (spec) => requirementFormFaults(requirementsAt(spec, ['requirements'])),
};

const CLASS_NAME = ['template', 'spec', 'nodeClassRef', 'name'];

/** By path: what to write instead of the fields that Karpenter had before 1.0, and that older guides still show. */
const MOVED_FIELDS = new Map([
  ['template.spec.kubelet', "Move it to spec.kubelet of the pool's EC2NodeClass."],
  ['disruption.expireAfter', 'Move it to spec.template.spec.expireAfter.'],
]);

export class GuestChecker {
  readonly #context: CheckContext;
  /** A digest of all that a check reads besides its document. Clusters that have the same need only one check. */
  readonly #situation: string;

  constructor(
    private readonly cluster: ClusterSoFar,
    private readonly problems: Problems,
    defaultClass?: GuestDocument,
  ) {
    const { region, platform, settings } = cluster;
    const { karpenter, nodes, replacement } = settings;
    this.#context = {
      region,
      architectures: nodes.architectures,
      version: karpenter.version,
      featureGates: karpenter.featureGates,
      settings: karpenter.settings ?? {},
      hasInterruptionQueue: !!karpenter.interruptionQueue,
      windows: replacement.windows,
    };
    this.#situation = fileDigest(
      JSON.stringify([
        this.#context,
        karpenter.crdDir,
        nodes.edition,
        nodes.kubelet,
        platform.type,
        defaultClass?.origin.key,
        problems.waived,
      ]),
    );
  }

  /** `complete` gives a spec as the user wrote it, and as it is delivered. Without it both are the object's own. */
  checkSpec(subject: Subject, complete = (spec: JsonObject) => ({ own: spec, rendered: spec })): void {
    // Most clusters are alike, so one check serves many.
    if (!this.problems.isNew([subject.key, this.#situation])) return;
    subject.check((spec) => this.#specFaults(subject.patched.manifest.kind, complete(spec)));
  }

  #specFaults(kind: string, { own, rendered }: Record<'own' | 'rendered', JsonObject>): Fault[] {
    const placeholders = placeholderFaults(own);
    const isPlaceholder = ({ path }: Fault): boolean => placeholders.some((each) => sameJson(each.path, path));
    const ofSchema = this.#schemaFaults(kind, own, rendered);
    // The user's devices come first, each with what it inherits.
    const devices = itemsAt(own, ['blockDeviceMappings']).map(({ path }) => valueAt(rendered, path));
    // The other checks rely on the types that the schema gives.
    const faults = ofSchema.length
      ? ofSchema
      : (SPEC_CHECKS[kind]?.({ ...own, blockDeviceMappings: devices }, this.#context) ?? []);
    return [...placeholders, ...faults.filter((fault) => !isPlaceholder(fault))];
  }

  checkClass(subject: Subject, nodeClass: ClassInCluster): void {
    const { own, isDefault } = nodeClass;
    // On a standalone cluster the agent fills the placement in, from the MachineSets.
    const isFilledIn = this.cluster.platform.type === 'standalone' && (isDefault || nodeClass.inherits);
    this.checkSpec(subject, (spec) => ({
      own: subject.isPatched ? spec : own,
      rendered: isFilledIn ? mergeNodeSpec(hostedPlacement(this.cluster.infraID), spec) : spec,
    }));
    if (!subject.failed) this.#checkClassInCluster(subject, nodeClass);
    if (subject.document) this.#checkBoot(subject.document, nodeClass);
  }

  #checkClassInCluster(subject: Subject, nodeClass: ClassInCluster): void {
    const { own, kubelet, inherits, hasMachineConfigs } = nodeClass;
    subject.report(lostDefaults(nodeClass, this.cluster));
    subject.report(classPolicyFaults(this.cluster.settings.policy, nodeClass.rendered));
    for (const fault of nameForIdFaults(own, this.cluster)) subject.reportOnce(fault);
    // A standalone cluster's MachineConfigs are not in the fleet, so they may mount anything.
    if (this.cluster.platform.type !== 'hosted') return;
    if (!hasMachineConfigs) subject.report(unmountedFaults(own));
    if (!inherits || !own.kubelet) return;
    if (!this.problems.isNew([subject.key, this.#situation, kubelet, this.cluster.platform.hostPrefix])) return;
    subject.report(under(['kubelet'], this.#kubeletFaults(kubelet, own.kubelet)));
  }

  checkPool(subject: Subject, classes: readonly Manifest[]): void {
    this.checkSpec(subject);
    const { spec = {} } = subject.patched.manifest;
    const name = valueAt(spec, CLASS_NAME);
    const nodeClass = classes.find(({ metadata }) => metadata.name === name);
    if (!subject.failed) this.#checkPoolInCluster(subject, spec);
    if (nodeClass && !subject.failed) this.#checkPoolWithClass(subject, nodeClass.spec ?? {});
    if (nodeClass || typeof name !== 'string') return;
    const names = classes.map(({ metadata }) => metadata.name).join(', ');
    subject.reportOnce(
      errorAt(
        'missing-setting',
        CLASS_NAME,
        `Cluster ${this.cluster.id} gets no EC2NodeClass of this name. Add one that picks it, or use: ${names}.`,
      ),
    );
  }

  #checkPoolInCluster(subject: Subject, spec: JsonObject): void {
    const { settings, platform } = this.cluster;
    subject.report(poolBoundFaults(spec, settings));
    if (platform.type === 'hosted') subject.report(startupTaintFaults(spec, platform.networkType));
  }

  checkPoolsTogether(subjects: readonly Subject[]): void {
    const sound = subjects.filter(({ failed }) => !failed);
    const greedy = findGreedyPool(
      sound.map(({ patched }) => patched.manifest),
      this.#context.architectures,
    );
    if (greedy) sound.find(({ patched }) => patched.manifest === greedy.pool)?.report([greedy.fault]);
  }

  #checkPoolWithClass(subject: Subject, classSpec: JsonObject): void {
    const { kubelet, blockDeviceMappings, capacityReservationSelectorTerms } = classSpec;
    const decisive = { kubelet, blockDeviceMappings, capacityReservationSelectorTerms };
    if (!this.problems.isNew([subject.key, this.#situation, decisive])) return;
    subject.check((spec) => [
      ...reservationFaults(spec, decisive),
      ...instanceTypeFaults(spec, decisive, this.#context),
    ]);
  }

  checkClassWithPools(subject: Subject, pools: readonly Manifest[]): void {
    const { metadata, spec = {} } = subject.patched.manifest;
    const own = pools.filter((pool) => valueAt(pool.spec, CLASS_NAME) === metadata.name).map((pool) => pool.spec);
    // A class that only inherits its reservations is not the place to report them.
    const isWritten = subject.isPatched || !!subject.document?.content.manifest.spec?.capacityReservationSelectorTerms;
    if (isWritten) subject.report(unusedReservationFaults(spec, own));
  }

  /** Whether the cluster has the gate that an object of this kind needs. */
  checkGate({
    origin,
    content: {
      manifest: { kind },
    },
  }: GuestDocument): boolean {
    const { version, featureGates } = this.cluster.settings.karpenter;
    if (featureGates[kind] && findSchema(this.cluster.crds, kind)) return true;
    const remedy = featureGates[kind]
      ? `Karpenter ${version} has no CRD for it. Use a newer release`
      : `Set karpenter.featureGates.${kind}: true`;
    origin.error(
      'feature-gate',
      ['kind'],
      kind,
      `This kind needs its feature gate. ${remedy}, or pick other clusters with the annotation ${ANNOTATIONS.clusters}.`,
    );
    return false;
  }

  /** Leaves out the faults of inherited fields, which are reported where they are written. */
  #schemaFaults(kind: string, own: JsonObject, rendered: JsonObject): Fault[] {
    const { crds, settings } = this.cluster;
    const isInherited = ([key]: Path): boolean =>
      key !== undefined && own[key] === undefined && rendered[key] !== undefined;
    return validate(findSchema(crds, kind)?.properties?.spec ?? {}, canonical(rendered))
      .filter(({ path }) => !isInherited(path))
      .map(({ path, message }) => {
        const noSuchKey = `Karpenter ${settings.karpenter.version} has no such key.`;
        const moved = MOVED_FIELDS.get(formatPath(path));
        return errorAt(
          'invalid-field',
          path,
          moved ? `${noSuchKey} ${moved}` : message.replace('Unknown key.', noSuchKey),
        );
      });
  }

  /** The faults of a merged configuration that lie in `written`. The others are reported where their fields are written. */
  #kubeletFaults(merged: JsonObject | undefined, written: unknown): Fault[] {
    return kubeletConfigFaults(merged, this.cluster).filter(
      ({ path }) => valueAt(written, path.slice(0, 1)) !== undefined,
    );
  }

  #checkBoot({ origin, content: { boot = {} } }: GuestDocument, { kubelet: config }: ClassInCluster): void {
    const { platform, settings } = this.cluster;
    const report = (key: keyof BootSettings, faults: readonly Fault[]): void => {
      for (const fault of under(bootAnnotationPath(key), faults)) origin.report(fault);
    };
    if (platform.type !== 'hosted') {
      for (const key of Object.keys(boot) as (keyof BootSettings)[])
        report(key, [warningAt('no-effect', [], IGNORED_WHEN_STANDALONE)]);
      return;
    }
    if (boot.kubelet) report('kubelet', this.#kubeletFaults(config, boot.kubelet));
    if (boot.release)
      report('release', [
        ...skewFaults(boot.release, platform),
        ...architectureFaults(boot.release, settings.nodes.architectures),
      ]);
  }
}
