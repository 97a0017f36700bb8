apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-taint
  namespace: clusters
data:
  config: |
    apiVersion: machineconfiguration.openshift.io/v1
    kind: KubeletConfig
    metadata:
      name: hcp-karpenter-taint
    spec:
      kubeletConfig:
        registerWithTaints:
          - effect: NoExecute
            key: karpenter.sh/unregistered
            value: "true"
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter
  namespace: clusters
spec:
  arch: amd64
  clusterName: staging
  config:
    - name: staging-karpenter-taint
  management:
    upgradeType: Replace
  platform:
    aws:
      instanceType: m5.large
      subnet:
        filters:
          - name: tag:kubernetes.io/cluster/staging-h8w2c
            values:
              - owned
              - shared
    type: AWS
  release:
    image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
  replicas: 0
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-arm64
  namespace: clusters
spec:
  arch: arm64
  clusterName: staging
  config:
    - name: staging-karpenter-taint
  management:
    upgradeType: Replace
  platform:
    aws:
      instanceType: m6g.large
      subnet:
        filters:
          - name: tag:kubernetes.io/cluster/staging-h8w2c
            values:
              - owned
              - shared
    type: AWS
  release:
    image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
  replicas: 0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-boot-pools
  namespace: clusters
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-boot-pools
  namespace: clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: staging-karpenter-boot-pools
subjects:
  - kind: ServiceAccount
    name: hcp-karpenter-operator
    namespace: clusters-staging
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-operator
  namespace: clusters
rules:
  - apiGroups:
      - hypershift.openshift.io
    resourceNames:
      - staging-karpenter
      - staging-karpenter-arm64
      - staging-karpenter-probe-amd64
      - staging-karpenter-probe-arm64
    resources:
      - nodepools
    verbs:
      - get
      - list
      - watch
      - delete
  - apiGroups:
      - rbac.authorization.k8s.io
    resourceNames:
      - staging-karpenter-boot-pools
    resources:
      - roles
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-leaks
    resources:
      - configmaps
    verbs:
      - create
      - patch
  - apiGroups:
      - monitoring.coreos.com
    resourceNames:
      - hcp-karpenter-leaks-staging-h8w2c
    resources:
      - prometheusrules
    verbs:
      - create
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: staging-h8w2c
    velero.io/exclude-from-backup: "true"
  name: staging-karpenter-operator
  namespace: clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: staging-karpenter-operator
subjects:
  - kind: ServiceAccount
    name: hcp-karpenter-operator
    namespace: clusters-staging
