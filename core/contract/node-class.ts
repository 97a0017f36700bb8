export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

/** The EC2NodeClass fields that the agent owns. They are never in Git. */
export const OWNED_FIELDS = ['userData', 'amiFamily', 'amiSelectorTerms'] as const;

/** The fields that a standalone cluster's classes take from the worker MachineSets, if they leave them out. */
export const PLACEMENT_FIELDS = ['instanceProfile', 'subnetSelectorTerms', 'securityGroupSelectorTerms'] as const;

export const DEFAULT_CLASS = 'default';

export const isOwnedField = (field: string): boolean => OWNED_FIELDS.some((owned) => owned === field);
