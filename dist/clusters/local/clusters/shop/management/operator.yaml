apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-operator
  namespace: clusters-shop
data:
  config.json: |
    {
      "cluster": "clusters/shop",
      "controlPlaneRelease": "4.21.2",
      "format": 5,
      "infraID": "shop-b4t7n",
      "karpenterVersion": "1.14.1",
      "labels": {
        "ring": "stable"
      },
      "monitoring": true,
      "platform": {
        "credentials": "agent",
        "hostedControlPlane": "shop",
        "nodePools": [
          {
            "architecture": "amd64",
            "name": "shop-karpenter"
          }
        ],
        "type": "hosted"
      },
      "policy": {
        "allowPublicIP": false,
        "requireEncryption": true,
        "requireIMDSv2": true
      },
      "region": "us-east-1",
      "release": "4.21.2",
      "replacement": {
        "guard": true,
        "readySeconds": 300,
        "settleSeconds": 60
      },
      "ring": "stable",
      "roleARN": "arn:aws:iam::111122223333:role/shop-b4t7n-karpenter",
      "rotation": {
        "maxWaitSeconds": 600,
        "preserveNodes": true
      },
      "state": "active",
      "teardown": {
        "deadlineSeconds": 1800,
        "unreachableSeconds": 120
      }
    }
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-status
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
  name: hcp-karpenter-operator
  namespace: clusters-shop
rules:
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-operator
      - hcp-karpenter-guest
      - hcp-karpenter-probe
      - hcp-karpenter-rollout
      - hcp-karpenter-hold
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-status
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - apps
    resourceNames:
      - karpenter-operator
      - karpenter
      - hcp-karpenter
      - hcp-karpenter-operator
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resourceNames:
      - hcp-karpenter
    resources:
      - deployments/scale
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
  - apiGroups:
      - ""
    resourceNames:
      - hcp-karpenter-access
    resources:
      - secrets
    verbs:
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resourceNames:
      - karpenter-subnets
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machinedeployments
      - clusters
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - infrastructure.cluster.x-k8s.io
    resources:
      - awsmachinetemplates
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resourceNames:
      - shop-b4t7n-kubeconfig
      - hcp-karpenter-access
    resources:
      - secrets
    verbs:
      - list
      - watch
  - apiGroups:
      - hypershift.openshift.io
    resourceNames:
      - shop
    resources:
      - hostedcontrolplanes
    verbs:
      - get
      - list
      - watch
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
  name: hcp-karpenter-operator
  namespace: clusters-shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcp-karpenter-operator
subjects:
  - kind: ServiceAccount
    name: hcp-karpenter-operator
    namespace: clusters-shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-operator
  namespace: clusters-shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    app.kubernetes.io/name: hcp-karpenter-operator
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-operator
  namespace: clusters-shop
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hcp-karpenter-operator
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
        hypershift.openshift.io/release-image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
      labels:
        app.kubernetes.io/name: hcp-karpenter-operator
        hypershift.openshift.io/control-plane-component: hcp-karpenter-operator
        hypershift.openshift.io/hosted-control-plane: clusters-shop
        hypershift.openshift.io/need-management-kas-access: "true"
        velero.io/exclude-from-backup: "true"
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - preference:
                matchExpressions:
                  - key: hypershift.openshift.io/control-plane
                    operator: In
                    values:
                      - "true"
              weight: 50
            - preference:
                matchExpressions:
                  - key: hypershift.openshift.io/cluster
                    operator: In
                    values:
                      - clusters-shop
              weight: 100
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - podAffinityTerm:
                labelSelector:
                  matchLabels:
                    hypershift.openshift.io/hosted-control-plane: clusters-shop
                topologyKey: kubernetes.io/hostname
              weight: 100
      automountServiceAccountToken: true
      containers:
        - args:
            - agent
            - --namespace
            - clusters-shop
          env:
            - name: NODE_OPTIONS
              value: --max-semi-space-size=1 --v8-pool-size=1
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: MALLOC_MMAP_THRESHOLD_
              value: "32768"
            - name: MALLOC_TRIM_THRESHOLD_
              value: "65536"
          image: registry.example.com/hcp-karpenter:0.3.0
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
          name: agent
          ports:
            - containerPort: 8080
              name: metrics
            - containerPort: 8081
              name: health
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 30
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - mountPath: /tmp
              name: tmp
      imagePullSecrets:
        - name: pull-secret
      priorityClassName: hypershift-control-plane
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: hcp-karpenter-operator
      tolerations:
        - effect: NoSchedule
          key: hypershift.openshift.io/control-plane
          operator: Equal
          value: "true"
        - effect: NoSchedule
          key: hypershift.openshift.io/cluster
          operator: Equal
          value: clusters-shop
      volumes:
        - emptyDir: {}
          name: tmp
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-operator
  namespace: clusters-shop
spec:
  podMetricsEndpoints:
    - interval: 30s
      metricRelabelings:
        - action: drop
          regex: karpenter_cloudprovider_instance_type_.*
          sourceLabels:
            - __name__
      path: /metrics
      port: metrics
  selector:
    matchLabels:
      app.kubernetes.io/name: hcp-karpenter-operator
