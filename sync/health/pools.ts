// The condition NodePoolsReady.
import { partition } from 'es-toolkit';
import { isoTime } from '../../core/base/clock.ts';
import { isObject, valueAt } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { byText, listSome } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { ARCHITECTURES } from '../../core/contract/node-class.ts';
import { Allowed, ARCHITECTURE_LABEL, poolRequirements } from '../../core/karpenter/requirements.ts';
import { NODE_CLASSES, NODE_POOLS, type ObjectCondition } from '../../clients/kube/resources.ts';
import { reasonNotToAssess, type Context } from '../context.ts';
import type { NodeClass, Pool } from '../../clients/guest/objects.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { isProbeObject, classifyOwnership, formatTitle, type Tracked } from '../../clients/guest/ownership.ts';
import { bad, healthy, joinWarnings, unknown, warning, type Verdict } from '../verdict.ts';
import { tallyPools } from './pool-counts.ts';
import { ReadinessMemory } from './readiness-memory.ts';

interface Trouble {
  readonly reason: 'NodeClassNotReady' | 'NodePoolNotReady' | 'ArchitectureWithoutAMI' | 'WaitingForKarpenter';
  readonly text: string;
}

function readinessTrouble(
  title: string,
  ready: ObjectCondition | undefined,
  reason: Trouble['reason'],
): Trouble | undefined {
  if (ready?.status === 'True') return undefined;
  if (ready?.status === 'False') return { reason, text: `${title} is not Ready (${ready.message})` };
  return { reason: 'WaitingForKarpenter', text: `Karpenter has not found ${title} Ready yet` };
}

/** The architectures that a pool's requirements and labels allow. Undefined if they do not limit it. */
function listArchitectures({ spec }: Pool): string[] | undefined {
  const allowed = new Allowed(poolRequirements(spec), ARCHITECTURE_LABEL);
  return allowed.limited ? ARCHITECTURES.filter((each) => allowed.has(each)) : undefined;
}

function poolTrouble(pool: Pool, withAmi: readonly string[]): Trouble | undefined {
  const title = formatTitle(NODE_POOLS.kind, pool.metadata);
  const wanted = listArchitectures(pool);
  if (!wanted || wanted.some((each) => withAmi.includes(each)))
    return readinessTrouble(title, pool.ready, 'NodePoolNotReady');
  return {
    reason: 'ArchitectureWithoutAMI',
    text: `${title} wants ${wanted.join(' or ') || 'an unknown architecture'}, for which there is no AMI`,
  };
}

function limitsReached({ metadata, spec, usage }: Pool): string[] {
  const limits = Object.entries(isObject(spec?.limits) ? spec.limits : {});
  const reached = limits.filter(([name, limit]) => parseQuantity(valueAt(usage, [name]) ?? 0) >= parseQuantity(limit));
  return reached.length ? [`${metadata.name} (${reached.map(([name]) => name).join(', ')})`] : [];
}

export interface PoolFacts {
  readonly pools: readonly Pool[];
  readonly classes: readonly NodeClass[];
  /** The architectures for which the cluster has an AMI. */
  readonly architectures: readonly string[];
}

const describeTroubles = (troubles: readonly Trouble[]): string =>
  `${listSome(
    troubles.map(({ text }) => text),
    3,
  )}.`;

/** The troubles of the fleet's objects, or of the tenant's. Classes come first, since a pool is not Ready while its class is not. */
function findTroubles({ pools, classes, architectures }: PoolFacts, whose: 'fleet' | 'tenant'): Trouble[] {
  const belongs =
    (kind: string) =>
    (object: Tracked): boolean =>
      !object.metadata.deletionTimestamp && (classifyOwnership(kind, object) === 'foreign') === (whose === 'tenant');
  const ofClasses = classes
    .filter(belongs(NODE_CLASSES.kind))
    .map(({ metadata, ready }) =>
      readinessTrouble(formatTitle(NODE_CLASSES.kind, metadata), ready, 'NodeClassNotReady'),
    );
  const ofPools = pools.filter(belongs(NODE_POOLS.kind)).map((pool) => poolTrouble(pool, architectures));
  return [...ofClasses, ...ofPools].filter((each) => each !== undefined);
}

/** What someone should know, although the fleet's own pools can launch nodes. */
function findWarnings(facts: PoolFacts): Verdict[] {
  const { pools, architectures } = facts;
  const warnings: Verdict[] = [];
  const tenant = findTroubles(facts, 'tenant').filter(({ reason }) => reason !== 'WaitingForKarpenter');
  if (tenant.length)
    warnings.push(warning('TenantObjectsNotReady', `Of the tenant's own: ${describeTroubles(tenant)}`));
  const full = pools.filter(({ metadata }) => !metadata.annotations?.[ANNOTATIONS.retiring]).flatMap(limitsReached);
  if (full.length) warnings.push(warning('LimitReached', `At its limit: ${listSome(full)}.`));
  const partly = pools.filter((pool) => {
    const [withAmi, without] = partition(listArchitectures(pool) ?? [], (each) => architectures.includes(each));
    return withAmi.length > 0 && without.length > 0;
  });
  if (partly.length) {
    const names = listSome(partly.map(({ metadata }) => metadata.name));
    warnings.push(warning('ArchitectureUnused', `There is an AMI for only one of the architectures of: ${names}.`));
  }
  if (!pools.length) warnings.push(warning('NoNodePools', 'The guest has no NodePool, so Karpenter launches nothing.'));
  return warnings;
}

function poolsVerdict(facts: PoolFacts): Verdict {
  const troubles = findTroubles(facts, 'fleet');
  const broken = troubles.flatMap(({ reason, text }) => (reason === 'WaitingForKarpenter' ? [] : { reason, text }));
  if (broken[0]) return bad(broken[0].reason, describeTroubles(broken));
  if (troubles[0]) return unknown(troubles[0].reason, describeTroubles(troubles));
  return joinWarnings(findWarnings(facts)) ?? healthy('Ready', "The fleet's pools and classes are Ready.");
}

export class PoolHealth implements Reconciler {
  readonly name = 'node-pools';
  readonly condition = 'NodePoolsReady';

  readonly #memory = new ReadinessMemory();

  constructor(private readonly context: Context) {}

  reconcile(): Promise<Outcome> {
    const { guest, config, clock } = this.context;
    if (guest.current) this.#noteCounts();
    const steady = this.#memory.steady([...guest.pools.all(), ...guest.classes.all()], clock.now());
    const pools = guest.pools
      .all()
      .map(steady.of)
      .sort((a, b) => byText(a.metadata.name, b.metadata.name));
    const classes = guest.classes
      .all()
      .filter((each) => !isProbeObject(each))
      .map(steady.of);
    const { platform } = config();
    const architectures =
      platform.type === 'hosted' ? platform.nodePools.map(({ architecture }) => architecture) : platform.architectures;
    const verdict = reasonNotToAssess(this.context) ?? poolsVerdict({ pools, classes, architectures });
    return Promise.resolve({ verdict, retryInMs: steady.recheckInMs });
  }

  #noteCounts(): void {
    const { guest, findings, config, clock } = this.context;
    const { nodesAreCurrent, ...counts } = tallyPools(
      guest.pools.all(),
      guest.claims.all(),
      config().teardown.retireSeconds,
    );
    const since = findings.facts().nodesCurrentSince ?? isoTime(clock.now());
    findings.note({ ...counts, nodesCurrentSince: nodesAreCurrent ? since : undefined });
  }
}
