apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    grafana_dashboard: "1"
  name: hcp-karpenter-dashboard
  namespace: hypershift
data:
  hcp-karpenter.json: |
    {
      "uid": "hcp-karpenter",
      "title": "hcp-karpenter",
      "schemaVersion": 39,
      "refresh": "1m",
      "time": {
        "from": "now-12h",
        "to": "now"
      },
      "templating": {
        "list": [
          {
            "name": "datasource",
            "type": "datasource",
            "query": "prometheus"
          },
          {
            "name": "ring",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(hcp_karpenter_cluster_info, ring)",
            "refresh": 2,
            "multi": true,
            "includeAll": true,
            "allValue": ".*"
          },
          {
            "name": "cluster",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(hcp_karpenter_cluster_info{ring=~\"$ring\"}, hosted_cluster)",
            "refresh": 2,
            "multi": true,
            "includeAll": true,
            "allValue": ".*"
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "timeseries",
          "title": "Ready clusters by ring",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 0,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "percentunit",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{ring}}",
              "expr": "avg by (ring) (max by (namespace) (hcp_karpenter_ready) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 2,
          "type": "timeseries",
          "title": "Failed conditions",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 0,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{hosted_cluster}}: {{type}} ({{reason}})",
              "expr": "(max by (namespace, type, reason) (hcp_karpenter_condition_failed) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 3,
          "type": "timeseries",
          "title": "Nodes",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 8,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{ring}}",
              "expr": "sum by (ring) (max by (namespace) (hcp_karpenter_nodes) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            },
            {
              "refId": "B",
              "legendFormat": "{{ring}}, launching",
              "expr": "sum by (ring) (max by (namespace, pool) (hcp_karpenter_pool_nodes{state=\"launching\"}) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 4,
          "type": "timeseries",
          "title": "Drifted nodes",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 8,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{ring}}",
              "expr": "sum by (ring) (max by (namespace, pool) (hcp_karpenter_pool_nodes{state=\"drifted\"}) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 5,
          "type": "timeseries",
          "title": "Age of the oldest ignition tokens, which die at 11 hours",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 16,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{hosted_cluster}}",
              "expr": "topk(10, time() - (max by (namespace) (hcp_karpenter_token_issued_timestamp_seconds > 0) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"})))"
            }
          ]
        },
        {
          "id": 6,
          "type": "timeseries",
          "title": "Time from claim to Node",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 16,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{ring}}, median",
              "expr": "histogram_quantile(0.5, sum by (le, ring) (max by (namespace, le) (increase(hcp_karpenter_node_join_seconds_bucket[1h])) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"})))"
            },
            {
              "refId": "B",
              "legendFormat": "{{ring}}, 95%",
              "expr": "histogram_quantile(0.95, sum by (le, ring) (max by (namespace, le) (increase(hcp_karpenter_node_join_seconds_bucket[1h])) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"})))"
            }
          ]
        },
        {
          "id": 7,
          "type": "timeseries",
          "title": "Warnings",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 24,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{hosted_cluster}}: {{reason}}",
              "expr": "(max by (namespace, reason) (hcp_karpenter_condition_warning) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Pods that Karpenter cannot place (from Karpenter 1.1)",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 24,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{hosted_cluster}}",
              "expr": "(max by (namespace) (karpenter_scheduler_unschedulable_pods_count) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Nodes disrupted in an hour",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 32,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{reason}}",
              "expr": "sum by (reason) (max by (namespace, reason) (sum by (namespace, reason) (increase(karpenter_nodeclaims_disrupted_total[1h]))) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Karpenter's estimate of the cost of an hour (from Karpenter 1.10)",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 32,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "currencyUSD",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "legendFormat": "{{ring}}",
              "expr": "sum by (ring) (max by (namespace, nodepool) (karpenter_nodepools_cost_total) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, hcp_karpenter_cluster_info{ring=~\"$ring\", hosted_cluster=~\"$cluster\"}))"
            }
          ]
        }
      ]
    }
