apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-rollout
  namespace: clusters-staging
