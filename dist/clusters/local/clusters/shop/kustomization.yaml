apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - management/node-pools.yaml
  - management/operator.yaml
  - management/rollout.yaml
  - management/karpenter.yaml
  - management/alerts.yaml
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
        velero.io/exclude-from-backup: "true"
      annotations:
        kustomize.toolkit.fluxcd.io/substitute: disabled
        hcp-karpenter.dev/files: crds.yaml=b7960e268b22a33e6c4b,access.yaml=b92dbb57b5fdd2cd75fe,node-classes.yaml=194fa09615ea416445c7,node-pools.yaml=be5f5c29c63ac1e0be3a
transformers:
  - |
    apiVersion: builtin
    kind: AnnotationsTransformer
    metadata:
      name: revision
    annotations:
      hcp-karpenter.dev/revision: r-7067f0961722f482c1f3
    fieldSpecs:
      - path: metadata/annotations
        create: true
