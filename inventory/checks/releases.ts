// Releases and gates that do not go together.
import { closest } from 'fastest-levenshtein';
import { karpenterVersionInTag, parseImage } from '../../core/contract/image.ts';
import { isNewerRelease, openShiftMinor, versionInTag } from '../../core/contract/release.ts';
import { capabilitiesOf, KNOWN_GATES } from '../../core/karpenter/releases.ts';
import type { ClusterFacts, HostedPlatform, Settings } from '../cluster.ts';
import { PLACEHOLDER_IMAGE, VERSION_VARIABLE } from '../fields.ts';
import { errorAt, faultAt, under, warningAt, type Fault } from './fault.ts';

/** How many minors HyperShift supports between a control plane and its nodes. */
const MAX_SKEW = 3;

/** The suffixes of the tags of single-architecture releases. */
const TAG_ARCHITECTURES = new Map([
  ['x86_64', 'amd64'],
  ['aarch64', 'arm64'],
]);

/** Why HyperShift would refuse or not support nodes of this release. The path is empty. */
export function skewFaults(release: string, { controlPlaneVersion }: HostedPlatform): Fault[] {
  const version = versionInTag(release);
  if (!version)
    return [
      warningAt(
        'unknown-version',
        [],
        "This does not name its version, so it is not checked against the control plane's. Give the image a version tag.",
      ),
    ];
  if (!controlPlaneVersion) return [];
  if (isNewerRelease(version, controlPlaneVersion))
    return [
      errorAt(
        'version-skew',
        [],
        `HyperShift refuses nodes of ${version} under a control plane of ${controlPlaneVersion}, and then renews no userData. Upgrade the control plane first, and run import.`,
      ),
    ];
  if (openShiftMinor(controlPlaneVersion) - openShiftMinor(version) <= MAX_SKEW) return [];
  return [
    warningAt(
      'version-skew',
      [],
      `Nodes of ${version} are over ${MAX_SKEW} minors behind a control plane of ${controlPlaneVersion}, which is not supported. Use a newer release.`,
    ),
  ];
}

/** The path is empty. */
export function architectureFaults(release: string, architectures: readonly string[]): Fault[] {
  const suffix = /:[^/@]*-(\w+)(@|$)/.exec(release)?.[1] ?? '';
  const only = TAG_ARCHITECTURES.get(suffix);
  const others = architectures.filter((each) => each !== only);
  if (!only || !others.length) return [];
  return [
    errorAt(
      'release-architecture',
      [],
      `A release that ends in -${suffix} cannot run ${others.join()} nodes. Use the one that ends in -multi, or change nodes.architectures.`,
    ),
  ];
}

function gateFaults({ version, featureGates, crdDir }: Settings['karpenter']): Fault[] {
  const { gates } = capabilitiesOf(version);
  return Object.keys(featureGates)
    .filter((gate) => !gates.includes(gate))
    .map((gate) => {
      const path = ['karpenter', 'featureGates', gate];
      if (KNOWN_GATES.includes(gate))
        return warningAt(
          'feature-gate',
          path,
          `Karpenter ${version} has no such gate, and ignores it. Remove it, or change karpenter.version.`,
        );
      // A release that is not built in may have gates that are not known here.
      return faultAt(
        'feature-gate',
        !crdDir,
        path,
        `Karpenter ignores a gate that it does not know. Did you mean ${closest(gate, KNOWN_GATES)}? Known: ${gates.join(', ')}.`,
      );
    });
}

function settingFaults({ version, settings = {} }: Settings['karpenter']): Fault[] {
  const known: readonly string[] = capabilitiesOf(version).settings;
  return Object.keys(settings)
    .filter((name) => !known.includes(name))
    .map((name) =>
      errorAt(
        'invalid-field',
        ['karpenter', 'settings', name],
        `Karpenter ${version} has no such setting. Remove it, or raise karpenter.version.`,
      ),
    );
}

function imageFaults({ images, karpenter: { version } }: Settings): Fault[] {
  const faults: Fault[] = [];
  if (!images.agent || parseImage(images.agent).repository === parseImage(PLACEHOLDER_IMAGE).repository)
    faults.push(
      errorAt(
        'missing-setting',
        ['images', 'agent'],
        `This setting is required${images.agent ? ', and still has the placeholder that init wrote' : ''}. Set it to your build of the hcp-karpenter image, with the tag ${VERSION_VARIABLE}.`,
      ),
    );
  const tagged = karpenterVersionInTag(images.karpenter ?? '');
  if (tagged && tagged !== version)
    faults.push(
      errorAt(
        'image-version',
        ['images', 'karpenter'],
        `This runs Karpenter ${tagged}, but karpenter.version is ${version}. Write the tag as ${VERSION_VARIABLE}, which follows karpenter.version.`,
      ),
    );
  return faults;
}

/** During an upgrade the nodes' release is known only by its digest. It then has the architectures of the control plane's. */
const taggedRelease = ({ nodeRelease, controlPlaneRelease }: HostedPlatform): string =>
  versionInTag(nodeRelease) ? nodeRelease : controlPlaneRelease;

/** Paths are from the root of the settings. */
export function releaseFaults(settings: Settings, { platform }: ClusterFacts): Fault[] {
  const faults = [...gateFaults(settings.karpenter), ...settingFaults(settings.karpenter), ...imageFaults(settings)];
  if (platform.type !== 'hosted') return faults;
  const { release, architectures } = settings.nodes;
  return [
    ...faults,
    ...under(['nodes', 'release'], release ? skewFaults(release, platform) : []),
    ...under(['nodes', 'architectures'], architectureFaults(release ?? taggedRelease(platform), architectures)),
  ];
}
