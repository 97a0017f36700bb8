// Every check of a fleet directory, by its id, with the reason for it. docs/checks.md lists the same.
// An id is part of the interface: users write it to waive a warning.

/** The checks that only give errors. These cannot be waived. */
export const ERROR_CHECKS = {
  'unreadable-file': 'A file that cannot be read may hold pools, and publishing without them would remove their nodes.',
  'invalid-field': 'The field has the wrong form, or is one that its reader would refuse or silently drop.',
  'near-miss': 'The document is nearly one that a fleet reads. If it were ignored, its object would leave every guest.',
  'annotation-slip': "One of hcp-karpenter's annotations is misspelt, misplaced or empty, so it would have no effect.",
  'empty-selection': 'A selection with a missing value would pick more clusters or objects than was meant.',
  'ambiguous-name': 'A name fits several clusters, or is also a label.',
  duplicate: 'Two documents describe the same thing, or two clusters have what only one may have.',
  'missing-setting': 'A setting or an object that another one needs is missing.',
  'conflicting-settings': 'Two settings cannot both hold.',
  'against-policy':
    "The fleet's own pools and classes have to keep the policy, since the IAM role refuses what breaks it.",
  'image-version': 'The image runs another Karpenter than the one that the CRDs, rights and IAM policy are made for.',
  'patch-fails': 'The patch cannot be applied, or changes what only hcp-karpenter may set.',
  'patch-unused': 'A patch that matches no object is most often a typing error in its target.',
  'boot-config': 'HyperShift could build no boot data from the ConfigMap.',
  'release-architecture': 'The release image has no payload for one of the architectures.',
  'volume-refused': 'EC2 refuses to launch an instance with such a volume.',
  'tag-refused': 'EC2 refuses to launch an instance with such a tag.',
  'metadata-endpoint': 'A node reads its boot data from the instance metadata service, and cannot join without it.',
  'kubelet-refused': 'OpenShift keeps the field for itself, and builds no boot data if a KubeletConfig sets it.',
} as const;

/** The checks whose findings mean lost nodes or data, a leak, or a gate that does nothing. They stop a command unless waived. */
export const HAZARD_CHECKS = {
  'unknown-cluster':
    'A name that no cluster has is most often a typing error, and the cluster that was meant is left out.',
  'empty-file': 'A failed export leaves an empty file, and whatever the file held then leaves the fleet.',
  'shared-role': "A role that covers two clusters lets each one's Karpenter terminate the other's instances.",
  'shared-queue': "Two Karpenters on one interruption queue take each other's messages.",
  'lookalike-key': "The key looks like one of Karpenter's and is not, so it constrains nothing.",
  'budget-unbounded':
    'A list of budgets replaces the default of 10%. Where none of them applies, all nodes may go at once.',
  'budget-as-window': "A budget's schedule says when its limit applies. It does not say when nodes may go.",
  'expiry-ignores-budgets': 'Nodes expire after 720h by default, whatever budgets and do-not-disrupt say.',
  'root-volume': 'An OpenShift node boots from /dev/xvda, which must have at least the 16 GiB of its image.',
  'leaked-volume': 'A volume that outlasts its instance is billed, and nothing deletes it.',
} as const;

/** The checks that can be waived. Some give an error instead, which cannot, where the thing cannot work at all. */
export const WARNING_CHECKS = {
  ...HAZARD_CHECKS,
  'ignored-document': "The file or document is not read, although it lies in the fleet's directory.",
  'unused-selector':
    'A selector or a match that picks no cluster is most often a typing error. For a ring, or an override with windows or freezes, it stops the command.',
  placeholder: 'Nothing fills in text that was meant for a template engine or a person.',
  'no-effect': 'The setting does nothing on this kind of cluster, or in this release of Karpenter.',
  'settings-cancel-out': 'One setting undoes another, so neither does what it seems to.',
  'patch-erases-list': "A merge patch replaces a whole list, and with it an earlier patch's items.",
  'large-flux-source': 'Every Kustomization unpacks the whole artifact of its GitRepository on every pass.',
  'auto-node': "spec.autoNode starts HyperShift's built-in Karpenter, and ours then stands down.",
  'issuer-url': 'The trust policy of the IAM role needs the https:// URL of the OIDC issuer.',
  'unknown-version': 'A release that does not name its version cannot be checked against other versions.',
  'version-skew':
    'HyperShift supports nodes only up to three minors behind their control plane, and never ahead of it.',
  'openshift-version': 'Each release of Karpenter supports a range of Kubernetes versions.',
  'ended-release': 'The release of Karpenter gets no more fixes, for vulnerabilities either.',
  'feature-gate': 'Karpenter ignores a gate that it does not know, and an object whose gate is off.',
  'admission-policies': 'A cluster before OpenShift 4.17 has no ValidatingAdmissionPolicy to protect the boot data.',
  'unpinned-ami': "OpenShift updates a standalone cluster's AMI by itself, which replaces nodes without a commit.",
  'impossible-requirement': 'No instance has the value that a requirement asks for, anywhere or in this cluster.',
  'unknown-instance-type': 'EC2 had no such type, family or other value when the catalogue was made.',
  'no-instance-type': 'No instance type meets all requirements together, so the pool launches nothing.',
  'few-instance-types': 'With so few types a launch fails as soon as EC2 runs short of them.',
  'min-values': 'Karpenter launches nothing from a pool whose minValues cannot be met.',
  'no-limit': 'One runaway workload can launch instances until the account has no quota left.',
  'limit-admits-no-node': 'Karpenter launches no node that would take the pool over a limit.',
  'no-room-for-pods': "The kubelet's reservations take all of the instance, so no pod fits on it.",
  'gpu-for-every-pod': 'Karpenter takes the first pool that fits a pod, whatever its instances cost.',
  'lasting-startup-taint': 'A node whose startup taint stays is billed, runs no workload, and is never consolidated.',
  'reserved-taint': 'Karpenter sets and removes this taint itself. One that is set by hand may never be removed.',
  'budget-overruled': 'Of the budgets that apply, the lowest wins, so a higher one allows nothing more.',
  'budget-never-opens': 'The schedules leave no time at which a drifted node may go, so no change reaches the nodes.',
  'spot-without-queue': 'Without an interruption queue, nothing drains a spot node before EC2 takes it.',
  'unused-reservation': 'A capacity reservation is billed whether or not a pool launches into it.',
  'static-pool-at-limit': 'Karpenter launches a replacement before it removes a node, and so needs room for one more.',
  'malformed-id': 'The id cannot be that of an EC2 resource, so it selects nothing.',
  'name-for-infra-id': "HyperShift names and tags AWS resources with a cluster's infraID, and not with its name.",
  'lost-default': "The class's own value replaces a default that the cluster's nodes should have.",
  'unmounted-volume': 'An OpenShift node mounts only its root volume, unless a MachineConfig mounts more.',
  'kubelet-mismatch': 'Karpenter would size nodes by kubelet settings that the nodes do not have.',
  'kubelet-conflict': 'The kubelet does not start with these values together, or one of them never takes effect.',
  'partial-eviction': "Naming one hard eviction threshold drops all of the kubelet's others.",
  'pods-over-addresses': 'A pod that gets no address on its node is scheduled there, and never starts.',
} as const;

export type WarningId = keyof typeof WARNING_CHECKS;
export type CheckId = WarningId | keyof typeof ERROR_CHECKS;
