// What becomes of the objects that have left the bundle.
import { partition } from '../../core/base/collections.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { retireSecondsOf } from '../../core/contract/config.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../guest-objects.ts';
import type { Tracked } from '../ownership.ts';
import type { Leftover } from './plan.ts';
import { classOfPool, retirementStep } from './retirement.ts';

type Left = Leftover<Informer<Tracked>>;

export interface Disposal {
  readonly deletions: Left[];
  /** The pools to apply in their retiring form. */
  readonly changes: Manifest[];
  /** The titles of the pools that are being retired, and of their classes. */
  readonly kept: string[];
}

export function disposalOf(leftovers: readonly Left[], { guest, config, clock }: Context): Disposal {
  const disposal: Disposal = { deletions: [], changes: [], kept: [] };
  const { passed: pools, failed: others } = partition(leftovers, ({ cache }) => cache === guest.pools);
  const classesInUse = new Set<string | undefined>();
  for (const left of pools) {
    const pool = left.live as Pool;
    const claims = guest.claims.all().filter((claim) => claim.pool === pool.metadata.name);
    const step = retirementStep(pool, claims, retireSecondsOf(config()), clock.now());
    if (step.type === 'delete') {
      disposal.deletions.push(left);
      continue;
    }
    if (step.type === 'apply') disposal.changes.push(step.manifest);
    disposal.kept.push(left.title);
    classesInUse.add(classOfPool(pool));
  }
  for (const left of others) {
    if (left.cache === guest.classes && classesInUse.has(left.live.metadata.name)) disposal.kept.push(left.title);
    else disposal.deletions.push(left);
  }
  return disposal;
}
