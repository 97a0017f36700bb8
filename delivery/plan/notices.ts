// What a person should know or do before a cluster's change is merged, apart from which nodes it replaces.
import { sameJson } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { isNewerRelease, openShiftMinor } from '../../core/contract/release.ts';
import type { Prices } from '../../core/ec2/prices.ts';
import { isAlwaysClosed } from '../../core/karpenter/budgets.ts';
import { findLaunchSources } from '../../core/karpenter/launch-sources.ts';
import { getCapabilities, DEFAULT_VERSION } from '../../core/karpenter/releases.ts';
import { RELEASE_FIELD } from './causes/boot.ts';
import { parseGates, readVariables } from './causes/karpenter.ts';
import type { ClusterPlan, LivePools } from './cluster-plan.ts';
import { findCostNotices } from './costs.ts';
import { bootPoolRelease, pairByName, type NodeSetup, type Sides } from './node-setup.ts';
import type { Notice } from './report.ts';

type Plan = ClusterPlan & { readonly sides: Sides };
type Check = (plan: Plan, live: LivePools) => string[];

const versionIn = ({ config }: NodeSetup): string => config?.karpenterVersion ?? DEFAULT_VERSION;

const reboots = (setup: NodeSetup): boolean =>
  parseGates(readVariables(setup).AWS_FEATURE_GATES).RebootForRepair === 'true';

const beginsToReboot = (old: NodeSetup, now: NodeSetup): boolean => reboots(now) && !reboots(old);

const getPolicy = ({ config }: NodeSetup): unknown => config?.policy;

const needsNewPolicy: Check = ({ sides: { old, now } }) => {
  const listNeededRights = (setup: NodeSetup): unknown => {
    const { ec2Reads, launchResources, listsInstanceProfiles } = getCapabilities(versionIn(setup));
    return [ec2Reads, launchResources, listsInstanceProfiles];
  };
  const queue = readVariables(now).INTERRUPTION_QUEUE;
  const passesOtherRole = pairByName(old.classes, now.classes).some(({ before, after }) =>
    ['role', 'instanceProfile'].some((field) => before.spec?.[field] !== after.spec?.[field]),
  );
  const [allowed = [], needed = []] = [old, now]
    .map(({ classes }) => findLaunchSources([...classes.values()].map(({ spec = {} }) => spec)))
    .map(({ sources, unmatched }) => [...sources, ...unmatched]);
  const reasons = [
    needed.some((each) => !allowed.some((other) => sameJson(each, other))) &&
      'A new subnet, security group, snapshot or capacity reservation',
    !sameJson(listNeededRights(old), listNeededRights(now)) && `Karpenter ${versionIn(now)}`,
    !!queue && queue !== readVariables(old).INTERRUPTION_QUEUE && 'The interruption queue',
    beginsToReboot(old, now) && 'The feature gate RebootForRepair',
    !sameJson(getPolicy(old), getPolicy(now)) && 'The setting policy',
    passesOtherRole && "The nodes' new role or instance profile",
  ];
  return reasons.flatMap((reason) =>
    reason ? `${reason} needs another IAM policy. Apply the output of aws iam first.` : [],
  );
};

const gatesTurnOn: Check = ({ sides: { old, now } }) => {
  const set = parseGates(readVariables(now).FEATURE_GATES);
  const before = getCapabilities(versionIn(old)).gatesOnByDefault;
  return getCapabilities(versionIn(now))
    .gatesOnByDefault.filter((gate) => !before.includes(gate) && !set[gate])
    .map(
      (gate) =>
        `Karpenter ${versionIn(now)} turns the feature gate ${gate} on. To keep it off, set it in karpenter.featureGates.`,
    );
};

const releaseGoesBack: Check = ({ causes }) =>
  causes.flatMap(({ field, from, to }) => {
    if (field !== RELEASE_FIELD || !isNewerRelease(String(from), String(to))) return [];
    const isOtherMinor = openShiftMinor(String(from)) !== openShiftMinor(String(to));
    const how = isOtherMinor
      ? ' HyperShift allows no boot pool a lower minor, so the agent deletes it, and the engine creates it again.'
      : '';
    return `Nodes go back from OpenShift ${String(from)} to ${String(to)}.${how}`;
  });

const nodesStayBehind: Check = ({ sides: { old, now } }) => {
  const controlPlane = now.controlPlaneRelease;
  if (!controlPlane || controlPlane === old.controlPlaneRelease) return [];
  const releases = [...now.classes.keys()].flatMap((name) => now.getBootInputs(name)?.pool ?? []).map(bootPoolRelease);
  const behind = [...new Set(releases)].filter((release) => isNewerRelease(controlPlane, release));
  if (!behind.length) return [];
  return [
    `The control plane goes to ${controlPlane}, and nodes stay on ${listSome(behind)}. Either nodes.release or a class's annotation pins them, or the upgrade had not finished when it was imported.`,
  ];
};

const budgetIsClosed: Check = ({ pools, sides: { old, now } }) =>
  pools
    .filter(
      ({ name, fate }) =>
        fate !== 'kept' && fate !== 'removed' && isAlwaysClosed((now.pools.get(name) ?? old.pools.get(name))?.spec),
    )
    .map(
      ({ name }) =>
        `The pool ${name} has a disruption budget of 0. Its nodes are marked as drifted, and stay until that budget is lifted.`,
    );

const classLeaves: Check = ({ sides: { old, now } }) =>
  [...old.classes.keys()]
    .filter((name) => name !== DEFAULT_CLASS && !now.classes.has(name))
    .map(
      (name) =>
        `The class ${name} leaves the fleet. It stays in the guest for as long as any pool or node uses it, a tenant's too.`,
    );

const nameIsTaken: Check = ({ sides: { old, now } }, { pools = [] }) =>
  pools
    .filter(({ name, retiringSince }) => now.pools.has(name) && !old.pools.has(name) && !retiringSince)
    .map(
      ({ name }) =>
        `The tenant has a pool ${name} already. The agent leaves it as it is, and the cluster will not be Ready. Choose another name.`,
    );

const CHECKS: Partial<Record<Notice['kind'], Check>> = {
  'iam-policy': needsNewPolicy,
  'feature-gate': gatesTurnOn,
  'release-goes-back': releaseGoesBack,
  'nodes-stay-behind': nodesStayBehind,
  'closed-budget': budgetIsClosed,
  'class-stays': classLeaves,
  'name-taken': nameIsTaken,
};

export function findNotices(plan: ClusterPlan, prices: Prices, live: LivePools = {}): Notice[] {
  const { sides } = plan;
  if (!sides) return [];
  const notices = Object.entries(CHECKS).flatMap(([kind, check]) =>
    check({ ...plan, sides }, live).map((message) => ({ kind: kind as Notice['kind'], message })),
  );
  return [...notices, ...findCostNotices(sides, prices)];
}
