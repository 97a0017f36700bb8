apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata:
  name: shop
  namespace: clusters
  labels: { ring: stable }
  annotations:
    hcp-karpenter.dev/role-arn: arn:aws:iam::111122223333:role/shop-b4t7n-karpenter
spec:
  infraID: shop-b4t7n
  issuerURL: https://oidc.example.com/shop-b4t7n
  release:
    image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
  platform:
    type: AWS
    aws:
      region: us-east-1
      resourceTags:
        - { key: team, value: shop }
