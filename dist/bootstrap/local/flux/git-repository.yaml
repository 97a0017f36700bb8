apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
  namespace: flux-system
spec:
  ignore: |
    /clusters/*
    !/clusters/local/
    /bootstrap/*
    !/bootstrap/local/
  interval: 1m
  ref:
    branch: rendered
  url: https://git.example.com/platform/fleet.git
