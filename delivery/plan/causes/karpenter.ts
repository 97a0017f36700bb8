// Which changes to Karpenter's own container may make it see its nodes otherwise.
import { omit, sameJson, valueAt, type JsonObject } from '../../../core/base/json.ts';
import { isSameImage, karpenterVersionInTag, parseImage } from '../../../core/contract/image.ts';
import { NAMES } from '../../../core/contract/names.ts';
import { getCapabilities, DEFAULT_VERSION } from '../../../core/karpenter/releases.ts';
import type { NodeSetup, Sides } from '../node-setup.ts';
import { changeAt, changedPaths, type Effect, type FieldChange } from './cause.ts';

/** Variables that bear on how Karpenter logs, connects and batches, and not on which nodes it keeps. */
const HARMLESS_VARIABLES = [
  /^(LOG_|METRICS_PORT$|HEALTH_PROBE_PORT$|ENABLE_PROFILING$|GO[A-Z]+$|MEMORY_LIMIT$|CPU_REQUESTS$|TZ$)/,
  /^(KUBECONFIG$|KUBE_CLIENT_|SYSTEM_NAMESPACE$|LEADER_ELECTION_|DISABLE_WEBHOOK$|CLUSTER_ENDPOINT$)/,
  /^(HTTPS?_PROXY$|NO_PROXY$|SSL_CERT_|AWS_(?!REGION$|DEFAULT_REGION$))/i,
  /^(BATCH_(MAX|IDLE)_DURATION|INTERRUPTION_QUEUE|DISABLE_DRY_RUN|DISABLE_CLUSTER_STATE_OBSERVABILITY)$/,
];

/** Turning these on only lets the fleet use another kind of object or field. */
const ENABLING_GATES = ['StaticCapacity', 'CapacityBuffer', 'NodeOverlay'];

/** The fields of a container that say where and with what means it runs. */
const HARMLESS_FIELDS = [
  ...['name', 'ports', 'resources', 'securityContext', 'volumeMounts', 'imagePullPolicy', 'terminationMessagePolicy'],
  ...['livenessProbe', 'readinessProbe', 'startupProbe', 'lifecycle'],
];

const mayReplace = (change: FieldChange): Effect[] => [{ ...change, fate: 'may be replaced' }];

/** Karpenter's variables by name. One that comes from a Secret or a ConfigMap has that reference as its value. */
export function readVariables(setup: NodeSetup): JsonObject {
  const { env = [] } = setup.getContainer(NAMES.karpenter) as { env?: JsonObject[] };
  return Object.fromEntries(env.map(({ name, value, valueFrom }) => [String(name), value ?? valueFrom]));
}

/** The gates that the variable FEATURE_GATES sets, by name. */
export const parseGates = (value: unknown): Record<string, string | undefined> =>
  Object.fromEntries(
    (typeof value === 'string' ? value.split(',') : []).map((pair) => pair.trim().split('=') as [string, string]),
  );

function gateEffects({ from, to }: FieldChange): Effect[] {
  const old = parseGates(from);
  const now = parseGates(to);
  return changedPaths(old, now, [], 1)
    .map((path) => changeAt(old, now, path))
    .filter((change) => !(ENABLING_GATES.includes(change.field) && change.from !== 'true'))
    .flatMap((change) => mayReplace({ ...change, field: `the feature gate ${change.field}` }));
}

function variableEffects({ old, now }: Sides): Effect[] {
  const before = readVariables(old);
  const after = readVariables(now);
  const { hashesCa } = getCapabilities(now.config?.karpenterVersion ?? DEFAULT_VERSION);
  return changedPaths(before, after, [], 1).flatMap((path): Effect[] => {
    const name = String(path[0]);
    const change = { ...changeAt(before, after, path), field: `the variable ${name}` };
    if (name === 'FEATURE_GATES' || name === 'AWS_FEATURE_GATES') return gateEffects(change);
    if (name === 'CLUSTER_CA_BUNDLE') return hashesCa ? [{ ...change, fate: 'replaced' }] : [];
    // A new infraID is named as a cause of its own.
    if (name === 'CLUSTER_NAME')
      return old.config?.infraID === now.config?.infraID ? [{ ...change, fate: 'removed' }] : [];
    return HARMLESS_VARIABLES.some((pattern) => pattern.test(name)) ? [] : mayReplace(change);
  });
}

/** Another build may hash classes otherwise. Only a step between two releases of one repository is known not to. */
function imageEffects({ old, now }: Sides): Effect[] {
  const from = old.getImage(NAMES.karpenter) ?? '';
  const to = now.getImage(NAMES.karpenter) ?? '';
  const [before, after] = [old, now].map(({ config }) => config?.karpenterVersion);
  const isUpgrade =
    before !== after &&
    parseImage(from).repository === parseImage(to).repository &&
    karpenterVersionInTag(from) === before &&
    karpenterVersionInTag(to) === after;
  return isSameImage(from, to) || isUpgrade ? [] : mayReplace({ field: 'image', from, to });
}

export function karpenterEffects(sides: Sides): Effect[] {
  if (sides.hasSameDeployments) return [];
  const before = sides.old.getContainer(NAMES.karpenter);
  const after = sides.now.getContainer(NAMES.karpenter);
  if (!valueAt(before, ['image']) || sameJson(before, after)) return [];
  const unknownPart = (container: JsonObject): JsonObject =>
    omit(container, (field) => [...HARMLESS_FIELDS, 'env', 'image'].includes(field));
  const others = changedPaths(unknownPart(before), unknownPart(after), [], 1);
  return [
    ...imageEffects(sides),
    ...variableEffects(sides),
    ...others.flatMap((path) => mayReplace(changeAt(before, after, path))),
  ];
}
