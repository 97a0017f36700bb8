// Releases and gates that do not go together.
import { closest } from 'fastest-levenshtein';
import { durationSeconds } from '../../core/base/duration.ts';
import { karpenterVersionInTag, parseImage } from '../../core/contract/image.ts';
import { isNewerRelease, openShiftMinor, versionInTag } from '../../core/contract/release.ts';
import { usesResourceClaims } from '../../core/karpenter/rbac.ts';
import { getCapabilities, KNOWN_GATES, listGates, SUPPORTED_VERSIONS } from '../../core/karpenter/releases.ts';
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
  const gates = listGates(version);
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
  const known: readonly string[] = getCapabilities(version).settings;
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

function endedFaults({ version }: Settings['karpenter']): Fault[] {
  if (!getCapabilities(version).hasEnded) return [];
  const supported = SUPPORTED_VERSIONS.filter((each) => !getCapabilities(each).hasEnded).join(' or ');
  return [
    warningAt(
      'ended-release',
      ['karpenter', 'version'],
      `Karpenter ${version} gets no more fixes. Move to ${supported}.`,
    ),
  ];
}

/** The first minor of OpenShift that serves resource.k8s.io/v1. */
const FIRST_MINOR_WITH_CLAIMS = 21;

function resourceClaimFaults(karpenter: Settings['karpenter'], { controlPlaneVersion = '' }: HostedPlatform): Fault[] {
  if (!usesResourceClaims(karpenter) || !(openShiftMinor(controlPlaneVersion) < FIRST_MINOR_WITH_CLAIMS)) return [];
  const message = `Karpenter then watches resource.k8s.io/v1, which a cluster before OpenShift 4.${FIRST_MINOR_WITH_CLAIMS} lacks. Remove this for such clusters.`;
  return [warningAt('openshift-version', ['karpenter', 'settings', 'ignoreDRARequests'], message)];
}

/** Settings of the controller that do nothing. Paths are from the root of the settings. */
export function idleSettingFaults({ karpenter: { settings = {} }, nodes }: Settings): Fault[] {
  const { batchIdleDuration = '1s', batchMaxDuration = '10s', reservedENIs } = settings;
  const faults: Fault[] = [];
  if (settings.batchIdleDuration && durationSeconds(batchIdleDuration) > durationSeconds(batchMaxDuration))
    faults.push(
      warningAt(
        'settings-cancel-out',
        ['batchIdleDuration'],
        `A batch ends after batchMaxDuration, which is ${batchMaxDuration}, before this has passed. Raise that too.`,
      ),
    );
  // From edition 2 on, every class says how many pods its nodes take.
  if (Number(reservedENIs) && nodes.edition >= 2)
    faults.push(
      warningAt(
        'no-effect',
        ['reservedENIs'],
        'Network interfaces do not limit the pods of an OpenShift node. Remove this.',
      ),
    );
  return under(['karpenter', 'settings'], faults);
}

/** During an upgrade the nodes' release is known only by its digest. It then has the architectures of the control plane's. */
const taggedRelease = ({ nodeRelease, controlPlaneRelease }: HostedPlatform): string =>
  versionInTag(nodeRelease) ? nodeRelease : controlPlaneRelease;

/** Paths are from the root of the settings. */
export function releaseFaults(settings: Settings, { platform }: ClusterFacts): Fault[] {
  const faults = [
    ...gateFaults(settings.karpenter),
    ...settingFaults(settings.karpenter),
    ...imageFaults(settings),
    ...endedFaults(settings.karpenter),
  ];
  if (platform.type !== 'hosted') return faults;
  const { release, architectures } = settings.nodes;
  return [
    ...faults,
    ...resourceClaimFaults(settings.karpenter, platform),
    ...under(['nodes', 'release'], release ? skewFaults(release, platform) : []),
    ...under(['nodes', 'architectures'], architectureFaults(release ?? taggedRelease(platform), architectures)),
  ];
}
