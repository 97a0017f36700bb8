apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
  namespace: hypershift
spec:
  groups:
    - name: hcp-karpenter
      rules:
        - alert: HcpKarpenterTokenStale
          annotations:
            description: See the section HcpKarpenterTokenStale in hcp-karpenter's docs/troubleshooting.md.
            summary: The ignition token in the classes of {{ $labels.namespace }} is over 7 hours old. At 11, new nodes cannot join.
          expr: time() - max by (namespace) (hcp_karpenter_token_issued_timestamp_seconds > 0) > 7 * 3600
          for: 5m
          labels:
            severity: critical
        - alert: HcpKarpenterAgentNotReady
          annotations:
            description: See the section HcpKarpenterAgentNotReady in hcp-karpenter's docs/troubleshooting.md.
            summary: The agent in {{ $labels.namespace }} is down or not ready.
          expr: max by (namespace) (hcp_karpenter_ready) == 0 unless max by (namespace) (hcp_karpenter_mode{mode=~"paused|teardown"}) == 1 or max by (namespace) (up{container="agent", pod=~"hcp-karpenter-operator-.*"}) == 0
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterCSRsWaiting
          annotations:
            description: See the section HcpKarpenterCSRsWaiting in hcp-karpenter's docs/troubleshooting.md.
            summary: Karpenter nodes of {{ $labels.namespace }} are waiting for their certificates.
          expr: max by (namespace) (hcp_karpenter_csrs_waiting) > 0
          for: 10m
          labels:
            severity: warning
        - alert: HcpKarpenterTeardownStuck
          annotations:
            description: See the section HcpKarpenterTeardownStuck in hcp-karpenter's docs/troubleshooting.md.
            summary: The teardown in {{ $labels.namespace }} has run for over 15 minutes.
          expr: time() - max by (namespace) (hcp_karpenter_teardown_started_timestamp_seconds > 0) > 900
          for: 1m
          labels:
            severity: warning
        - alert: HcpKarpenterInstancesLeaked
          annotations:
            description: See the section HcpKarpenterInstancesLeaked in hcp-karpenter's docs/troubleshooting.md.
            summary: The teardown in {{ $labels.namespace }} left EC2 instances running.
          expr: max by (namespace) (max_over_time(hcp_karpenter_leaked_instances[6h])) > 0
          for: 0m
          labels:
            severity: critical
