apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata:
  name: staging
  namespace: clusters
  labels: { ring: canary }
  annotations:
    hcp-karpenter.dev/role-arn: arn:aws:iam::111122223333:role/staging-h8w2c-karpenter
spec:
  infraID: staging-h8w2c
  issuerURL: https://oidc.example.com/staging-h8w2c
  release:
    image: quay.io/openshift-release-dev/ocp-release:4.21.2-multi
  platform:
    type: AWS
    aws:
      region: eu-central-1
      resourceTags:
        - { key: team, value: staging }
