import { constant } from '../core/base/json.ts';
import { PRODUCT } from '../core/contract/names.ts';
import { listFaults, type WarningReason } from '../core/contract/reasons.ts';
import type { ConditionType } from '../core/contract/status.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

interface Alert {
  readonly alert: string;
  readonly expr: string;
  readonly for: string;
  /** `info` is for what is often a tenant's own trouble, and pages nobody. */
  readonly severity: 'info' | 'warning' | 'critical';
  readonly summary: string;
}

/** The page lies in the package. A patch can point the alerts to where a team keeps it. */
const RUNBOOK = 'docs/troubleshooting.md';

function toRule({ severity, summary, ...rule }: Alert): object {
  const description = `See the section ${rule.alert} in hcp-karpenter's docs/troubleshooting.md.`;
  const runbook = `${RUNBOOK}#${rule.alert.toLowerCase()}`;
  return { ...rule, labels: { severity }, annotations: { summary, description, runbook_url: runbook } };
}

const perNamespace = (series: string): string => `max by (namespace) (${series})`;
const NAMESPACE = '{{ $labels.namespace }}';

const FAILED = 'hcp_karpenter_condition_failed';

/** An alert for each condition that has no alert of its own below. Each fires while its condition is False. */
const CONDITION_ALERTS: (Omit<Alert, 'expr'> & { condition: ConditionType; reason?: string })[] = [
  {
    condition: 'ManagementReachable',
    alert: 'HcpKarpenterManagementUnreachable',
    for: '5m',
    severity: 'critical',
    summary: `The agent in ${NAMESPACE} cannot use the management cluster, so its status is out of date.`,
  },
  {
    condition: 'ConfigValid',
    alert: 'HcpKarpenterConfigInvalid',
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} cannot use its config.`,
  },
  {
    condition: 'Active',
    reason: 'BuiltInKarpenter|AutoNodeLeftovers|Adopting',
    alert: 'HcpKarpenterStandingDown',
    for: '15m',
    severity: 'warning',
    summary: `Our Karpenter in ${NAMESPACE} is stopped, for the built-in one or until a hand-over.`,
  },
  {
    condition: 'GuestReachable',
    alert: 'HcpKarpenterGuestUnreachable',
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} cannot reach its guest.`,
  },
  {
    condition: 'BundleApplied',
    alert: 'HcpKarpenterBundleNotApplied',
    for: '15m',
    severity: 'warning',
    summary: `The guest of ${NAMESPACE} does not have what Git says.`,
  },
  {
    condition: 'AccessCurrent',
    alert: 'HcpKarpenterAccessBroken',
    for: '10m',
    severity: 'critical',
    summary: `Karpenter in ${NAMESPACE} has no working tokens.`,
  },
  {
    condition: 'BootDataValid',
    alert: 'HcpKarpenterBootDataInvalid',
    for: '15m',
    severity: 'warning',
    summary: `The boot data of ${NAMESPACE} cannot be used, or is no longer renewed.`,
  },
  {
    condition: 'NodeClassesCurrent',
    alert: 'HcpKarpenterClassesNotCurrent',
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} cannot keep the boot data on a class.`,
  },
  {
    condition: 'KarpenterAvailable',
    alert: 'HcpKarpenterDown',
    for: '10m',
    severity: 'critical',
    summary: `Karpenter in ${NAMESPACE} is not working.`,
  },
  {
    condition: 'NodePoolsReady',
    alert: 'HcpKarpenterNodePoolsNotReady',
    for: '15m',
    severity: 'warning',
    summary: `A pool or class of the fleet cannot launch nodes in ${NAMESPACE}.`,
  },
  {
    condition: 'SubnetsPublished',
    alert: 'HcpKarpenterSubnetsNotPublished',
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} cannot publish the subnets for PrivateLink.`,
  },
  {
    condition: 'ReplacementHealthy',
    reason: listFaults('ReplacementHealthy', true).join('|'),
    alert: 'HcpKarpenterWorkloadRegressed',
    for: '1m',
    severity: 'critical',
    summary: `A workload does not run on the new nodes of ${NAMESPACE}. The old nodes are pinned.`,
  },
  {
    condition: 'ReplacementHealthy',
    reason: [...listFaults('ReplacementHealthy', false), ...listFaults('Any', false)].join('|'),
    alert: 'HcpKarpenterReplacementStalled',
    for: '15m',
    severity: 'warning',
    summary: `The replacement of nodes in ${NAMESPACE} has stopped, and nothing shows that the change is at fault.`,
  },
  {
    condition: 'Active',
    reason: 'OnHold',
    alert: 'HcpKarpenterHeldTooLong',
    for: '8h',
    severity: 'warning',
    summary: `${NAMESPACE} has been on hold for 8 hours, and gets no change meanwhile.`,
  },
  // A claim that cannot launch is deleted after 5 minutes, so a longer wait might never end.
  {
    condition: 'NodesJoining',
    alert: 'HcpKarpenterNodesNotJoining',
    for: '3m',
    severity: 'critical',
    summary: `New nodes of ${NAMESPACE} fail to launch or to join.`,
  },
];

