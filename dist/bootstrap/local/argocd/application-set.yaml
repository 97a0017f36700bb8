apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-local
  namespace: openshift-gitops
spec:
  generators:
    - git:
        files:
          - path: clusters/local/*/*/hcp-karpenter.json
        repoURL: https://git.example.com/platform/fleet.git
        revision: rendered
  goTemplate: true
  goTemplateOptions:
    - missingkey=error
  template:
    metadata:
      annotations:
        argocd.argoproj.io/manifest-generate-paths: "."
      labels:
        app.kubernetes.io/managed-by: hcp-karpenter
      name: "{{ .cluster.application }}"
    spec:
      destination:
        namespace: "{{ .cluster.namespace }}"
        server: https://kubernetes.default.svc
      project: hcp-karpenter-local
      source:
        name: attempt-{{ mod (div (now | unixEpoch | atoi) 600) 2 }}
        path: "{{ .path.path }}"
        repoURL: https://git.example.com/platform/fleet.git
        targetRevision: rendered
      syncPolicy:
        automated:
          prune: true
          selfHeal: true
        retry:
          backoff:
            duration: 5s
            factor: 2
            maxDuration: 1m
          limit: 3
        syncOptions:
          - ServerSideApply=true
