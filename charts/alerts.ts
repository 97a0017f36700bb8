import { PRODUCT } from '../contract/names.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

interface Alert {
  readonly alert: string;
  readonly expr: string;
  readonly for: string;
  readonly severity: 'warning' | 'critical';
  readonly summary: string;
}

function toRule({ severity, summary, ...rule }: Alert): object {
  const description = `See the section ${rule.alert} in hcp-karpenter's docs/troubleshooting.md.`;
  return { ...rule, labels: { severity }, annotations: { summary, description } };
}

const perNamespace = (series: string): string => `max by (namespace) (${series})`;
const NAMESPACE = '{{ $labels.namespace }}';

const ALERTS: Alert[] = [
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
    expr: `${perNamespace('hcp_karpenter_ready')} == 0 unless ${perNamespace('hcp_karpenter_mode{mode=~"paused|teardown"}')} == 1 or ${perNamespace('up{container="agent", pod=~"hcp-karpenter-operator-.*"}')} == 0`,
    for: '15m',
    severity: 'warning',
    summary: `The agent in ${NAMESPACE} is down or not ready.`,
  },
  {
    alert: 'HcpKarpenterCSRsWaiting',
    expr: `${perNamespace('hcp_karpenter_csrs_waiting')} > 0`,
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
  // The agent goes away with its cluster, so the alert has to outlast the series.
  {
    alert: 'HcpKarpenterInstancesLeaked',
    expr: `${perNamespace('max_over_time(hcp_karpenter_leaked_instances[6h])')} > 0`,
    for: '0m',
    severity: 'critical',
    summary: `The teardown in ${NAMESPACE} left EC2 instances running.`,
  },
];

/** The alerts of one management cluster. */
export function addAlerts(file: ManifestFile, namespace: string): void {
  new Verbatim(file, {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PrometheusRule',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: { groups: [{ name: PRODUCT, rules: ALERTS.map(toRule) }] },
  });
}
