// Turns a fleet's charts into files. Each cluster has an App of its own, since cdk8s's cost per chart grows with the App.
import { App, Chart } from 'cdk8s';
import { addAlerts } from '../charts/alerts.ts';
import { ArgoCdChart } from '../charts/argocd.ts';
import { addGitRepository, addKustomization } from '../charts/flux.ts';
import { GuestChart } from '../charts/guest.ts';
import { BUNDLE_ANNOTATIONS, labelsOf, ManagementChart } from '../charts/management.ts';
import { manifestsOf, Part } from '../charts/part.ts';
import { Failure } from '../contract/failure.ts';
import { fitName, NAMES, shortHash } from '../contract/names.ts';
import {
  bootstrapDir,
  clusterDir,
  fluxFile,
  sealUnit,
  type ClusterEntry,
  type RenderedFleet,
  type Unit,
} from '../contract/tree.ts';
import { canonical } from '../contract/json.ts';
import { toYaml } from '../contract/yaml.ts';
import type { Cluster } from '../inventory/cluster.ts';
import type { Fleet } from '../inventory/fleet.ts';
import type { GitOps } from '../inventory/settings.ts';

const CONFIG_MAP_LIMIT = 2 ** 20;
const MEMO_LIMIT = 64;
const memo = new Map<unknown, string>();

function textOf(part: Part): string {
  const text = memo.get(part.identity) ?? toYaml(manifestsOf(part));
  if (memo.size > MEMO_LIMIT) memo.clear();
  if (part.identity !== undefined) memo.set(part.identity, text);
  return text;
}

const filesOf = (chart: Chart, dir: string): [string, string][] =>
  chart.node.children
    .filter((child) => child instanceof Part)
    .map((part) => [`${dir}/${part.node.id}.yaml`, textOf(part)]);

function loosePart(app: App, id: string, fill: (part: Part) => void): string {
  const part = new Part(new Chart(app, id), id);
  fill(part);
  return textOf(part);
}

function entryOf({ id, name, podNamespace, labels, platform, settings }: Cluster): ClusterEntry {
  const { managementCluster, state, monitoring } = settings;
  const application = fitName(`karpenter-${name.replaceAll('.', '-')}`, `-${shortHash(`${managementCluster}/${id}`)}`);
  return {
    id,
    managementCluster,
    application,
    namespace: podNamespace,
    type: platform.type,
    state,
    monitored: monitoring,
    labels: canonical(labels),
  };
}

function renderCluster(cluster: Cluster, entry: ClusterEntry, gitops?: GitOps): Unit {
  const app = new App();
  const management = filesOf(new ManagementChart(app, 'management', { cluster }), 'management');
  const guest = filesOf(new GuestChart(app, 'guest', { cluster }), 'guest');
  const size = guest.reduce((sum, [, text]) => sum + Buffer.byteLength(text), 0);
  if (size > CONFIG_MAP_LIMIT) {
    throw new Failure(
      `The guest manifests of ${cluster.id} take ${size} bytes, and a ConfigMap holds 1 MiB. Deliver fewer NodePools and classes to it.`,
    );
  }
  const kustomization = {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: management.map(([path]) => path),
    configMapGenerator: [
      {
        name: NAMES.bundle,
        namespace: cluster.podNamespace,
        files: guest.map(([path]) => path),
        options: { disableNameSuffixHash: true, labels: labelsOf(cluster), annotations: BUNDLE_ANNOTATIONS },
      },
    ],
  };
  const dir = clusterDir(entry);
  const own: [string, string][] = [['kustomization.yaml', toYaml([kustomization])], ...management, ...guest];
  const files = new Map(own.map(([path, text]) => [`${dir}/${path}`, text]));
  const flux = gitops?.flux;
  if (flux)
    files.set(
      fluxFile(entry),
      loosePart(app, 'flux', (part) => addKustomization(part, gitops, flux, entry)),
    );
  return sealUnit(dir, files, entry);
}

function renderBootstrap(
  managementCluster: string,
  clusters: readonly ClusterEntry[],
  gitops?: GitOps,
): Unit | undefined {
  const app = new App();
  const dir = bootstrapDir(managementCluster);
  const { argocd, flux } = gitops ?? {};
  const files = new Map(
    gitops && argocd
      ? filesOf(new ArgoCdChart(app, 'argocd', { gitops, ...argocd, managementCluster, clusters }), `${dir}/argocd`)
      : [],
  );
  if (gitops && flux)
    files.set(
      `${dir}/flux/git-repository.yaml`,
      loosePart(app, 'flux', (part) => addGitRepository(part, gitops, flux)),
    );
  const monitored = clusters.filter((each) => each.monitored);
  if (monitored[0]) {
    const namespace = monitored.some(({ type }) => type === 'hosted') ? 'hypershift' : monitored[0].namespace;
    files.set(
      `${dir}/monitoring/alerts.yaml`,
      loosePart(app, 'alerts', (part) => addAlerts(part, namespace)),
    );
  }
  return files.size ? sealUnit(dir, files) : undefined;
}

export function renderFleet({ clusters, gitops }: Fleet): RenderedFleet {
  return {
    clusters: clusters.map((cluster) => {
      const entry = entryOf(cluster);
      return { entry, render: () => renderCluster(cluster, entry, gitops) };
    }),
    bootstrap: (managementCluster, entries) => renderBootstrap(managementCluster, entries, gitops),
  };
}
