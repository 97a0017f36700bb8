apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter-credentials
  namespace: clusters-shop
stringData:
  credentials: |
    [default]
    role_arn = arn:aws:iam::111122223333:role/shop-b4t7n-karpenter
    web_identity_token_file = /var/run/secrets/openshift/serviceaccount/token
    sts_regional_endpoints = regional
    region = us-east-1
type: Opaque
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
  name: hcp-karpenter
  namespace: clusters-shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
    app.kubernetes.io/name: hcp-karpenter
    hcp-karpenter.dev/infra-id: shop-b4t7n
    velero.io/exclude-from-backup: "true"
  name: hcp-karpenter
  namespace: clusters-shop
spec:
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hcp-karpenter
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
        hcp-karpenter.dev/credentials-hash: 55e5ea78
        hypershift.openshift.io/release-image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
      labels:
        app.kubernetes.io/name: hcp-karpenter
        hypershift.openshift.io/control-plane-component: hcp-karpenter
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
      automountServiceAccountToken: false
      containers:
        - env:
            - name: CLUSTER_NAME
              value: shop-b4t7n
            - name: CLUSTER_ENDPOINT
              value: https://kube-apiserver:6443
            - name: CLUSTER_CA_BUNDLE
              value: dW51c2Vk
            - name: AWS_REGION
              value: us-east-1
            - name: LOG_LEVEL
              value: info
            - name: METRICS_PORT
              value: "8080"
            - name: HEALTH_PROBE_PORT
              value: "8081"
            - name: LEADER_ELECTION_NAMESPACE
              value: kube-system
            - name: AWS_CONFIG_FILE
              value: /etc/karpenter/aws/credentials
            - name: AWS_SHARED_CREDENTIALS_FILE
              value: /etc/karpenter/aws/credentials
            - name: AWS_SDK_LOAD_CONFIG
              value: "true"
            - name: AWS_EC2_METADATA_DISABLED
              value: "true"
            - name: KUBECONFIG
              value: /etc/karpenter/guest/kubeconfig
          image: public.ecr.aws/karpenter/controller:1.14.1
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
          name: karpenter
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
              cpu: 100m
              memory: 512Mi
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
            - mountPath: /etc/karpenter/aws
              name: aws
              readOnly: true
            - mountPath: /etc/karpenter/guest
              name: guest
              readOnly: true
            - mountPath: /var/run/secrets/openshift/serviceaccount
              name: web-identity
              readOnly: true
            - mountPath: /tmp
              name: tmp
      imagePullSecrets:
        - name: pull-secret
      priorityClassName: hypershift-control-plane
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: hcp-karpenter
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
        - name: aws
          secret:
            secretName: hcp-karpenter-credentials
        - name: guest
          secret:
            items:
              - key: kubeconfig
                path: kubeconfig
              - key: guest-token
                path: guest-token
            secretName: hcp-karpenter-access
        - name: web-identity
          secret:
            items:
              - key: token
                path: token
            secretName: hcp-karpenter-access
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
  name: hcp-karpenter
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
      app.kubernetes.io/name: hcp-karpenter