function conditionAlert({ condition, reason, ...alert }: (typeof CONDITION_ALERTS)[number]): Alert {
  const matchers = reason ? `type="${condition}", reason=~"${reason}"` : `type="${condition}"`;
  return { ...alert, expr: `${perNamespace(`${FAILED}{${matchers}}`)} == 1` };
}

const warningAlert = (alert: string, reason: WarningReason, summary: string): Alert => ({
  alert,
  expr: `${perNamespace(`hcp_karpenter_condition_warning{reason="${reason}"}`)} == 1`,
  for: '30m',
  severity: 'info',
  summary,
});

const ALERTS: Alert[] = [
  ...CONDITION_ALERTS.map(conditionAlert),
  warningAlert(
    'HcpKarpenterPoolAtLimit',
    'LimitReached',
    `A pool in ${NAMESPACE} is at its limit, and launches no more nodes.`,
  ),
  {
    ...warningAlert(
      'HcpKarpenterClusterAtLimit',
      'ClusterLimitReached',
      `The cluster in ${NAMESPACE} is at its limit, and launches no more nodes.`,
    ),
    for: '5m',
    severity: 'warning',
  },
  {
    ...warningAlert(
      'HcpKarpenterNodesNotReady',
      'NodesNotReady',
      `Karpenter nodes of ${NAMESPACE} are not Ready, or have never initialized.`,
    ),
    for: '15m',
    severity: 'warning',
  },
  warningAlert('HcpKarpenterNoCapacity', 'InsufficientCapacity', `EC2 has no capacity for a pool in ${NAMESPACE}.`),
  warningAlert('HcpKarpenterDriftOld', 'DriftOld', `Nodes of ${NAMESPACE} have been drifted for over a day.`),
  warningAlert('HcpKarpenterNodeStuck', 'NodesStuck', `A node of ${NAMESPACE} does not finish draining.`),
  {
    alert: 'HcpKarpenterRetirementStalled',
    expr: `${perNamespace('hcp_karpenter_condition_warning{reason="RetirementStalled"}')} == 1`,
    for: '1h',
    severity: 'warning',
    summary: `A pool that has left the fleet cannot be emptied in ${NAMESPACE}.`,
  },
  // HyperShift rotates the token every 5.5 hours, and a token dies after 11.
  {
    alert: 'HcpKarpenterTokenStale',
    expr: `time() - ${perNamespace('hcp_karpenter_token_issued_timestamp_seconds > 0')} > 7 * 3600`,
    for: '5m',
    severity: 'critical',
    summary: `The ignition token in the classes of ${NAMESPACE} is over 7 hours old. At 11, new nodes cannot join.`,
  },
  {
    alert: 'HcpKarpenterAgentNotReady',
    expr: `${perNamespace('hcp_karpenter_ready')} == 0 unless ${perNamespace(`${FAILED}{type!="CSRsHandled"}`)} == 1 unless ${perNamespace('hcp_karpenter_csrs_waiting')} > 0 unless ${perNamespace('hcp_karpenter_mode{mode=~"held|paused|draining|deleting"}')} == 1 or ${perNamespace('up{container="agent", pod=~"hcp-karpenter-operator-.*"}')} == 0`,
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} is down, or not ready for a reason that no other alert names.`,
  },
  {
    alert: 'HcpKarpenterCSRsWaiting',
    expr: `${perNamespace('hcp_karpenter_csrs_waiting')} > 0 unless ${perNamespace(`${FAILED}{type="NodesJoining"}`)} == 1`,
    for: '10m',
    severity: 'warning',
    summary: `Karpenter nodes of ${NAMESPACE} are waiting for their certificates.`,
  },
  {
    alert: 'HcpKarpenterTeardownStuck',
    expr: `time() - ${perNamespace('hcp_karpenter_teardown_started_timestamp_seconds > 0')} > 900`,
    for: '1m',
    severity: 'warning',
    summary: `The teardown in ${NAMESPACE} has run for over 15 minutes.`,
  },
];

const SPEC = constant({ groups: [{ name: PRODUCT, rules: ALERTS.map(toRule) }] });

/** OpenShift's monitoring confines a rule to the series of its own namespace, unless it is told otherwise for that namespace. */
export function addAlerts(file: ManifestFile, namespace: string): void {
  new Verbatim(file, {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PrometheusRule',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: SPEC,
  });
}
