apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter
  namespace: clusters-staging
spec:
  groups:
    - name: hcp-karpenter
      rules:
        - alert: HcpKarpenterManagementUnreachable
          annotations:
            description: See the section HcpKarpenterManagementUnreachable in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpentermanagementunreachable
            summary: The agent in {{ $labels.namespace }} cannot use the management cluster, so its status is out of date.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="ManagementReachable"}) == 1
          for: 5m
          labels:
            severity: critical
        - alert: HcpKarpenterConfigInvalid
          annotations:
            description: See the section HcpKarpenterConfigInvalid in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterconfiginvalid
            summary: The agent in {{ $labels.namespace }} cannot use its config.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="ConfigValid"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterStandingDown
          annotations:
            description: See the section HcpKarpenterStandingDown in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterstandingdown
            summary: Our Karpenter in {{ $labels.namespace }} is stopped, for the built-in one or until a hand-over.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="Active", reason=~"BuiltInKarpenter|AutoNodeLeftovers|Adopting"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterGuestUnreachable
          annotations:
            description: See the section HcpKarpenterGuestUnreachable in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterguestunreachable
            summary: The agent in {{ $labels.namespace }} cannot reach its guest.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="GuestReachable"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterBundleNotApplied
          annotations:
            description: See the section HcpKarpenterBundleNotApplied in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterbundlenotapplied
            summary: The guest of {{ $labels.namespace }} does not have what Git says.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="BundleApplied"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterAccessBroken
          annotations:
            description: See the section HcpKarpenterAccessBroken in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenteraccessbroken
            summary: Karpenter in {{ $labels.namespace }} has no working tokens.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="AccessCurrent"}) == 1
          for: 10m
          labels:
            severity: critical
        - alert: HcpKarpenterBootDataInvalid
          annotations:
            description: See the section HcpKarpenterBootDataInvalid in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterbootdatainvalid
            summary: The boot data of {{ $labels.namespace }} cannot be used, or is no longer renewed.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="BootDataValid"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterClassesNotCurrent
          annotations:
            description: See the section HcpKarpenterClassesNotCurrent in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterclassesnotcurrent
            summary: The agent in {{ $labels.namespace }} cannot keep the boot data on a class.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="NodeClassesCurrent"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterDown
          annotations:
            description: See the section HcpKarpenterDown in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterdown
            summary: Karpenter in {{ $labels.namespace }} is not working.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="KarpenterAvailable"}) == 1
          for: 10m
          labels:
            severity: critical
        - alert: HcpKarpenterNodePoolsNotReady
          annotations:
            description: See the section HcpKarpenterNodePoolsNotReady in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenternodepoolsnotready
            summary: A pool or class of the fleet cannot launch nodes in {{ $labels.namespace }}.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="NodePoolsReady"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterSubnetsNotPublished
          annotations:
            description: See the section HcpKarpenterSubnetsNotPublished in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpentersubnetsnotpublished
            summary: The agent in {{ $labels.namespace }} cannot publish the subnets for PrivateLink.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="SubnetsPublished"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterWorkloadRegressed
          annotations:
            description: See the section HcpKarpenterWorkloadRegressed in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterworkloadregressed
            summary: A workload does not run on the new nodes of {{ $labels.namespace }}. The old nodes are pinned.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="ReplacementHealthy", reason=~"WorkloadRegressed|NodesNotInitializing"}) == 1
          for: 1m
          labels:
            severity: critical
        - alert: HcpKarpenterReplacementStalled
          annotations:
            description: See the section HcpKarpenterReplacementStalled in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterreplacementstalled
            summary: The replacement of nodes in {{ $labels.namespace }} has stopped, and nothing shows that the change is at fault.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="ReplacementHealthy", reason=~"WorkloadInDoubt|NoRoomForPods|NodeNotTaken|ReplacementOverdue|RequestFailed"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterHeldTooLong
          annotations:
            description: See the section HcpKarpenterHeldTooLong in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterheldtoolong
            summary: "{{ $labels.namespace }} has been on hold for 8 hours, and gets no change meanwhile."
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="Active", reason=~"OnHold"}) == 1
          for: 8h
          labels:
            severity: warning
        - alert: HcpKarpenterNodesNotJoining
          annotations:
            description: See the section HcpKarpenterNodesNotJoining in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenternodesnotjoining
            summary: New nodes of {{ $labels.namespace }} fail to launch or to join.
          expr: max by (namespace) (hcp_karpenter_condition_failed{type="NodesJoining"}) == 1
          for: 3m
          labels:
            severity: critical
        - alert: HcpKarpenterPoolAtLimit
          annotations:
            description: See the section HcpKarpenterPoolAtLimit in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterpoolatlimit
            summary: A pool in {{ $labels.namespace }} is at its limit, and launches no more nodes.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="LimitReached"}) == 1
          for: 30m
          labels:
            severity: info
        - alert: HcpKarpenterClusterAtLimit
          annotations:
            description: See the section HcpKarpenterClusterAtLimit in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterclusteratlimit
            summary: The cluster in {{ $labels.namespace }} is at its limit, and launches no more nodes.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="ClusterLimitReached"}) == 1
          for: 5m
          labels:
            severity: warning
        - alert: HcpKarpenterNodesNotReady
          annotations:
            description: See the section HcpKarpenterNodesNotReady in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenternodesnotready
            summary: Karpenter nodes of {{ $labels.namespace }} are not Ready, or have never initialized.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="NodesNotReady"}) == 1
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterNoCapacity
          annotations:
            description: See the section HcpKarpenterNoCapacity in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenternocapacity
            summary: EC2 has no capacity for a pool in {{ $labels.namespace }}.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="InsufficientCapacity"}) == 1
          for: 30m
          labels:
            severity: info
        - alert: HcpKarpenterDriftOld
          annotations:
            description: See the section HcpKarpenterDriftOld in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterdriftold
            summary: Nodes of {{ $labels.namespace }} have been drifted for over a day.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="DriftOld"}) == 1
          for: 30m
          labels:
            severity: info
        - alert: HcpKarpenterNodeStuck
          annotations:
            description: See the section HcpKarpenterNodeStuck in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenternodestuck
            summary: A node of {{ $labels.namespace }} does not finish draining.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="NodesStuck"}) == 1
          for: 30m
          labels:
            severity: info
        - alert: HcpKarpenterRetirementStalled
          annotations:
            description: See the section HcpKarpenterRetirementStalled in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterretirementstalled
            summary: A pool that has left the fleet cannot be emptied in {{ $labels.namespace }}.
          expr: max by (namespace) (hcp_karpenter_condition_warning{reason="RetirementStalled"}) == 1
          for: 1h
          labels:
            severity: warning
        - alert: HcpKarpenterTokenStale
          annotations:
            description: See the section HcpKarpenterTokenStale in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpentertokenstale
            summary: The ignition token in the classes of {{ $labels.namespace }} is over 7 hours old. At 11, new nodes cannot join.
          expr: time() - max by (namespace) (hcp_karpenter_token_issued_timestamp_seconds > 0) > 7 * 3600
          for: 5m
          labels:
            severity: critical
        - alert: HcpKarpenterAgentNotReady
          annotations:
            description: See the section HcpKarpenterAgentNotReady in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenteragentnotready
            summary: The agent in {{ $labels.namespace }} is down, or not ready for a reason that no other alert names.
          expr: max by (namespace) (hcp_karpenter_ready) == 0 unless max by (namespace) (hcp_karpenter_condition_failed{type!="CSRsHandled"}) == 1 unless max by (namespace) (hcp_karpenter_csrs_waiting) > 0 unless max by (namespace) (hcp_karpenter_mode{mode=~"held|paused|draining|deleting"}) == 1 or max by (namespace) (up{container="agent", pod=~"hcp-karpenter-operator-.*"}) == 0
          for: 15m
          labels:
            severity: warning
        - alert: HcpKarpenterCSRsWaiting
          annotations:
            description: See the section HcpKarpenterCSRsWaiting in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpentercsrswaiting
            summary: Karpenter nodes of {{ $labels.namespace }} are waiting for their certificates.
          expr: max by (namespace) (hcp_karpenter_csrs_waiting) > 0 unless max by (namespace) (hcp_karpenter_condition_failed{type="NodesJoining"}) == 1
          for: 10m
          labels:
            severity: warning
        - alert: HcpKarpenterTeardownStuck
          annotations:
            description: See the section HcpKarpenterTeardownStuck in hcp-karpenter's docs/troubleshooting.md.
            runbook_url: docs/troubleshooting.md#hcpkarpenterteardownstuck
            summary: The teardown in {{ $labels.namespace }} has run for over 15 minutes.
          expr: time() - max by (namespace) (hcp_karpenter_teardown_started_timestamp_seconds > 0) > 900
          for: 1m
          labels:
            severity: warning
