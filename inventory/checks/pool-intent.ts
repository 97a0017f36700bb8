// Pools that Karpenter takes, and that then do something other than they seem to.
import { durationSeconds } from '../../core/base/duration.ts';
import { valueAt, type JsonObject } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { closingBudgets } from '../../core/karpenter/budgets.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { getCapabilities, releaseThatChanged } from '../../core/karpenter/releases.ts';
import { Allowed, CAPACITY_TYPE_LABEL, poolRequirements } from '../../core/karpenter/requirements.ts';
import { budgetFaults } from './budgets.ts';
import { warningAt, type CheckContext, type Fault } from './fault.ts';

const EXPIRE_AFTER = ['template', 'spec', 'expireAfter'];
const DEFAULT_EXPIRY = '720h';

function expiryFaults(spec: JsonObject): Fault[] {
  if (valueAt(spec, EXPIRE_AFTER) !== undefined) return [];
  const isFrozen = closingBudgets(valueAt(spec, ['disruption', 'budgets'])).some(
    ({ schedule, reasons }) => !schedule && !reasons,
  );
  const isProtected = valueAt(spec, ['template', 'metadata', 'annotations', DO_NOT_DISRUPT]) === 'true';
  if (!isFrozen && !isProtected) return [];
  const [path, what] = isFrozen
    ? [['disruption', 'budgets'], 'a budget of 0']
    : [['template', 'metadata', 'annotations'], DO_NOT_DISRUPT];
  const message = `Despite ${what}, each node is drained when it expires, after ${DEFAULT_EXPIRY} by default. Set template.spec.expireAfter to Never, or to the age that you mean. That replaces the nodes.`;
  return [warningAt('expiry-ignores-budgets', path, message)];
}

function consolidationFaults(spec: JsonObject): Fault[] {
  const path = ['disruption', 'consolidateAfter'];
  const after = valueAt(spec, path);
  const warn = (message: string): Fault[] => [warningAt('settings-cancel-out', path, message)];
  if (after === 'Never' && valueAt(spec, ['disruption', 'consolidationPolicy']) === 'WhenEmpty')
    return warn(
      'With Never, even empty nodes stay, whatever consolidationPolicy says. Give a duration, or remove the policy.',
    );
  const expiry = (valueAt(spec, EXPIRE_AFTER) as string | undefined) ?? DEFAULT_EXPIRY;
  if (durationSeconds(after) >= durationSeconds(expiry))
    return warn(`Nodes expire after ${expiry}, before they could be consolidated. Shorten this, or write Never.`);
  return [];
}

function nodeLimitFaults(spec: JsonObject, { version, featureGates }: CheckContext): Fault[] {
  const path = ['limits', 'nodes'];
  const limit = parseQuantity(valueAt(spec, path));
  if (!limit) return [];
  if (spec.replicas === undefined) {
    if (getCapabilities(version).limitsNodesOfAnyPool) return [];
    const message = `In a pool without replicas, Karpenter ${version} does not count nodes while it schedules, so a burst goes past limits.nodes. Limit cpu too, or use ${releaseThatChanged('limitsNodesOfAnyPool')} or later.`;
    return valueAt(spec, ['limits', 'cpu']) === undefined ? [warningAt('no-effect', path, message)] : [];
  }
  if (limit > Number(spec.replicas) || featureGates.TerminateFirstDrift) return [];
  const message =
    'The limits leave no room for a replacement, which is launched first, so drifted nodes stay. Set this above replicas.';
  return [warningAt('static-pool-at-limit', path, message)];
}

function spotFaults(spec: JsonObject, { hasInterruptionQueue }: CheckContext): Fault[] {
  const requirements = poolRequirements(spec);
  if (hasInterruptionQueue || !new Allowed(requirements, CAPACITY_TYPE_LABEL).has('spot')) return [];
  const asked = requirements.findLast(({ key }) => key === CAPACITY_TYPE_LABEL);
  const cause = asked
    ? 'The pool takes spot instances'
    : `Without a requirement on ${CAPACITY_TYPE_LABEL}, Karpenter prefers spot instances`;
  const message = `${cause}, and nothing drains one before EC2 takes it back. Set karpenter.interruptionQueue, or allow only on-demand.`;
  return [warningAt('spot-without-queue', asked?.path ?? ['template', 'spec', 'requirements'], message)];
}

/** For a pool that has no errors. */
export const intentFaults = (spec: JsonObject, context: CheckContext): Fault[] => [
  ...budgetFaults(spec, context),
  ...expiryFaults(spec),
  ...consolidationFaults(spec),
  ...nodeLimitFaults(spec, context),
  ...spotFaults(spec, context),
];
