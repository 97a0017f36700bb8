apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-rollout
  namespace: clusters-shop
