// Lets a user's own code change a cluster's charts, under the same guards as a patch.
import { Failure } from '../../core/base/errors.ts';
import { formatPath, sameJson } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { collectManifests, objectsUnder } from '../../charts/api-objects.ts';
import type { GuestChart } from '../../charts/guest.ts';
import type { ManagementChart } from '../../charts/management.ts';
import { isOwnedField } from '../../core/contract/node-class.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import { hostedPlacement } from '../../inventory/guest/class-specs.ts';
import { forbiddenChange } from '../../inventory/patches/protected.ts';
import { mergeNodeSpec } from '../../inventory/settings.ts';
import { validate } from '../../inventory/validate.ts';
import { findSchema } from '../../core/karpenter/crds.ts';
import type { Schema } from '../../core/karpenter/schema.ts';

export interface ClusterChartSet {
  readonly cluster: Cluster;
  readonly management: ManagementChart;
  readonly guest: GuestChart;
}

/** It has to be synchronous, and may be called more than once for a cluster. */
export type Customizer = (charts: ClusterChartSet) => void;

function specFault({ kind, spec = {} }: Manifest, schema: Schema): string | undefined {
  const isClass = kind === 'EC2NodeClass';
  const owned = isClass && Object.keys(spec).find(isOwnedField);
  if (owned) return `spec.${owned} is the agent's to set.`;
  // On a standalone cluster the agent fills the placement in.
  const [violation] = validate(schema, isClass ? mergeNodeSpec(hostedPlacement('any'), spec) : spec, ['spec']);
  return violation && `${formatPath(violation.path)}: ${violation.message}`;
}

/** Why the agent could not apply this object of a guest chart, if it could not. `kinds` are those that the chart had. */
function guestFault(manifest: Manifest, kinds: ReadonlySet<string>, { crds }: Cluster): string | undefined {
  const title = `${manifest.kind} ${manifest.metadata.name}`;
  const schema = manifest.kind === 'NodeClaim' ? undefined : findSchema(crds, manifest.kind)?.properties?.spec;
  if (!schema)
    return kinds.has(manifest.kind) ? undefined : `adds ${title} to the guest, where the agent applies no such kind.`;
  const fault = specFault(manifest, schema);
  return fault && `leaves ${title} invalid. ${fault}`;
}

/** Gives whether the callback has changed anything. */
export function customizeCharts(charts: ClusterChartSet, customize: Customizer): boolean {
  const { cluster, management, guest } = charts;
  const before = [management, guest]
    .flatMap(objectsUnder)
    .map((object) => ({ object, manifest: object.toJson() as Manifest }));
  const kinds = new Set(objectsUnder(guest).map(({ kind }) => kind));
  const result: unknown = (customize as (set: ClusterChartSet) => unknown)(charts);
  if (result instanceof Promise) throw new Failure('customize has to be synchronous. Fetch what it needs beforehand.');
  const remaining = new Set([management, guest].flatMap(objectsUnder));
  const fault = [
    ...before.map(({ object, manifest }) =>
      forbiddenChange(manifest, remaining.has(object) ? object.toJson() : undefined),
    ),
    ...collectManifests(guest).map((manifest) => guestFault(manifest, kinds, cluster)),
  ].find(Boolean);
  if (fault) throw new Failure(`In ${cluster.id}, customize ${fault}`);
  return (
    remaining.size !== before.length || before.some(({ object, manifest }) => !sameJson(manifest, object.toJson()))
  );
}
