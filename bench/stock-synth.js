// The baseline: our charts as a plain cdk8s user would render them. One App for each cluster is cdk8s's faster way.
import { App } from 'cdk8s';
import { GuestChart, loadFleet, ManagementChart } from '../lib/index.js';

const [fleet, out] = process.argv.slice(2);
for (const cluster of loadFleet(fleet).clusters) {
  const app = new App({ outdir: `${out}/${cluster.id}` });
  new ManagementChart(app, 'management', { cluster });
  new GuestChart(app, 'guest', { cluster });
  app.synth();
}
