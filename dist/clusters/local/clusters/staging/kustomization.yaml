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
    namespace: clusters-staging
    files:
      - guest/crds.yaml
      - guest/access.yaml
      - guest/node-classes.yaml
      - guest/node-pools.yaml
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/managed-by: hcp-karpenter
        hcp-karpenter.dev/infra-id: staging-h8w2c
        velero.io/exclude-from-backup: "true"
      annotations:
        kustomize.toolkit.fluxcd.io/substitute: disabled
        hcp-karpenter.dev/files: crds.yaml=b7960e268b22a33e6c4b,access.yaml=b92dbb57b5fdd2cd75fe,node-classes.yaml=826ecdb6c36931f30cfb,node-pools.yaml=ef5b546a0dd90afd90b4
transformers:
  - |
    apiVersion: builtin
    kind: AnnotationsTransformer
    metadata:
      name: revision
    annotations:
      hcp-karpenter.dev/revision: r-5d775379c608b60f9423
    fieldSpecs:
      - path: metadata/annotations
        create: true
