// The first stage: clusters to charts. A chart's id is the directory of its files.
import { App, Chart } from 'cdk8s';
import { addAlerts } from '../../charts/alerts.ts';
import { ArgoCdChart } from '../../charts/argocd.ts';
import { addDashboard } from '../../charts/dashboard.ts';
import { addGitRepositories, addKustomization } from '../../charts/flux.ts';
import { GuestChart } from '../../charts/guest.ts';
import { ManagementChart } from '../../charts/management.ts';
import { KNOWN_CONTENT, ManifestFile } from '../../charts/manifest-file.ts';
import { addReaderRole } from '../../charts/reader-role.ts';
import { toDestination, type ClusterEntry, type Destination } from '../../core/contract/tree.ts';
import type { Cluster, GitOps } from '../../inventory/cluster.ts';

export interface ClusterCharts {
  readonly management: ManagementChart;
  readonly guest: GuestChart;
  /** The cluster's Flux Kustomization, if the fleet uses Flux. */
  readonly flux?: ManifestFile;
}

const newFile = (app: App, dir: string, name: string): ManifestFile => new ManifestFile(new Chart(app, dir), name);

/** Each cluster has an App of its own, since cdk8s's cost for each chart grows with the size of the App. */
export function clusterCharts(
  cluster: Cluster,
  entry: ClusterEntry,
  gitops?: GitOps,
  knownContent?: Pick<Set<unknown>, 'has'>,
): ClusterCharts {
  const app = new App();
  app.node.setContext(KNOWN_CONTENT, knownContent);
  const management = new ManagementChart(app, 'management', { cluster });
  const guest = new GuestChart(app, 'guest', { cluster });
  if (!gitops?.flux) return { management, guest };
  const flux = newFile(app, 'flux', 'kustomization');
  addKustomization(flux, gitops, gitops.flux, entry);
  return { management, guest, flux };
}

export interface Bootstrap {
  readonly managementCluster: string;
  readonly clusters: readonly ClusterEntry[];
  /** Where it no longer has clusters. */
  readonly former: readonly Destination[];
}

function addMonitoring(app: App, monitored: readonly ClusterEntry[]): void {
  if (!monitored[0]) return;
  const namespace = monitored.some(({ type }) => type === 'hosted') ? 'hypershift' : monitored[0].namespace;
  const chart = new Chart(app, 'monitoring');
  addDashboard(new ManifestFile(chart, 'dashboard'), namespace);
  if (monitored.some(({ fleetAlerts }) => fleetAlerts)) addAlerts(new ManifestFile(chart, 'alerts'), namespace);
}

/** What a management cluster needs once, whatever the number of its clusters. */
export function bootstrapCharts({ managementCluster, clusters, former }: Bootstrap, gitops?: GitOps): Chart[] {
  const app = new App();
  const destinations = [...clusters.map(toDestination), ...former];
  if (gitops?.argocd)
    new ArgoCdChart(app, 'argocd', { gitops, argocd: gitops.argocd, managementCluster, destinations });
  if (gitops?.flux) addGitRepositories(newFile(app, 'flux', 'git-repository'), gitops, gitops.flux, clusters);
  if (gitops) addReaderRole(newFile(app, 'rbac', 'reader'));
  addMonitoring(
    app,
    clusters.filter((each) => each.monitored),
  );
  return app.node.children.filter((child) => Chart.isChart(child));
}
