import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export const registry = new Registry();

const options = (
  name: string,
  help: string,
  labelNames: string[],
): { name: string; help: string; labelNames: string[]; registers: Registry[] } => ({
  name: `hcp_karpenter_${name}`,
  help,
  labelNames,
  registers: [registry],
});
const gauge = (name: string, help: string, ...labels: string[]): Gauge => new Gauge(options(name, help, labels));
const counter = (name: string, help: string, ...labels: string[]): Counter =>
  new Counter(options(`${name}_total`, help, labels));

export const metrics = {
  info: gauge('info', "The agent's version.", 'version'),
  clusterInfo: gauge('cluster_info', "The cluster's name and ring.", 'hosted_cluster', 'ring'),
  ready: gauge('ready', '1 if every condition is true.'),
  mode: gauge('mode', '1 for the mode that the agent is in.', 'mode'),
  condition: gauge('condition', '1 if the condition is true.', 'type'),
  conditionFailed: gauge('condition_failed', '1 for each condition that is false, with its reason.', 'type', 'reason'),
  conditionWarning: gauge(
    'condition_warning',
    '1 for each condition that is true and has a remedy, with its reason.',
    'type',
    'reason',
  ),
  reconciles: counter('reconciles', 'Passes of each reconciler.', 'reconciler', 'result'),
  bundleWrites: counter('bundle_writes', 'Guest objects applied and pruned.', 'action'),
  accessRenewals: counter('access_renewals', "Renewals of Karpenter's tokens."),
  classPatches: counter('class_patches', 'Writes to EC2NodeClasses.', 'cause'),
  claimPatches: counter('claim_patches', 'Writes to NodeClaims that keep a rotation from drifting them.'),
  rotationsWaiting: gauge('rotations_waiting', 'Classes whose token rotation is postponed.'),
  tokenIssued: gauge(
    'token_issued_timestamp_seconds',
    'When the ignition token in the classes was issued; 0 if there is none.',
  ),
  csrsApproved: counter('csrs_approved', 'Approved certificate requests.', 'type'),
  csrsWaiting: gauge('csrs_waiting', "Pending certificate requests that may be from Karpenter's nodes."),
  subnets: gauge('published_subnets', 'Subnets published for PrivateLink.'),
  teardownStarted: gauge('teardown_started_timestamp_seconds', 'When the unfinished teardown began; else 0.'),
  leaked: gauge('leaked_instances', 'Instances that a teardown left running.'),
  nodes: gauge('nodes', 'Nodes that Karpenter manages.'),
  nodeClaims: gauge('node_claims', 'NodeClaims.'),
  poolNodes: gauge('pool_nodes', "A pool's nodes, and how many are drifted or launching.", 'pool', 'state'),
  joinSeconds: new Histogram({
    ...options('node_join_seconds', 'The time from the creation of a NodeClaim to its Node.', []),
    buckets: [60, 120, 180, 240, 300, 420, 600, 900],
  }),
  vcpus: gauge('vcpus', 'vCPUs of the NodeClaims that have a Node.'),
};

new Gauge({
  name: 'process_resident_memory_bytes',
  help: 'Resident memory.',
  registers: [registry],
  collect() {
    this.set(process.memoryUsage.rss());
  },
});
