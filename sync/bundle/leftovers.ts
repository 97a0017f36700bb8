// What becomes of the objects that have left the bundle.
import type { Manifest } from '../../core/base/manifest.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import type { Context } from '../context.ts';
import { classOfPool, type Claim, type Pool } from '../../clients/guest/objects.ts';
import { isTenantsPool, type Tracked } from '../../clients/guest/ownership.ts';
import type { Leftover } from './plan.ts';
import { retirementStep, retiringSince } from './retirement.ts';

type Left = Leftover<Informer<Tracked>>;

export interface Disposal {
  readonly deletions: Left[];
  /** The pools to apply in their retiring form. */
  readonly changes: Manifest[];
  /** The pools that stay until they are empty. */
  readonly retiring: Pool[];
  /** The names of the classes that stay because a pool or a claim uses them. */
  readonly classesInUse: string[];
}

function isOutsideWindow({ guard, orders, configMap, clock }: Context): boolean {
  const now = clock.now();
  return !orders.getPriority(getRevision(configMap.get())) && nextOpening(guard.settings, now) > now;
}

export function planDisposal(leftovers: readonly Left[], context: Context): Disposal {
  const { guest, config, clock } = context;
  const disposal: Disposal = { deletions: [], changes: [], retiring: [], classesInUse: [] };
  // Until the guest serves all three kinds, an empty cache does not prove that nothing is in use.
  if (!leftovers.length || !guest.served) return disposal;
  const claims = guest.claims.all();
  const used = new Set([...guest.pools.all().map(classOfPool), ...claims.map(({ nodeClass }) => nodeClass)]);
  for (const left of leftovers) {
    const { name } = left.live.metadata;
    if (left.cache === guest.pools)
      disposeOfPool(
        left,
        claims.filter(({ pool }) => pool === name),
      );
    else if (left.cache === guest.classes && used.has(name)) disposal.classesInUse.push(name);
    else disposal.deletions.push(left);
  }
  return disposal;

  function disposeOfPool(left: Left, own: readonly Claim[]): void {
    const due = retirementStep(left.live, own, config().teardown.retireSeconds, clock.now());
    const step = own.length && due.type !== 'wait' && isOutsideWindow(context) ? ({ type: 'wait' } as const) : due;
    if (step.type === 'delete') disposal.deletions.push(left);
    else disposal.retiring.push(left.live);
    if (step.type === 'apply') disposal.changes.push(step.manifest);
  }
}

/** The pools that launch nodes from a class, and so need its boot data to work. A retiring pool launches none. */
export const poolsLaunchingFrom = (nodeClass: string, { guest }: Pick<Context, 'guest'>): Pool[] =>
  guest.pools
    .all()
    .filter((pool) => classOfPool(pool) === nodeClass && (isTenantsPool(pool) || retiringSince(pool) === undefined));
