apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-reader
rules:
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-operator
      - hcp-karpenter-status
      - hcp-karpenter-leaks
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resourceNames:
      - hcp-karpenter-operator
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - rbac.authorization.k8s.io
    resourceNames:
      - hcp-karpenter-operator
    resources:
      - rolebindings
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - hypershift.openshift.io
    resources:
      - hostedclusters
      - nodepools
    verbs:
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-doctor
rules:
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-operator
      - hcp-karpenter-status
      - hcp-karpenter-leaks
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
      - secrets
      - serviceaccounts
    verbs:
      - get
  - apiGroups:
      - apps
    resources:
      - deployments
    verbs:
      - get
  - apiGroups:
      - apps
    resourceNames:
      - hcp-karpenter-operator
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - rbac.authorization.k8s.io
    resources:
      - roles
      - rolebindings
    verbs:
      - get
  - apiGroups:
      - monitoring.coreos.com
    resources:
      - podmonitors
      - prometheusrules
    verbs:
      - get
  - apiGroups:
      - hypershift.openshift.io
    resources:
      - hostedcontrolplanes
      - nodepools
    verbs:
      - get
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-holder
rules:
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-operator
      - hcp-karpenter-status
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resourceNames:
      - hcp-karpenter-operator
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-hold
    resources:
      - configmaps
    verbs:
      - get
      - create
      - update
      - patch
      - delete
