import { PRODUCT } from '../contract/names.ts';
import { MANAGED, Verbatim, type Part } from './part.ts';

const alert = (name: string, expr: string, wait: string, severity: string, summary: string): object => ({
  alert: name,
  expr,
  for: wait,
  labels: { severity },
  annotations: { summary, description: `See the section ${name} in hcp-karpenter's docs/troubleshooting.md.` },
});

const each = (series: string): string => `max by (namespace) (${series})`;
const HERE = '{{ $labels.namespace }}';

const RULES = [
  // HyperShift rotates the token every 5.5 hours, and a token dies after 11.
  alert(
    'HcpKarpenterTokenStale',
    `time() - ${each('hcp_karpenter_token_issued_timestamp_seconds > 0')} > 7 * 3600`,
    '5m',
    'critical',
    `The ignition token in the classes of ${HERE} is over 7 hours old. At 11, new nodes cannot join.`,
  ),
  alert(
    'HcpKarpenterAgentNotReady',
    `${each('hcp_karpenter_ready')} == 0 unless ${each('hcp_karpenter_mode{mode=~"paused|teardown"}')} == 1 or ${each('up{container="agent", pod=~"hcp-karpenter-operator-.*"}')} == 0`,
    '15m',
    'warning',
    `The agent in ${HERE} is down or not ready.`,
  ),
  alert(
    'HcpKarpenterCSRsWaiting',
    `${each('hcp_karpenter_csrs_waiting')} > 0`,
    '10m',
    'warning',
    `Karpenter nodes of ${HERE} are waiting for their certificates.`,
  ),
  alert(
    'HcpKarpenterTeardownStuck',
    `time() - ${each('hcp_karpenter_teardown_started_timestamp_seconds > 0')} > 900`,
    '1m',
    'warning',
    `The teardown in ${HERE} has run for over 15 minutes.`,
  ),
  // The agent goes away with its cluster, so the alert has to outlast the series.
  alert(
    'HcpKarpenterInstancesLeaked',
    `${each('max_over_time(hcp_karpenter_leaked_instances[6h])')} > 0`,
    '0m',
    'critical',
    `The teardown in ${HERE} left EC2 instances running.`,
  ),
];

/** The alerts of one management cluster. */
export function addAlerts(part: Part, namespace: string): void {
  new Verbatim(part, {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PrometheusRule',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: { groups: [{ name: PRODUCT, rules: RULES }] },
  });
}
