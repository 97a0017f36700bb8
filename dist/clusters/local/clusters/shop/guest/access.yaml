apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: karpenter
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
rules:
  - apiGroups:
      - karpenter.sh
    resources:
      - nodepools
      - nodepools/status
      - nodeclaims
      - nodeclaims/status
    verbs:
      - get
      - list
      - watch
      - update
      - patch
  - apiGroups:
      - karpenter.sh
    resources:
      - nodeclaims
    verbs:
      - create
      - delete
  - apiGroups:
      - karpenter.sh
    resources:
      - nodepools/finalizers
      - nodeclaims/finalizers
    verbs:
      - update
  - apiGroups:
      - karpenter.k8s.aws
    resources:
      - ec2nodeclasses
      - ec2nodeclasses/status
    verbs:
      - get
      - list
      - watch
      - update
      - patch
  - apiGroups:
      - ""
    resources:
      - pods
      - nodes
      - namespaces
      - persistentvolumes
      - persistentvolumeclaims
      - replicationcontrollers
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - update
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - delete
  - apiGroups:
      - ""
    resources:
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
      - get
      - list
      - watch
  - apiGroups:
      - storage.k8s.io
    resources:
      - storageclasses
      - csinodes
      - volumeattachments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - daemonsets
      - deployments
      - replicasets
      - statefulsets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - karpenter.sh
    resources:
      - nodeoverlays
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - karpenter.sh
    resources:
      - nodeoverlays/status
    verbs:
      - update
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcp-karpenter
subjects:
  - kind: ServiceAccount
    name: karpenter
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
  namespace: kube-system
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - watch
      - create
  - apiGroups:
      - coordination.k8s.io
    resourceNames:
      - karpenter-leader-election
    resources:
      - leases
    verbs:
      - update
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcp-karpenter
subjects:
  - kind: ServiceAccount
    name: karpenter
    namespace: kube-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-tenant-ec2nodeclasses
spec:
  failurePolicy: Fail
  matchConditions:
    - expression: has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
      name: spec-is-new
    - expression: "!(request.userInfo.username in [\"hcp-karpenter:agent\",\"system:serviceaccount:kube-system:karpenter\",\"system:hosted-cluster-config\"]) && !('system:masters' in request.userInfo.groups && has(request.options.fieldManager) && request.options.fieldManager.startsWith('hcp-karpenter'))"
      name: not-the-platform
  matchConstraints:
    resourceRules:
      - apiGroups:
          - karpenter.k8s.aws
        apiVersions:
          - "*"
        operations:
          - CREATE
        resources:
          - ec2nodeclasses
        scope: "*"
      - apiGroups:
          - karpenter.k8s.aws
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - ec2nodeclasses
        scope: "*"
  validations:
    - expression: object.spec.?metadataOptions.?httpTokens.orValue('required') == 'required'
      message: "By the platform's policy: Nodes have to require IMDSv2. Set spec.metadataOptions.httpTokens to required."
      reason: Forbidden
    - expression: size(object.spec.?blockDeviceMappings.orValue([])) > 0 && object.spec.blockDeviceMappings.all(d, d.?ebs.?encrypted.orValue(false))
      message: "By the platform's policy: Volumes have to be encrypted. List the root volume, /dev/xvda, in spec.blockDeviceMappings, and give every volume ebs.encrypted: true."
      reason: Forbidden
    - expression: "!object.spec.?associatePublicIPAddress.orValue(false)"
      message: "By the platform's policy: Nodes may have no public address. Set spec.associatePublicIPAddress to false."
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-tenant-ec2nodeclasses
spec:
  policyName: hcp-karpenter-tenant-ec2nodeclasses
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-boot-data
spec:
  failurePolicy: Fail
  matchConditions:
    - expression: "!(request.userInfo.username in [\"hcp-karpenter:agent\",\"system:serviceaccount:kube-system:karpenter\",\"system:hosted-cluster-config\"])"
      name: someone-else
    - expression: "!has(oldObject.metadata.deletionTimestamp)"
      name: not-being-deleted
    - expression: has(oldObject.spec)
      name: has-a-spec
  matchConstraints:
    resourceRules:
      - apiGroups:
          - karpenter.k8s.aws
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - ec2nodeclasses
        scope: "*"
  validations:
    - expression: "has(oldObject.spec.userData) ? has(object.spec) && has(object.spec.userData) && object.spec.userData == oldObject.spec.userData : !has(object.spec) || !has(object.spec.userData)"
      message: hcp-karpenter keeps spec.userData current. Leave userData, amiFamily, amiSelectorTerms out of your manifest, and apply it rather than replace it.
      reason: Forbidden
    - expression: "has(oldObject.spec.amiFamily) ? has(object.spec) && has(object.spec.amiFamily) && object.spec.amiFamily == oldObject.spec.amiFamily : !has(object.spec) || !has(object.spec.amiFamily)"
      message: hcp-karpenter keeps spec.amiFamily current. Leave userData, amiFamily, amiSelectorTerms out of your manifest, and apply it rather than replace it.
      reason: Forbidden
    - expression: "has(oldObject.spec.amiSelectorTerms) ? has(object.spec) && has(object.spec.amiSelectorTerms) && object.spec.amiSelectorTerms == oldObject.spec.amiSelectorTerms : !has(object.spec) || !has(object.spec.amiSelectorTerms)"
      message: hcp-karpenter keeps spec.amiSelectorTerms current. Leave userData, amiFamily, amiSelectorTerms out of your manifest, and apply it rather than replace it.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: hcp-karpenter-boot-data
spec:
  policyName: hcp-karpenter-boot-data
  validationActions:
    - Deny
