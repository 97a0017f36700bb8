// When Karpenter counts a node as drifted, and how many nodes a pool lets go. These rules are written from Karpenter's
// types and from how it was seen to behave. They share nothing with the source, so that they can disagree with it.
import { createHash } from 'node:crypto';

const HASHED_CLASS_FIELDS = [
  ...[
    'userData',
    'amiFamily',
    'role',
    'instanceProfile',
    'tags',
    'kubelet',
    'blockDeviceMappings',
    'metadataOptions',
    'context',
  ],
  ...['associatePublicIPAddress', 'instanceStorePolicy', 'detailedMonitoring', 'cpuOptions', 'connectionTracking'],
  ...['networkInterfaces', 'placementGroupSelector'],
];

/** Karpenter hashes lists as sets, and leaves out what is empty. */
function unordered(value) {
  if (Array.isArray(value))
    return value.length ? value.map((item) => JSON.stringify(unordered(item))).sort() : undefined;
  if (value?.constructor !== Object) return value;
  const entries = Object.entries(value)
    .map(([key, inner]) => [key, unordered(inner)])
    .filter(([, inner]) => inner !== undefined);
  return entries.length ? entries.sort() : undefined;
}

export const digest = (value) =>
  createHash('sha1')
    .update(String(JSON.stringify(unordered(value))))
    .digest('hex')
    .slice(0, 12);

export const classHash = ({ spec }) =>
  digest(Object.fromEntries(HASHED_CLASS_FIELDS.map((field) => [field, spec[field]])));

export const poolHash = ({ spec: { template } }) =>
  digest({ ...template, spec: { expireAfter: '720h', ...template.spec, requirements: undefined } });

const OPERATORS = {
  In: (label, values) => values.includes(label),
  NotIn: (label, values) => !values.includes(label),
  Exists: (label) => label !== undefined,
  DoesNotExist: (label) => label === undefined,
  Gt: (label, [bound]) => Number(label) > Number(bound),
  Lt: (label, [bound]) => Number(label) < Number(bound),
};

export const meetsRequirements = (labels, pool) =>
  pool.spec.template.spec.requirements.every(({ key, operator, values }) => OPERATORS[operator](labels[key], values));

/** How many of a pool's nodes may be disrupted for drift at a time. A budget with a schedule counts as not in force. */
export function driftBudget(pool, nodes) {
  const limits = (pool.spec.disruption?.budgets ?? [{ nodes: '10%' }])
    .filter(({ reasons = ['Drifted'], schedule }) => reasons.includes('Drifted') && !schedule)
    .map(({ nodes: limit }) => (limit.endsWith('%') ? Math.ceil((nodes * parseInt(limit)) / 100) : Number(limit)));
  return Math.min(nodes, ...limits);
}

export const NODE_CPUS = 2;

/**
 * How many more nodes a pool's `limits.cpu` lets it launch. Claims that are leaving do not count, and those without an
 * instance do. For a replacement, the node that would go is left out of `claims`.
 */
export function roomIn({ metadata, spec }, claims) {
  const own = claims.filter(
    (claim) => claim.metadata.labels?.['karpenter.sh/nodepool'] === metadata.name && !claim.metadata.deletionTimestamp,
  );
  return Math.max(Math.floor(Number(spec.limits?.cpu ?? Infinity) / NODE_CPUS) - own.length, 0);
}
