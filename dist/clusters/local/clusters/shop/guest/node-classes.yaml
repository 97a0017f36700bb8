apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: default
spec:
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        encrypted: true
        volumeSize: 120Gi
        volumeType: gp3
      rootVolume: true
  instanceProfile: shop-b4t7n-worker
  kubelet:
    kubeReserved:
      cpu: "0"
      ephemeral-storage: "0"
      memory: "0"
    maxPods: 250
    systemReserved:
      cpu: 500m
      ephemeral-storage: 1Gi
      memory: 1Gi
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: shop-b4t7n
    - name: shop-b4t7n-default-sg
  subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: shop-b4t7n
    - tags:
        kubernetes.io/cluster/shop-b4t7n: "*"
        kubernetes.io/role/internal-elb: "1"
  tags:
    team: shop
