// The labels, annotations and taints that Karpenter itself reads and writes.

/** On a NodeClaim and its Node, and as a tag on its instance. */
export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';

/** On a class and its NodeClaims. A claim has drifted if the two versions are equal and the two hashes differ. */
export const HASH = 'karpenter.k8s.aws/ec2nodeclass-hash';
export const HASH_VERSION = `${HASH}-version`;

/** On a pool and its NodeClaims. A claim has drifted if the two differ. */
export const POOL_HASH = 'karpenter.sh/nodepool-hash';

/** Karpenter puts this taint on a node that it has begun to replace. */
export const DISRUPTED_TAINT = 'karpenter.sh/disrupted';

/** On a NodeClaim: the time after which Karpenter stops waiting for disruption budgets and for pods to end. */
export const TERMINATION = 'karpenter.sh/nodeclaim-termination-timestamp';

/** On a pod or a Node: Karpenter does not disrupt that node of its own accord. */
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

/** A node registers with this taint, and Karpenter removes it once the node has its pool's labels and taints. */
export const UNREGISTERED_TAINT = { key: 'karpenter.sh/unregistered', value: 'true', effect: 'NoExecute' };

export const LEADER_LEASE = 'karpenter-leader-election';

/** Whether Karpenter hashes this field of a class's spec, and so replaces every node when it changes. */
export const isHashedField = (field: string): boolean => !field.endsWith('SelectorTerms') && field !== 'ipPrefixCount';
