// `status --fleet`. It is a file of its own so that a plain `status` does not load the renderer.
import { Failure } from '../core/base/errors.ts';
import { count } from '../core/base/text.ts';
import { contextsFor, managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import { expectedHere, type Rendered } from '../inspect/status/against-fleet.ts';
import type { ClusterStatus } from '../delivery/observe/rows.ts';
import type { Part } from '../inspect/status/view.ts';
import { renderFleet } from '../delivery/render/fleet.ts';
import { openFleet } from './fleet.ts';
import { note } from './output.ts';

export function partsOfFleet(directory: string, options: ContextOptions): Part[] {
  const fleet = openFleet(directory);
  const { clusters } = renderFleet(fleet);
  const { managementCluster } = options;
  if (managementCluster && !clusters.some(({ entry }) => entry.managementCluster === managementCluster))
    throw new Failure(`No cluster of the fleet has managementCluster: ${managementCluster}.`);
  const expected = (rows: readonly ClusterStatus[], name?: string): Rendered[] =>
    expectedHere(clusters, rows, name).map((cluster) => ({
      entry: cluster.entry,
      revision: cluster.render().revision,
    }));
  const clientOf = managementClients(fleet.gitops?.contexts, options);
  const contexts = contextsFor(fleet.gitops?.contexts, options);
  if (contexts) {
    const names = new Set(
      managementCluster
        ? [managementCluster]
        : [...contexts.keys(), ...clusters.map(({ entry }) => entry.managementCluster)],
    );
    return [...names].map((name) => ({ name, client: clientOf(name), expected: (rows) => expected(rows, name) }));
  }
  const expectedOnTheOne = (rows: readonly ClusterStatus[]): Rendered[] => {
    const here = expected(rows, managementCluster);
    if (here.length < clusters.length)
      note(`left out ${count(clusters.length - here.length, 'cluster')} of other management clusters`);
    return here;
  };
  return [{ client: clientOf(''), expected: expectedOnTheOne }];
}
