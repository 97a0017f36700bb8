apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - management/node-pools.yaml
  - management/operator.yaml
  - management/karpenter.yaml
configMapGenerator:
  - name: hcp-karpenter-guest
    namespace: clusters-shop
    files:
      - guest/crds.yaml
      - guest/access.yaml
      - guest/node-classes.yaml
      - guest/node-pools.yaml
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/managed-by: hcp-karpenter
        hcp-karpenter.dev/infra-id: shop-b4t7n
      annotations:
        kustomize.toolkit.fluxcd.io/substitute: disabled
