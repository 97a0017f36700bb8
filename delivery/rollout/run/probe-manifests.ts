// What a probe adds to a management cluster: its description, and a copy of the boot profile as the change has it.
import { mergeJson, prettyJson, unicodeEscape } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { NO_SUBSTITUTION } from '../../../charts/api-objects.ts';
import type { BootPool } from '../../../core/contract/config.ts';
import { fitName, LABELS, NAMES } from '../../../core/contract/names.ts';
import { PROBE_KEY, probePoolName, type Probe } from '../../../core/contract/probe.ts';
import { configNames, type NodeSetup } from '../../plan/node-setup.ts';
import type { ProbeCandidate } from '../../plan/trials.ts';

/** Kustomize cannot carry every character, and JSON can do with ASCII alone. */
const asciiJson = (value: unknown): string => prettyJson(value).replace(/[^\n -~]/g, unicodeEscape);

const renamed = (manifest: Manifest, name: string): Manifest => ({
  ...manifest,
  metadata: { ...manifest.metadata, name },
});

function hostedCandidate(
  setup: NodeSetup,
  nodeClass: string,
  cluster: string,
  id: string,
): { manifests: Manifest[]; nodePools: BootPool[] } {
  const { kubelet, delivered = new Map<string, Manifest>() } = setup.getBootInputs(nodeClass) ?? {};
  // The cluster may have some of these ConfigMaps already, and one directory cannot hold an object twice.
  const copyName = (name: string): string => (delivered.has(name) ? fitName(name, '-probe') : name);
  const references = (names: readonly string[]): { name: string }[] => names.map((name) => ({ name: copyName(name) }));
  const kubeletName = fitName(cluster, '-karpenter-probe-taint', 253);
  const pools = setup.findBootPools(nodeClass).map(({ architecture, manifest }) => {
    const name = probePoolName(cluster, architecture);
    const tuning = configNames(manifest, 'tuningConfig');
    const own = {
      config: [{ name: kubeletName }, ...references(configNames(manifest, 'config').slice(1))],
      tuningConfig: tuning.length ? references(tuning) : undefined,
      // The label raises the pool's generation, which shows when HyperShift has acted on this probe and not an earlier one.
      nodeLabels: { [LABELS.probe]: id },
    };
    return { name, architecture, manifest: { ...renamed(manifest, name), spec: mergeJson(manifest.spec ?? {}, own) } };
  });
  return {
    manifests: [
      ...(kubelet ? [renamed(kubelet, kubeletName)] : []),
      ...[...delivered].map(([name, each]) => renamed(each, copyName(name))),
      ...pools.map(({ manifest }) => manifest),
    ],
    nodePools: pools.map(({ name, architecture }) => ({ name, architecture })),
  };
}

export function probeManifests({ setup, trials }: ProbeCandidate, id: string, timeoutSeconds: number): Manifest[] {
  const { config, agentConfigMap } = setup;
  if (!config || !agentConfigMap || !trials[0]) throw new Error('A probe needs a config and a trial.');
  const describe = (platform: Probe['platform']): Manifest => {
    const probe: Probe = { format: 1, id, timeoutSeconds, platform, trials: trials.map(({ trial }) => trial) };
    const { namespace, labels, annotations } = agentConfigMap.metadata;
    const metadata = { name: NAMES.probe, namespace, labels, annotations: { ...annotations, ...NO_SUBSTITUTION } };
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [PROBE_KEY]: asciiJson(probe) } };
  };
  if (config.platform.type === 'standalone') return [describe(config.platform)];
  const { manifests, nodePools } = hostedCandidate(
    setup,
    trials[0].trial.nodeClass,
    config.platform.hostedControlPlane,
    id,
  );
  return [...manifests, describe({ type: 'hosted', nodePools })];
}
