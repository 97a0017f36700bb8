/** The EC2NodeClass fields that the agent owns. They are never in Git. */
export const OWNED_FIELDS = ['userData', 'amiFamily', 'amiSelectorTerms'] as const;

/** The fields that a standalone cluster's default class takes from the worker MachineSets. */
export const PLACEMENT_FIELDS = ['instanceProfile', 'subnetSelectorTerms', 'securityGroupSelectorTerms'] as const;

export const DEFAULT_CLASS = 'default';

/** Whether Karpenter hashes this field of a class's spec, and so replaces every node when it changes. */
export const isHashedField = (field: string): boolean => !field.endsWith('SelectorTerms') && field !== 'ipPrefixCount';
