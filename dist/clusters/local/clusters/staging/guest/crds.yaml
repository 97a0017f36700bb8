apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
      - karpenter
    kind: EC2NodeClass
    listKind: EC2NodeClassList
    plural: ec2nodeclasses
    shortNames:
      - ec2nc
      - ec2ncs
    singular: ec2nodeclass
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        - jsonPath: .spec.role
          name: Role
          priority: 1
          type: string
      name: v1
      schema:
        openAPIV3Schema:
          description: How Karpenter launches an EC2 instance.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                amiFamily:
                  description: Kept current by the hcp-karpenter agent. Leave it out.
                  enum:
                    - AL2
                    - AL2023
                    - Bottlerocket
                    - Custom
                    - Windows2019
                    - Windows2022
                    - Windows2025
                  type: string
                amiSelectorTerms:
                  description: Kept current by the hcp-karpenter agent. Leave it out.
                  items:
                    properties:
                      alias:
                        maxLength: 30
                        type: string
                        x-kubernetes-validations:
                          - message: an alias is FAMILY@VERSION, with a family from ['al2', 'al2023', 'bottlerocket', 'windows2019', 'windows2022', 'windows2025']
                            rule: self.matches('^(al2|al2023|bottlerocket|windows2019|windows2022|windows2025)@.+$')
                          - message: a Windows alias takes only the version latest
                            rule: "!self.startsWith('windows') || self.matches('^[^@]*@latest(@|$)')"
                      id:
                        pattern: ami-[0-9a-z]+
                        type: string
                      name:
                        type: string
                      owner:
                        type: string
                      ssmParameter:
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        type: object
                        x-kubernetes-validations:
                          - message: a tag needs both a key and a value
                            rule: "!self.exists(k, k == '' || self[k] == '')"
                    type: object
                  maxItems: 30
                  minItems: 1
                  type: array
                  x-kubernetes-validations:
                    - message: each term needs one of tags, id, name, alias, ssmParameter
                      rule: self.all(t, has(t.tags) || has(t.id) || has(t.name) || has(t.alias) || has(t.ssmParameter))
                    - message: a term with id cannot also have alias, tags, name, owner
                      rule: self.all(t, !has(t.id) || !(has(t.alias) || has(t.tags) || has(t.name) || has(t.owner)))
                    - message: a term with alias cannot also have id, tags, name, owner
                      rule: self.all(t, !has(t.alias) || !(has(t.id) || has(t.tags) || has(t.name) || has(t.owner)))
                    - message: an alias must be the only term
                      rule: size(self) == 1 || self.all(t, !has(t.alias))
                associatePublicIPAddress:
                  description: Whether instances get a public address. Unset, the subnet's setting decides.
                  type: boolean
                blockDeviceMappings:
                  description: The disks of an instance.
                  items:
                    properties:
                      deviceName:
                        description: The device's path. The root volume is /dev/xvda.
                        type: string
                      ebs:
                        description: The EBS volume behind the device.
                        properties:
                          deleteOnTermination:
                            description: Whether the volume goes with its instance.
                            type: boolean
                          encrypted:
                            description: Whether the volume is encrypted.
                            type: boolean
                          iops:
                            description: Provisioned operations a second, for gp3, io1 and io2.
                            format: int64
                            type: integer
                          kmsKeyID:
                            description: The key that encrypts the volume.
                            type: string
                          snapshotID:
                            description: The snapshot that the volume starts from.
                            type: string
                          throughput:
                            description: Provisioned MiB a second, for gp3.
                            format: int64
                            type: integer
                          volumeInitializationRate:
                            description: How fast the snapshot is read, in MiB a second.
                            format: int32
                            maximum: 300
                            minimum: 100
                            type: integer
                          volumeSize:
                            description: The size, such as 120Gi.
                            pattern: ^((?:[1-9][0-9]{0,3}|[1-4][0-9]{4}|[5][0-8][0-9]{3}|59000)Gi|(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|[6][0-3][0-9]{3}|64000)G|([1-9]||[1-5][0-7]|58)Ti|([1-9]||[1-5][0-9]|6[0-3]|64)T)$
                            type: string
                          volumeType:
                            description: The EBS volume type.
                            enum:
                              - standard
                              - io1
                              - io2
                              - gp2
                              - sc1
                              - st1
                              - gp3
                            type: string
                        type: object
                        x-kubernetes-validations:
                          - message: a volume needs a volumeSize or a snapshotID
                            rule: has(self.volumeSize) || has(self.snapshotID)
                          - message: volumeInitializationRate needs a snapshotID
                            rule: "has(self.volumeInitializationRate) ? has(self.snapshotID) && size(self.snapshotID) > 0 : true"
                      rootVolume:
                        description: Whether this volume's size counts as the node's ephemeral storage.
                        type: boolean
                    type: object
                  maxItems: 50
                  type: array
                  x-kubernetes-validations:
                    - message: only one device can be the root volume
                      rule: size(self.filter(d, has(d.rootVolume) && d.rootVolume)) < 2
                capacityReservationSelectorTerms:
                  description: The capacity reservations to launch into.
                  items:
                    properties:
                      id:
                        pattern: ^cr-[0-9a-z]+$
                        type: string
                      instanceMatchCriteria:
                        enum:
                          - open
                          - targeted
                        type: string
                      ownerID:
                        pattern: ^[0-9]{12}$
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        maxProperties: 20
                        type: object
                        x-kubernetes-validations:
                          - message: a tag needs both a key and a value
                            rule: "!self.exists(k, k == '' || self[k] == '')"
                    type: object
                  maxItems: 30
                  type: array
                  x-kubernetes-validations:
                    - message: each term needs one of tags, id, instanceMatchCriteria
                      rule: self.all(t, has(t.tags) || has(t.id) || has(t.instanceMatchCriteria))
                    - message: a term with id cannot also have tags, ownerID, instanceMatchCriteria
                      rule: self.exists(t, !has(t.id) || !(has(t.tags) || has(t.ownerID) || has(t.instanceMatchCriteria)))
                connectionTracking:
                  description: How long the security groups remember an idle connection, in seconds.
                  properties:
                    tcpEstablishedTimeout:
                      format: int32
                      maximum: 432000
                      minimum: 60
                      type: integer
                    udpStreamTimeout:
                      format: int32
                      maximum: 180
                      minimum: 60
                      type: integer
                    udpTimeout:
                      format: int32
                      maximum: 60
                      minimum: 30
                      type: integer
                  type: object
                  x-kubernetes-validations:
                    - message: set at least one time-out
                      rule: has(self.udpTimeout) || has(self.udpStreamTimeout) || has(self.tcpEstablishedTimeout)
                context:
                  description: A value that AWS may have given you for EC2 Fleet requests.
                  type: string
                cpuOptions:
                  description: Processor features of the instance.
                  properties:
                    nestedVirtualization:
                      enum:
                        - enabled
                        - disabled
                      type: string
                  type: object
                detailedMonitoring:
                  description: Whether CloudWatch gets metrics every minute.
                  type: boolean
                instanceProfile:
                  description: An existing instance profile. Set this or role.
                  type: string
                  x-kubernetes-validations:
                    - message: must not be empty
                      rule: size(self) > 0
                instanceStorePolicy:
                  description: RAID0 counts the instance's local disks as ephemeral storage. It does not set them up.
                  enum:
                    - RAID0
                  type: string
                ipPrefixCount:
                  description: How many IPv4 prefixes the first network interface gets.
                  format: int32
                  minimum: 0
                  type: integer
                kubelet:
                  description: What the scheduler assumes of the kubelet. On a class that is not from the fleet, it does not configure the node.
                  properties:
                    clusterDNS:
                      description: The addresses of the pods' DNS servers.
                      items:
                        type: string
                      type: array
                    cpuCFSQuota:
                      description: Whether CPU limits are enforced.
                      type: boolean
                    evictionHard:
                      additionalProperties:
                        pattern: ^((\d{1,2}(\.\d{1,2})?|100(\.0{1,2})?)%||(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?)$
                        type: string
                      description: "By signal: the level at which pods are evicted at once."
                      type: object
                      x-kubernetes-validations:
                        - message: the keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                          rule: self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                    evictionMaxPodGracePeriod:
                      description: The most seconds that a pod gets in a soft eviction.
                      format: int32
                      type: integer
                    evictionSoft:
                      additionalProperties:
                        pattern: ^((\d{1,2}(\.\d{1,2})?|100(\.0{1,2})?)%||(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?)$
                        type: string
                      description: "By signal: the level at which pods are evicted after a grace period."
                      type: object
                      x-kubernetes-validations:
                        - message: the keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                          rule: self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                    evictionSoftGracePeriod:
                      additionalProperties:
                        type: string
                      description: "By signal: how long a soft level may be passed."
                      type: object
                      x-kubernetes-validations:
                        - message: the keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                          rule: self.all(k, k in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                    imageGCHighThresholdPercent:
                      description: The disk use at which images are removed.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    imageGCLowThresholdPercent:
                      description: The disk use at which that stops.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    kubeReserved:
                      additionalProperties:
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        type: string
                      description: Resources set aside for the kubelet and the runtime.
                      type: object
                      x-kubernetes-validations:
                        - message: the keys are cpu, memory, ephemeral-storage, pid
                          rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                        - message: a reservation cannot be negative
                          rule: "!self.exists(k, self[k].startsWith('-'))"
                    maxPods:
                      description: The most pods on a node.
                      format: int32
                      minimum: 0
                      type: integer
                    podsPerCore:
                      description: The most pods for each core.
                      format: int32
                      minimum: 0
                      type: integer
                    systemReserved:
                      additionalProperties:
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        type: string
                      description: Resources set aside for the operating system.
                      type: object
                      x-kubernetes-validations:
                        - message: the keys are cpu, memory, ephemeral-storage, pid
                          rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                        - message: a reservation cannot be negative
                          rule: "!self.exists(k, self[k].startsWith('-'))"
                  type: object
                  x-kubernetes-validations:
                    - message: imageGCLowThresholdPercent must be below imageGCHighThresholdPercent
                      rule: "!has(self.imageGCLowThresholdPercent) || !has(self.imageGCHighThresholdPercent) || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent"
                    - message: each key of evictionSoft must also be in evictionSoftGracePeriod
                      rule: "!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod) && k in self.evictionSoftGracePeriod)"
                    - message: each key of evictionSoftGracePeriod must also be in evictionSoft
                      rule: "!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k, has(self.evictionSoft) && k in self.evictionSoft)"
                metadataOptions:
                  default:
                    httpEndpoint: enabled
                    httpProtocolIPv6: disabled
                    httpPutResponseHopLimit: 1
                    httpTokens: required
                  description: How the instance metadata service may be used.
                  properties:
                    httpEndpoint:
                      default: enabled
                      description: Whether the service answers at all.
                      enum:
                        - enabled
                        - disabled
                      type: string
                    httpProtocolIPv6:
                      default: disabled
                      description: Whether it answers over IPv6.
                      enum:
                        - enabled
                        - disabled
                      type: string
                    httpPutResponseHopLimit:
                      default: 1
                      description: How many hops a token may travel. With 1, only pods on the host network get one.
                      format: int64
                      maximum: 64
                      minimum: 1
                      type: integer
                    httpTokens:
                      default: required
                      description: required allows only IMDSv2.
                      enum:
                        - required
                        - optional
                      type: string
                  type: object
                networkInterfaces:
                  description: The network interfaces to launch with.
                  items:
                    properties:
                      deviceIndex:
                        format: int32
                        minimum: 0
                        type: integer
                      interfaceType:
                        enum:
                          - interface
                          - efa-only
                        type: string
                      networkCardIndex:
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                      - deviceIndex
                      - interfaceType
                      - networkCardIndex
                    type: object
                  maxItems: 150
                  type: array
                  x-kubernetes-validations:
                    - message: device 0 on card 0 must be listed, with the type interface
                      rule: size(self) < 1 || self.exists(n, n.interfaceType == 'interface' && n.networkCardIndex == 0 && n.deviceIndex == 0)
                    - message: two interfaces have the same card and device index
                      rule: self.all(a, self.exists_one(b, a.deviceIndex == b.deviceIndex && a.networkCardIndex == b.networkCardIndex))
                    - message: a card takes at most one efa-only interface
                      rule: self.all(a, a.interfaceType == 'interface' || self.exists_one(b, b.interfaceType != 'interface' && a.networkCardIndex == b.networkCardIndex))
                placementGroupSelector:
                  description: The placement group to launch into, by id or name.
                  properties:
                    id:
                      pattern: ^pg-[0-9a-z]+$
                      type: string
                    name:
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                    - message: set either id or name
                      rule: has(self.id) != has(self.name)
                role:
                  description: A role for which Karpenter makes an instance profile.
                  type: string
                  x-kubernetes-validations:
                    - message: must not be empty
                      rule: size(self) > 0
                securityGroupSelectorTerms:
                  description: An instance gets every group that a term matches.
                  items:
                    properties:
                      id:
                        pattern: sg-[0-9a-z]+
                        type: string
                      name:
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        description: Tags that it must all have. The value * matches any.
                        maxProperties: 20
                        type: object
                        x-kubernetes-validations:
                          - message: a tag needs both a key and a value
                            rule: "!self.exists(k, k == '' || self[k] == '')"
                    type: object
                  maxItems: 30
                  type: array
                  x-kubernetes-validations:
                    - message: needs at least one term
                      rule: size(self) > 0
                    - message: each term needs one of tags, id, name
                      rule: self.all(t, has(t.tags) || has(t.id) || has(t.name))
                    - message: a term with id cannot also have tags, name
                      rule: self.exists(t, !has(t.id) || !(has(t.tags) || has(t.name)))
                    - message: a term with name cannot also have tags, id
                      rule: self.exists(t, !has(t.name) || !(has(t.tags) || has(t.id)))
                subnetSelectorTerms:
                  description: An instance goes into one subnet that a term matches.
                  items:
                    properties:
                      id:
                        pattern: subnet-[0-9a-z]+
                        type: string
                      tags:
                        additionalProperties:
                          type: string
                        description: Tags that it must all have. The value * matches any.
                        maxProperties: 20
                        type: object
                        x-kubernetes-validations:
                          - message: a tag needs both a key and a value
                            rule: "!self.exists(k, k == '' || self[k] == '')"
                    type: object
                  maxItems: 30
                  type: array
                  x-kubernetes-validations:
                    - message: needs at least one term
                      rule: size(self) > 0
                    - message: each term needs one of tags, id
                      rule: self.all(t, has(t.tags) || has(t.id))
                    - message: a term with id cannot also have tags
                      rule: self.exists(t, !has(t.id) || !(has(t.tags)))
                tags:
                  additionalProperties:
                    type: string
                  description: Tags for instances, volumes and launch templates.
                  type: object
                  x-kubernetes-validations:
                    - message: a tag needs a key
                      rule: "!('' in self)"
                    - message: "Karpenter sets these tags itself: eks:eks-cluster-name, karpenter.sh/nodepool, karpenter.sh/nodeclaim, karpenter.k8s.aws/ec2nodeclass"
                      rule: "['eks:eks-cluster-name', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.k8s.aws/ec2nodeclass'].all(k, !(k in self))"
                    - message: Karpenter sets the kubernetes.io/cluster tag itself
                      rule: "!self.exists(k, k.startsWith('kubernetes.io/cluster'))"
                userData:
                  description: Kept current by the hcp-karpenter agent. Leave it out.
                  type: string
              required:
                - securityGroupSelectorTerms
                - subnetSelectorTerms
              type: object
              x-kubernetes-validations:
                - message: set either role or instanceProfile
                  rule: has(self.role) != has(self.instanceProfile)
                - message: terms without an alias need an amiFamily
                  rule: has(self.amiFamily) || !has(self.amiSelectorTerms) || self.amiSelectorTerms.exists(t, has(t.alias))
                - message: amiFamily must be Custom or the family of the alias
                  rule: "!has(self.amiFamily) || !has(self.amiSelectorTerms) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(t, !has(t.alias) || t.alias.startsWith(self.amiFamily.lowerAscii() + '@'))"
            status:
              properties:
                amis:
                  items:
                    properties:
                      deprecated:
                        type: boolean
                      id:
                        type: string
                      name:
                        type: string
                      requirements:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                            - key
                            - operator
                          type: object
                        type: array
                    required:
                      - id
                      - requirements
                    type: object
                  type: array
                capacityReservations:
                  items:
                    properties:
                      availabilityZone:
                        type: string
                      endTime:
                        format: date-time
                        type: string
                      id:
                        pattern: ^cr-[0-9a-z]+$
                        type: string
                      instanceMatchCriteria:
                        enum:
                          - open
                          - targeted
                        type: string
                      instanceType:
                        type: string
                      interruptible:
                        type: boolean
                      ownerID:
                        pattern: ^[0-9]{12}$
                        type: string
                      reservationType:
                        default: default
                        enum:
                          - default
                          - capacity-block
                        type: string
                      state:
                        default: active
                        enum:
                          - active
                          - expiring
                        type: string
                    required:
                      - availabilityZone
                      - id
                      - instanceMatchCriteria
                      - instanceType
                      - ownerID
                    type: object
                  type: array
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        maxLength: 32768
                        type: string
                      observedGeneration:
                        format: int64
                        minimum: 0
                        type: integer
                      reason:
                        maxLength: 1024
                        minLength: 1
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                        type: string
                      status:
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                        type: string
                    required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                    type: object
                  type: array
                instanceProfile:
                  type: string
                securityGroups:
                  items:
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                    required:
                      - id
                    type: object
                  type: array
                subnets:
                  items:
                    properties:
                      id:
                        type: string
                      zone:
                        type: string
                      zoneID:
                        type: string
                    required:
                      - id
                      - zone
                    type: object
                  type: array
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
      - karpenter
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
          name: Type
          type: string
        - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
          name: Capacity
          type: string
        - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
          name: Zone
          type: string
        - jsonPath: .status.nodeName
          name: Node
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        - jsonPath: .status.imageID
          name: ImageID
          priority: 1
          type: string
        - jsonPath: .status.providerID
          name: ID
          priority: 1
          type: string
        - jsonPath: .metadata.labels.karpenter\.sh/nodepool
          name: NodePool
          priority: 1
          type: string
        - jsonPath: .spec.nodeClassRef.name
          name: NodeClass
          priority: 1
          type: string
        - jsonPath: .status.conditions[?(@.type=="Drifted")].status
          name: Drifted
          priority: 1
          type: string
      name: v1
      schema:
        openAPIV3Schema:
          description: One instance that Karpenter has asked for.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                expireAfter:
                  default: 720h
                  description: The age at which a node is replaced.
                  pattern: ^(([0-9]+(s|m|h))+|Never)$
                  type: string
                nodeClassRef:
                  description: The EC2NodeClass to launch from.
                  properties:
                    group:
                      pattern: ^[^/]*$
                      type: string
                      x-kubernetes-validations:
                        - message: must not be empty
                          rule: size(self) > 0
                    kind:
                      type: string
                      x-kubernetes-validations:
                        - message: must not be empty
                          rule: size(self) > 0
                    name:
                      type: string
                      x-kubernetes-validations:
                        - message: must not be empty
                          rule: size(self) > 0
                  required:
                    - group
                    - kind
                    - name
                  type: object
                requirements:
                  description: Constraints on the labels of a node.
                  items:
                    properties:
                      key:
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        type: string
                        x-kubernetes-validations:
                          - message: only well-known labels may be used under karpenter.sh
                            rule: "!self.matches('^/*[^/]*karpenter[.]sh(/|$)') || self in ['karpenter.sh/capacity-type', 'karpenter.sh/nodepool']"
                          - message: only well-known labels may be used under karpenter.k8s.aws
                            rule: "!self.matches('^/*[^/]*karpenter[.]k8s[.]aws(/|$)') || self in ['karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition']"
                          - message: kubernetes.io/hostname is set by the kubelet
                            rule: self != 'kubernetes.io/hostname'
                      minValues:
                        maximum: 50
                        minimum: 1
                        type: integer
                      operator:
                        enum:
                          - Gte
                          - Lte
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                        type: string
                      values:
                        items:
                          type: string
                        maxLength: 63
                        pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                      - key
                      - operator
                    type: object
                  maxItems: 100
                  type: array
                  x-kubernetes-list-type: atomic
                  x-kubernetes-validations:
                    - message: operator In needs at least one value
                      rule: self.all(r, r.operator != 'In' || has(r.values) && size(r.values) > 0)
                    - message: operators Gt, Lt, Gte, Lte take one whole number that is not negative
                      rule: self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(r.values) && size(r.values) == 1 && int(r.values[0]) > -1)
                    - message: minValues cannot exceed the number of values
                      rule: self.all(r, r.operator != 'In' || !has(r.minValues) || r.minValues <= size(r.values))
                resources:
                  properties:
                    requests:
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      type: object
                  type: object
                startupTaints:
                  description: Taints that something on the node removes once it is set up.
                  items:
                    properties:
                      effect:
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        type: string
                      key:
                        minLength: 1
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        type: string
                      timeAdded:
                        format: date-time
                        type: string
                      value:
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        type: string
                    required:
                      - effect
                      - key
                    type: object
                  type: array
                  x-kubernetes-list-type: atomic
                taints:
                  description: Taints that stay on the node.
                  items:
                    properties:
                      effect:
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        type: string
                      key:
                        minLength: 1
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        type: string
                      timeAdded:
                        format: date-time
                        type: string
                      value:
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        type: string
                    required:
                      - effect
                      - key
                    type: object
                  type: array
                  x-kubernetes-list-type: atomic
                terminationGracePeriod:
                  description: How long a drain may take before pods are forced off.
                  pattern: ^([0-9]+(s|m|h))+$
                  type: string
              required:
                - nodeClassRef
                - requirements
              type: object
              x-kubernetes-validations:
                - message: the spec of a NodeClaim cannot change
                  rule: oldSelf == self
            status:
              properties:
                allocatable:
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  type: object
                capacity:
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  type: object
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        maxLength: 32768
                        type: string
                      observedGeneration:
                        format: int64
                        minimum: 0
                        type: integer
                      reason:
                        maxLength: 1024
                        pattern: ^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?|)$
                        type: string
                      status:
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                        type: string
                    required:
                      - lastTransitionTime
                      - status
                      - type
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                    - type
                  x-kubernetes-list-type: map
                imageID:
                  type: string
                lastPodEventTime:
                  format: date-time
                  type: string
                nodeName:
                  type: string
                providerID:
                  type: string
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: hcp-karpenter
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
      - karpenter
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
    - additionalPrinterColumns:
        - jsonPath: .spec.template.spec.nodeClassRef.name
          name: NodeClass
          type: string
        - jsonPath: .status.nodes
          name: Nodes
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        - jsonPath: .spec.weight
          name: Weight
          priority: 1
          type: integer
        - jsonPath: .status.resources.cpu
          name: CPU
          priority: 1
          type: string
        - jsonPath: .status.resources.memory
          name: Memory
          priority: 1
          type: string
      name: v1
      schema:
        openAPIV3Schema:
          description: A set of nodes that Karpenter may launch, and the terms on which it removes them.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              properties:
                disruption:
                  default:
                    consolidateAfter: 0s
                  description: When Karpenter may remove or replace nodes of its own accord.
                  properties:
                    budgets:
                      default:
                        - nodes: 10%
                      description: How many nodes may be disrupted at once.
                      items:
                        properties:
                          duration:
                            description: How long the budget holds each time that its schedule comes round.
                            pattern: ^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$
                            type: string
                          nodes:
                            default: 10%
                            description: A number of nodes, or a percentage. "0" allows no disruption.
                            pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                            type: string
                          reasons:
                            description: The kinds of disruption that the budget limits. Unset, all.
                            items:
                              enum:
                                - Underutilized
                                - Empty
                                - Drifted
                              type: string
                            maxItems: 50
                            type: array
                            x-kubernetes-list-type: set
                          schedule:
                            description: "When the budget begins to hold: five cron fields, in UTC."
                            pattern: ^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$
                            type: string
                        required:
                          - nodes
                        type: object
                      maxItems: 50
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                        - message: schedule and duration go together
                          rule: "!self.exists(b, has(b.duration) != has(b.schedule))"
                    consolidateAfter:
                      description: How long a node must be quiet before it is consolidated.
                      pattern: ^(([0-9]+(s|m|h))+|Never)$
                      type: string
                    consolidationPolicy:
                      default: WhenEmptyOrUnderutilized
                      description: Which nodes are consolidated.
                      enum:
                        - WhenEmpty
                        - WhenEmptyOrUnderutilized
                        - Balanced
                      type: string
                  required:
                    - consolidateAfter
                  type: object
                limits:
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  description: The most that the nodes of this pool may add up to.
                  type: object
                replicas:
                  description: Makes the pool static, with this many nodes.
                  format: int64
                  minimum: 0
                  type: integer
                template:
                  description: What each node gets. A change, other than to requirements, replaces the nodes.
                  properties:
                    metadata:
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for each node.
                          type: object
                          x-kubernetes-map-type: granular
                        labels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                            type: string
                          description: Labels for each node.
                          maxProperties: 100
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                            - message: only well-known labels may be used under karpenter.sh
                              rule: self.all(k, !k.matches('^/*[^/]*karpenter[.]sh(/|$)') || k in ['karpenter.sh/capacity-type'])
                            - message: only well-known labels may be used under karpenter.k8s.aws
                              rule: self.all(k, !k.matches('^/*[^/]*karpenter[.]k8s[.]aws(/|$)') || k in ['karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition'])
                            - message: kubernetes.io/hostname is set by the kubelet
                              rule: self.all(k, k != 'kubernetes.io/hostname')
                      type: object
                    spec:
                      properties:
                        expireAfter:
                          default: 720h
                          description: The age at which a node is replaced.
                          pattern: ^(([0-9]+(s|m|h))+|Never)$
                          type: string
                        nodeClassRef:
                          description: The EC2NodeClass to launch from.
                          properties:
                            group:
                              pattern: ^[^/]*$
                              type: string
                              x-kubernetes-validations:
                                - message: must not be empty
                                  rule: size(self) > 0
                            kind:
                              type: string
                              x-kubernetes-validations:
                                - message: must not be empty
                                  rule: size(self) > 0
                            name:
                              type: string
                              x-kubernetes-validations:
                                - message: must not be empty
                                  rule: size(self) > 0
                          required:
                            - group
                            - kind
                            - name
                          type: object
                          x-kubernetes-validations:
                            - message: group cannot change
                              rule: oldSelf.group == self.group
                            - message: kind cannot change
                              rule: oldSelf.kind == self.kind
                        requirements:
                          description: Constraints on the labels of a node.
                          items:
                            properties:
                              key:
                                description: The label.
                                maxLength: 316
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                type: string
                                x-kubernetes-validations:
                                  - message: only well-known labels may be used under karpenter.sh
                                    rule: "!self.matches('^/*[^/]*karpenter[.]sh(/|$)') || self in ['karpenter.sh/capacity-type']"
                                  - message: only well-known labels may be used under karpenter.k8s.aws
                                    rule: "!self.matches('^/*[^/]*karpenter[.]k8s[.]aws(/|$)') || self in ['karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition']"
                                  - message: kubernetes.io/hostname is set by the kubelet
                                    rule: self != 'kubernetes.io/hostname'
                              minValues:
                                description: How many different values a launch must be able to choose from.
                                maximum: 50
                                minimum: 1
                                type: integer
                              operator:
                                description: How the label is compared with the values.
                                enum:
                                  - Gte
                                  - Lte
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Lt
                                type: string
                              values:
                                description: The values. A comparison of numbers takes one.
                                items:
                                  type: string
                                maxLength: 63
                                pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                              - key
                              - operator
                            type: object
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                          x-kubernetes-validations:
                            - message: operator In needs at least one value
                              rule: self.all(r, r.operator != 'In' || has(r.values) && size(r.values) > 0)
                            - message: operators Gt, Lt, Gte, Lte take one whole number that is not negative
                              rule: self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(r.values) && size(r.values) == 1 && int(r.values[0]) > -1)
                            - message: minValues cannot exceed the number of values
                              rule: self.all(r, r.operator != 'In' || !has(r.minValues) || r.minValues <= size(r.values))
                        startupTaints:
                          description: Taints that something on the node removes once it is set up.
                          items:
                            properties:
                              effect:
                                enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                type: string
                              key:
                                minLength: 1
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                type: string
                              timeAdded:
                                format: date-time
                                type: string
                              value:
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                type: string
                            required:
                              - effect
                              - key
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        taints:
                          description: Taints that stay on the node.
                          items:
                            properties:
                              effect:
                                enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                type: string
                              key:
                                minLength: 1
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                type: string
                              timeAdded:
                                format: date-time
                                type: string
                              value:
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                type: string
                            required:
                              - effect
                              - key
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        terminationGracePeriod:
                          description: How long a drain may take before pods are forced off.
                          pattern: ^([0-9]+(s|m|h))+$
                          type: string
                      required:
                        - nodeClassRef
                        - requirements
                      type: object
                  required:
                    - spec
                  type: object
                weight:
                  description: Pools with a higher weight are tried first.
                  format: int32
                  maximum: 100
                  minimum: 1
                  type: integer
              required:
                - template
              type: object
              x-kubernetes-validations:
                - message: replicas cannot be added or removed; make a new NodePool
                  rule: "has(oldSelf.replicas) ? has(self.replicas) : !has(self.replicas)"
                - message: a pool with replicas can limit only nodes
                  rule: "has(self.replicas) && has(self.limits) ? self.limits.all(k, k == 'nodes') : true"
                - message: a pool with replicas takes no weight
                  rule: "!(has(self.weight) && has(self.replicas))"
            status:
              properties:
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        maxLength: 32768
                        type: string
                      observedGeneration:
                        format: int64
                        minimum: 0
                        type: integer
                      reason:
                        maxLength: 1024
                        minLength: 1
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                        type: string
                      status:
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                      type:
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                        type: string
                    required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                    - type
                  x-kubernetes-list-type: map
                nodeClassObservedGeneration:
                  format: int64
                  type: integer
                nodes:
                  default: 0
                  format: int64
                  type: integer
                resources:
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  type: object
              type: object
          required:
            - spec
          type: object
      served: true
      storage: true
      subresources:
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.nodes
        status: {}
