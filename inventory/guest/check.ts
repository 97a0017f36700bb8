// Runs the checks on the documents that one cluster gets.
import { canonical, sameJson, valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { schemaOf } from '../../core/karpenter/crds.ts';
import { requirementsAt } from '../../core/karpenter/requirements.ts';
import { lostDefaults, type ClassInCluster } from '../checks/defaults.ts';
import { errorAt, under, warningAt, type CheckContext, type Fault } from '../checks/fault.ts';
import { kubeletConfigFaults, refusedKubeletFaults } from '../checks/kubelet.ts';
import { classFaults } from '../checks/node-class.ts';
import { placeholderFaults } from '../checks/placeholders.ts';
import { poolFaults, reservationFaults } from '../checks/pool.ts';
import { architectureFaults, skewFaults } from '../checks/releases.ts';
import { requirementFormFaults } from '../checks/requirements.ts';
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

export class GuestChecker {
  readonly #context: CheckContext;
  readonly #situation: string;

  constructor(
    private readonly cluster: ClusterSoFar,
    private readonly problems: Problems,
    defaultClass?: GuestDocument,
  ) {
    const {
      region,
      platform,
      settings: { karpenter, nodes },
    } = cluster;
    this.#context = { region, architectures: nodes.architectures, featureGates: karpenter.featureGates };
    this.#situation = JSON.stringify([
      this.#context,
      karpenter.version,
      karpenter.crdDir,
      nodes.edition,
      nodes.kubelet,
      platform.type,
      defaultClass?.origin.key,
      problems.waived,
    ]);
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
    const devices = own.blockDeviceMappings && rendered.blockDeviceMappings;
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
    if (!subject.failed) subject.report(lostDefaults(nodeClass, this.cluster));
    if (subject.document) this.#checkBoot(subject.document, nodeClass);
  }

  checkPool(subject: Subject, classes: readonly Manifest[]): void {
    this.checkSpec(subject);
    const { spec = {} } = subject.patched.manifest;
    const path = ['template', 'spec', 'nodeClassRef', 'name'];
    const name = valueAt(spec, path);
    const nodeClass = classes.find(({ metadata }) => metadata.name === name);
    if (nodeClass && !subject.failed) subject.check((each) => reservationFaults(each, nodeClass.spec ?? {}));
    if (nodeClass || typeof name !== 'string') return;
    const names = classes.map(({ metadata }) => metadata.name).join(', ');
    subject.reportOnce(
      errorAt(
        'missing-setting',
        path,
        `Cluster ${this.cluster.id} gets no EC2NodeClass of this name. Add one that picks it, or use: ${names}.`,
      ),
    );
  }

  /** Whether the cluster has the gate that an object of this kind needs. */
  checkGate({
    origin,
    content: {
      manifest: { kind },
    },
  }: GuestDocument): boolean {
    const { version, featureGates } = this.cluster.settings.karpenter;
    if (featureGates[kind] && schemaOf(this.cluster.crds, kind)) return true;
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
    return validate(schemaOf(crds, kind)?.properties?.spec ?? {}, canonical(rendered))
      .filter(({ path }) => !isInherited(path))
      .map(({ path, message }) =>
        errorAt(
          'invalid-field',
          path,
          message.replace('Unknown key.', `Karpenter ${settings.karpenter.version} has no such key.`),
        ),
      );
  }

  #checkBoot(
    { origin, content: { boot = {} } }: GuestDocument,
    { kubelet: config, own, inherits }: ClassInCluster,
  ): void {
    const { platform, settings } = this.cluster;
    const report = (key: keyof BootSettings, faults: readonly Fault[]): void => {
      for (const fault of under(bootAnnotationPath(key), faults)) origin.report(fault);
    };
    if (platform.type !== 'hosted') {
      for (const key of Object.keys(boot) as (keyof BootSettings)[])
        report(key, [warningAt('no-effect', [], IGNORED_WHEN_STANDALONE)]);
      return;
    }
    if (boot.kubelet) report('kubelet', kubeletConfigFaults(config));
    else if (inherits)
      for (const fault of under(['spec', 'kubelet'], refusedKubeletFaults(own.kubelet))) origin.report(fault);
    if (boot.release)
      report('release', [
        ...skewFaults(boot.release, platform),
        ...architectureFaults(boot.release, settings.nodes.architectures),
      ]);
  }
}
