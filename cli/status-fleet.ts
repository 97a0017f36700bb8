// `status --fleet`. It is a file of its own so that a plain `status` does not load the renderer.
import { Failure } from '../base/errors.ts';
import { count } from '../base/text.ts';
import { expectedHere, type Rendered } from '../live/status/against-fleet.ts';
import type { ClusterStatus } from '../live/status/rows.ts';
import { renderFleet } from '../render/fleet.ts';
import { openFleet } from './fleet.ts';
import { note } from './output.ts';

export function expectedClusters(
  directory: string,
  rows: readonly ClusterStatus[],
  managementCluster?: string,
): Rendered[] {
  const { clusters } = renderFleet(openFleet(directory));
  const here = expectedHere(clusters, rows, managementCluster);
  if (managementCluster && !here.length)
    throw new Failure(`No cluster of the fleet has managementCluster: ${managementCluster}.`);
  const elsewhere = clusters.length - here.length;
  if (elsewhere) note(`left out ${count(elsewhere, 'cluster')} of other management clusters`);
  return here.map((cluster) => ({ entry: cluster.entry, revision: cluster.render().revision }));
}
