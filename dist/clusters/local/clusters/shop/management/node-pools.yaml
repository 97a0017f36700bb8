apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter-taint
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
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter
  namespace: clusters
spec:
  arch: amd64
  clusterName: shop
  config:
    - name: shop-karpenter-taint
  management:
    upgradeType: Replace
  platform:
    aws:
      instanceType: m5.large
      subnet:
        filters:
          - name: tag:kubernetes.io/cluster/shop-b4t7n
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
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter-boot-pools
  namespace: clusters
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter-boot-pools
  namespace: clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop-karpenter-boot-pools
subjects:
  - kind: ServiceAccount
    name: hcp-karpenter-operator
    namespace: clusters-shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter-operator
  namespace: clusters
rules:
  - apiGroups:
      - hypershift.openshift.io
    resourceNames:
      - shop-karpenter
      - shop-karpenter-probe-amd64
      - shop-karpenter-probe-arm64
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
      - shop-karpenter-boot-pools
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
      - hcp-karpenter-leaks-shop-b4t7n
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
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: shop-karpenter-operator
  namespace: clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop-karpenter-operator
subjects:
  - kind: ServiceAccount
    name: hcp-karpenter-operator
    namespace: clusters-shop
