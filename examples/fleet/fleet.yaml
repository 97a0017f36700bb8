apiVersion: hcp-karpenter.dev/v1alpha1
kind: Fleet
spec:
  gitops:
    repoURL: https://git.example.com/platform/fleet.git
    branch: rendered
    argocd: { namespace: openshift-gitops }
    flux: { namespace: flux-system }
  defaults:
    images:
      agent: registry.example.com/hcp-karpenter:${VERSION}
    karpenter:
      version: 1.14.1
    nodes:
      edition: 3
  overrides:
    - match:
        labels: { ring: canary }
      settings:
        nodes: { architectures: [amd64, arm64] }
        # The pool graviton-spot needs the queue.
        karpenter: { logLevel: debug, interruptionQueue: '${CLUSTER_NAME}' }
