apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: karpenter-shop-f4ea3563
  namespace: flux-system
spec:
  interval: 10m
  path: ./clusters/local/clusters/shop
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: hcp-karpenter
