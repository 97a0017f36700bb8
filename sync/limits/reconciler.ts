// Writes each pool's share of the cluster's limit, and puts its owner's limits back when there is none.
import { mapValues } from 'es-toolkit';
import { MINUTE_MS, SECOND_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { describeError } from '../../core/base/errors.ts';
import { isObject, omit, valueAt, type JsonObject } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { byText, listSome } from '../../core/base/text.ts';
import { LIMIT_POLICY } from '../../core/contract/admission.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { formatLimits, LIMIT_MANAGER } from '../../clients/guest/limits.ts';
import { classOfPool, type Claim, type Pool } from '../../clients/guest/objects.ts';
import { isTenantsPool } from '../../clients/guest/ownership.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { NODE_POOLS, POLICY_BINDINGS } from '../../clients/kube/resources.ts';
import type { BundleReconciler } from '../bundle/reconciler.ts';
import { reasonNotToAssess, type Context } from '../context.ts';
import { tellTenant } from '../events.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { healthy, joinWarnings, warning, type Verdict } from '../verdict.ts';
import { measureUsage, planLimits, type Amounts, type LimitedPool } from './shares.ts';
import { judgePolicy, judgeUsage } from './verdicts.ts';

const STEADY_MS = MINUTE_MS;
/** A limit that is put back this often within that time is contested, and is then written no more than once a second. */
const CONTEST = { times: 3, withinMs: 15 * MINUTE_MS, pauseMs: SECOND_MS };

const toAmounts = (limits: unknown): Amounts =>
  mapValues(isObject(limits) ? limits : {}, (amount) => parseQuantity(amount) || 0);

/** The resources whose limit is no longer as low as the agent set it. */
const findLifted = ({ share }: Pool): string[] =>
  Object.entries(share?.set ?? {}).flatMap(([resource, amount]) =>
    parseQuantity(share?.inForce[resource]) <= parseQuantity(amount) ? [] : resource,
  );

export class LimitReconciler implements Reconciler {
  readonly name = 'limits';
  readonly condition = 'WithinBounds';
  /** By pool: when a tenant last lifted its limits, and which. */
  readonly #contests = new Map<string, { times: number[]; resources: string[] }>();
  #hasTold = false;

  constructor(
    private readonly context: Context,
    private readonly bundle: BundleReconciler,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { guest, config, may } = this.context;
    const { limits, policy } = config();
    const isLimited = !!limits && may('limitPools');
    if (!isLimited) await this.#restore();
    const skip = reasonNotToAssess(this.context);
    if (skip) return { verdict: skip };
    const warnings = isLimited ? await this.#limit(toAmounts(limits)) : [];
    if (warnings === 'behind') return CACHE_BEHIND;
    const breaches = policy ? judgePolicy(policy, guest.pools.all(), guest.classes.all()) : [];
    const verdict =
      joinWarnings([...warnings, ...breaches]) ??
      healthy('WithinBounds', 'The cluster is within its limit and its policy.');
    return { verdict, retryInMs: isLimited ? this.#retryMs() : undefined };
  }

  #retryMs(): number {
    return this.#listContested().length ? CONTEST.pauseMs : this.context.checkIntervalMs;
  }

  /** Git is asked for a pool of the fleet's, since the live one cannot show that a limit which the agent holds was dropped. */
  #readOwn(pool: Pool): JsonObject {
    const isRetiring = !!pool.metadata.annotations?.[ANNOTATIONS.retiring];
    const manifest = this.bundle.manifests?.find(
      ({ kind, metadata }) => kind === NODE_POOLS.kind && metadata.name === pool.metadata.name,
    );
    const { limits } = (isTenantsPool(pool) || isRetiring || !manifest ? pool : manifest).spec ?? {};
    return isObject(limits) ? limits : {};
  }

  #describe(pool: Pool, claims: readonly Claim[]): LimitedPool {
    const { guest, clock } = this.context;
    const kubelet = guest.classes.get(classOfPool(pool) ?? '')?.spec?.kubelet;
    const maxPods = valueAt(kubelet, ['podsPerCore']) ? undefined : valueAt(kubelet, ['maxPods']);
    return {
      name: pool.metadata.name,
      own: toAmounts(this.#readOwn(pool)),
      set: pool.share && toAmounts(pool.share.set),
      replicas: pool.spec?.replicas as number | undefined,
      claims: claims.map(({ capacity }) => capacity),
      hasDrift: claims.some(({ drifted }) => drifted),
      isSteady: claims.every(
        ({ uninitialized, initializedAt, since }) =>
          !uninitialized && clock.now() - (initializedAt ?? since) > STEADY_MS,
      ),
      maxPods: typeof maxPods === 'number' ? maxPods : undefined,
    };
  }

  async #limit(limits: Amounts): Promise<Verdict[] | 'behind'> {
    const { guest, findings, clock } = this.context;
    const pools = guest.pools
      .all()
      .filter(({ spec }) => spec)
      .sort((a, b) => byText(a.metadata.name, b.metadata.name));
    const claims = groupBy(
      guest.claims.all().filter(({ metadata }) => !metadata.deletionTimestamp),
      ({ pool = '' }) => pool,
    );
    const described = pools.map((pool) => this.#describe(pool, claims.get(pool.metadata.name) ?? []));
    const { pods = 0, pools: wanted = [] } = findings.facts().backlog?.limited ?? {};
    const isCapped = ({ name, own, set = {} }: LimitedPool): boolean =>
      wanted.includes(name) && Object.entries(set).some(([resource, amount]) => amount < (own[resource] ?? Infinity));
    const capped = described.filter(isCapped);
    // An equal share may be too small for one large node, so the pools that pods wait for get all the headroom in turn.
    const favoured = capped[Math.floor(clock.now() / MINUTE_MS) % capped.length]?.name;
    const failures = await this.#writeAll(pools, planLimits(limits, described, favoured));
    if (failures === 'behind') return failures;
    const usage = mapValues(limits, (limit, resource) => ({ used: measureUsage(described, resource), limit }));
    findings.note({ limits: usage });
    const ofUsage = judgeUsage(usage, capped.length ? pods : 0);
    await this.#tell(ofUsage[0], capped[0] ? guest.pools.get(capped[0].name) : pools[0]);
    return [...ofUsage, ...failures, ...this.#judgeContests()];
  }

  /** What one pool is given has first to be taken from the others. */
  async #writeAll(pools: readonly Pool[], plan: ReadonlyMap<string, Amounts>): Promise<Verdict[] | 'behind'> {
    const failures: string[] = [];
    const raises = ({ metadata, share }: Pool): boolean =>
      Object.entries(plan.get(metadata.name) ?? {}).some(
        ([resource, amount]) => amount > parseQuantity(share?.inForce[resource] ?? Infinity),
      );
    for (const pool of [...pools.filter((each) => !raises(each)), ...pools.filter(raises)]) {
      const error: unknown = await this.#write(pool, plan.get(pool.metadata.name) ?? {}).catch(
        (thrown: unknown) => thrown,
      );
      if (hasStatus(error, 404, 409)) return 'behind';
      if (error) failures.push(`${pool.metadata.name} (${describeError(error)})`);
    }
    return failures.length
      ? [warning('LimitNotSet', `The agent cannot set the limits of ${listSome(failures, 3)}.`)]
      : [];
  }

  async #write(pool: Pool, wanted: Amounts): Promise<void> {
    const { metadata, share } = pool;
    const own = this.#readOwn(pool);
    const inForce = share?.inForce ?? (isObject(pool.spec?.limits) ? pool.spec.limits : {});
    const annotations = { [ANNOTATIONS.limit]: formatLimits(wanted), [ANNOTATIONS.ownLimit]: formatLimits(own) };
    const released = mapValues(
      omit(share?.set ?? {}, (resource) => resource in wanted),
      (_, resource) => own[resource] ?? null,
    );
    const changed = omit(
      mapValues(wanted, String),
      (resource) => parseQuantity(inForce[resource]) === wanted[resource],
    );
    const isMarked = Object.entries(annotations).every(([key, value]) => metadata.annotations?.[key] === value);
    if ((isMarked && !Object.keys(changed).length) || this.#mustPause(pool)) return;
    await this.#patch(pool, annotations, { ...released, ...changed });
  }

  async #patch({ metadata }: Pool, annotations: JsonObject, limits: JsonObject): Promise<void> {
    const { pools } = this.context.guest;
    pools.remember(
      await pools.client.merge(
        pools.resource,
        metadata,
        { metadata: { annotations }, spec: { limits } },
        { manager: LIMIT_MANAGER },
      ),
    );
  }

  /** Notes that a tenant has lifted a limit again, unless the agent has only just put it back. */
  #mustPause(pool: Pool): boolean {
    const resources = isTenantsPool(pool) ? findLifted(pool) : [];
    if (!resources.length) return false;
    const now = this.context.clock.now();
    const { times = [] } = this.#contests.get(pool.metadata.name) ?? {};
    if (times.length >= CONTEST.times && now - (times.at(-1) ?? 0) < CONTEST.pauseMs) return true;
    this.#contests.set(pool.metadata.name, { times: [...times, now].slice(-CONTEST.times), resources });
    return false;
  }

  #listContested(): [string, string[]][] {
    const since = this.context.clock.now() - CONTEST.withinMs;
    for (const [name, { times }] of this.#contests) if ((times.at(-1) ?? 0) < since) this.#contests.delete(name);
    return [...this.#contests].flatMap(([name, { times, resources }]) =>
      times.filter((time) => time > since).length >= CONTEST.times ? [[name, resources]] : [],
    );
  }

  #judgeContests(): Verdict[] {
    const fields = this.#listContested().flatMap(([name, resources]) =>
      resources.map((resource) => `spec.limits.${resource} of NodePool/${name}`),
    );
    return fields.length
      ? [warning('LimitContested', `Something in the guest keeps putting back ${listSome(fields)}.`)]
      : [];
  }

  async #tell(verdict: Verdict | undefined, pool?: Pool): Promise<void> {
    const isAtLimit = verdict?.reason === 'ClusterLimitReached';
    const event = {
      type: 'Warning',
      reason: 'ClusterLimitReached',
      message: `${verdict?.message} The platform team sets that limit.`,
    } as const;
    if (isAtLimit && !this.#hasTold && pool)
      await tellTenant(this.context, { ...NODE_POOLS, metadata: pool.metadata }, event);
    this.#hasTold = isAtLimit;
  }

  /** The binding goes first, since it would refuse every claim of a pool without our annotation, under any Karpenter. */
  async #restore(): Promise<void> {
    const { guest, adapter, may, findings } = this.context;
    findings.note({ limits: undefined });
    if (!guest.served || !(may('limitPools') || may('liftMarks'))) return;
    const limited = guest.pools.all().filter(({ share }) => share);
    if (limited.length && adapter.isGuestAdmin)
      await guest.informers.client.delete(POLICY_BINDINGS, { name: LIMIT_POLICY });
    for (const pool of limited) {
      const own = this.#readOwn(pool);
      const limits = mapValues(pool.share?.set ?? {}, (_, resource) => own[resource] ?? null);
      await this.#patch(pool, { [ANNOTATIONS.limit]: null, [ANNOTATIONS.ownLimit]: null }, limits);
    }
  }
}
