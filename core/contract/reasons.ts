// Every reason for which the agent reports a fault or a warning. The rollout, `status`, the alerts and the manual read this.
import type { ConditionType } from './status.ts';

/** Only a fault of the `change` is ever undone. Where the agent cannot tell, it blames something `outside`. */
export type Blame = 'change' | 'tenant' | 'outside';

export interface ReasonRow {
  /** A fault makes its condition False, and so the cluster not Ready. A warning leaves it True. */
  readonly kind: 'fault' | 'warning';
  readonly blame: Blame;
  /** The agent may give a more exact one, such as a command with the cluster's names. */
  readonly remedy: string;
}

const fault = (blame: Blame, remedy: string) => ({ kind: 'fault', blame, remedy }) as const;
const warning = (blame: Blame, remedy: string) => ({ kind: 'warning', blame, remedy }) as const;

/** By the condition that has them. */
export const REASONS = {
  ManagementReachable: {
    ManagementUnreachable: fault('outside', "Check the pod's network, and that the rendered RBAC is synced."),
  },
  ConfigValid: {
    ConfigMissing: fault('change', "Sync the cluster's directory."),
    ConfigInvalid: fault('change', 'Render and sync it again, with the release that the agent runs.'),
  },
  Active: {
    OnHold: fault('outside', 'When the reason has passed, run hcp-karpenter resume for this cluster.'),
    Paused: fault('outside', 'Remove spec.pausedUntil from the HostedCluster.'),
    Draining: fault('outside', 'See the condition TeardownHealthy.'),
    Drained: fault('outside', 'Remove it from the fleet, or set state: active.'),
    Deleting: fault('outside', 'See the condition TeardownHealthy.'),
    Detaching: fault('outside', "If this lasts, see Karpenter's Deployment."),
    Detached: fault('outside', 'Move the cluster, remove it from the fleet, or set state: active.'),
    BuiltInKarpenter: fault(
      'outside',
      'Turn the built-in one off (spec.autoNode on a HostedCluster), or take this cluster out of the fleet.',
    ),
    AutoNodeLeftovers: fault(
      'outside',
      'Run hcp-karpenter adopt for this cluster, and publish. Or turn AutoNode on again.',
    ),
    Adopting: fault('outside', 'If this lasts, see to what it waits for.'),
    AutoNodeObjectsIgnored: warning(
      'tenant',
      "In the guest, delete AutoNode's ValidatingAdmissionPolicy, and the classes' owner references.",
    ),
  },
  GuestReachable: {
    GuestUnreachable: fault(
      'outside',
      'This is normal while a control plane starts. If it lasts, check its kube-apiserver.',
    ),
  },
  BundleApplied: {
    BundleMissing: fault('change', "Sync the cluster's directory, with Kustomize."),
    BundleInvalid: fault('change', 'Render and sync it again, with the release that the agent runs.'),
    NameTaken: fault('tenant', "Rename the fleet's object, or hand the tenant's over."),
    FieldInUse: fault('tenant', 'Remove those fields, or go back to the newer karpenter.version.'),
    FieldContested: fault('tenant', 'Stop that client from writing this, or have it set the value that the fleet has.'),
    ApplyFailed: fault('change', 'Correct the object in the fleet directory, or what refuses it in the guest.'),
    DeletionStuck: fault('tenant', 'See the finalizers of the object, and what they wait for.'),
    FieldsAdded: warning('tenant', 'Add the field to the fleet directory, or remove it in the guest.'),
    RetirementStalled: warning(
      'tenant',
      'Mend that, and the pool goes once it is empty. To delete it with its nodes, set teardown.retireSeconds.',
    ),
    ClassInUse: warning(
      'tenant',
      'Have the tenant move its pool to another class, or put the class back into the fleet.',
    ),
  },
  AccessCurrent: {
    TokensRejected: fault(
      'outside',
      "Check that all of the guest's API servers have the same service account signing key.",
    ),
  },
  BootDataValid: {
    NodePoolRefused: fault(
      'change',
      'Correct it within 11 hours, after which no node can join. A node release may not be newer than the control plane.',
    ),
    NodePoolMissing: fault('change', "Sync the cluster's directory."),
    UserDataMissing: fault('change', "See the conditions of the boot pool, or the MachineSet's Secret."),
    UserDataEmpty: fault('change', "See the conditions of the boot pool, or the MachineSet's Secret."),
    UserDataTooLarge: fault('change', 'Shorten the CA bundle or the noProxy list in it.'),
    AMIMissing: fault('change', 'See the conditions of the boot pool, or the MachineSets.'),
    AMINotFound: fault(
      'change',
      "Check the release's image for this region, and that the account may use it. The classes keep their last good values.",
    ),
    AMIWrongArchitecture: fault(
      'change',
      "Check the release's image for this architecture. The classes keep their last good values.",
    ),
    MachineSetUnusable: fault('change', 'Pick another with nodes.machineSet.'),
    NoMachineSet: fault('outside', 'Create one, with zero replicas if need be, or correct nodes.machineSet.'),
    MachineSetsDisagree: fault('outside', 'Pick one with the setting nodes.machineSet.'),
  },
  NodeClassesCurrent: {
    PatchFailed: fault('tenant', 'Correct the class, or the admission rule that refuses the write.'),
  },
  TokenCurrent: {
    TokenStale: fault('outside', "Check that HyperShift's NodePool is not paused, and see the other conditions."),
  },
  KarpenterAvailable: {
    DeploymentMissing: fault('change', "Sync the cluster's directory."),
    NoAvailablePod: fault('change', "See the events of Karpenter's pod."),
    RolloutStalled: fault('change', "See the events of Karpenter's pod."),
    LeaseStale: fault('change', "See Karpenter's log: it may not reach the guest, or its token may be refused."),
  },
  NodePoolsReady: {
    NodeClassNotReady: fault('change', "See the class's conditions, and Karpenter's log."),
    NodePoolNotReady: fault('change', "See the pool's conditions, and Karpenter's log."),
    ArchitectureWithoutAMI: fault('change', "Add it to nodes.architectures, or correct the pool's requirements."),
    TenantObjectsNotReady: warning('tenant', "This is the tenant's to mend."),
    LimitReached: warning('tenant', "Raise the pool's limits, if it should grow."),
    ArchitectureUnused: warning('change', "Add it to nodes.architectures, or correct the pool's requirements."),
    NoNodePools: warning('change', 'Add one to the fleet, or in the guest.'),
  },
  CSRsHandled: {
    SomeRefused: warning('tenant', 'If the node is genuine, delete its NodeClaim, and Karpenter launches another.'),
    TooManyPending: warning('tenant', 'Find what makes them, and delete them.'),
  },
  SubnetsPublished: { PublishedInPart: warning('tenant', "Narrow the classes' subnetSelectorTerms.") },
  NodesJoining: {
    LaunchFailed: fault(
      'change',
      "Until that claim goes, Karpenter launches nothing in any pool. Check its class and the role's permissions.",
    ),
    TenantLaunchFailed: fault(
      'tenant',
      'Until that claim goes, Karpenter launches nothing in any pool. Have the tenant mend its class, or delete the claim and its pool.',
    ),
    ClientCertificateMissing: fault(
      'change',
      "If no request came, see the instance's console output: it has to reach the ignition server and the API server. Otherwise run hcp-karpenter doctor.",
    ),
    NodeNotRegistered: fault('change', "See the kubelet's log on the instance, and Karpenter's."),
    ServingCertificateMissing: fault(
      'change',
      'Run hcp-karpenter doctor, which shows the request and the check that it fails.',
    ),
    InsufficientCapacity: warning('outside', 'Allow more instance types or zones in the pool.'),
    TenantNodesNotJoining: warning('tenant', "This is the tenant's to mend."),
  },
  ReplacementHealthy: {
    WorkloadRegressed: fault(
      'change',
      'Roll the change back: rollout does that by itself. If the workload recovers, the replacement goes on.',
    ),
    NodesNotInitializing: fault(
      'change',
      "Roll the change back: rollout does that by itself. To find the cause, see the Node's conditions and startup taints.",
    ),
    WorkloadInDoubt: fault(
      'outside',
      'Mend that workload or remove its pod, and the replacement goes on. If the change is the cause, run hcp-karpenter rollback.',
    ),
    NoRoomForPods: fault('outside', "Raise the pool's limits, or see why the pods find no node."),
    NodeNotTaken: fault('outside', "See the Events of that Node, and Karpenter's log."),
    ReplacementOverdue: fault('outside', "See what it waits for, and Karpenter's log."),
    ReplacementBlocked: warning(
      'tenant',
      "Have the pod's or the budget's owner lift that. The node then goes by itself.",
    ),
  },
  WithinBounds: {
    ClusterLimitReached: warning('tenant', 'Raise the setting limits, if the cluster should grow.'),
    NearClusterLimit: warning('tenant', 'Raise the setting limits, if the cluster should grow.'),
    LimitContested: warning(
      'tenant',
      "Have the tenant's GitOps engine ignore that field. Until then the pool can pass its share for a moment.",
    ),
    LimitNotSet: warning(
      'tenant',
      'Correct what refuses the write in the guest. Until then the pool launches nothing.',
    ),
    PolicyBroken: warning(
      'tenant',
      'Have the tenant change that object, or loosen the setting policy. The IAM role may refuse its launches.',
    ),
  },
  NothingStuck: {
    NodesNotReady: warning(
      'outside',
      "See the Node's conditions and startup taints. To have it replaced, delete its NodeClaim.",
    ),
    PodsUnplaced: warning('tenant', "Raise the pool's limits or widen its requirements, or correct the pod."),
    NodesBlocked: warning('tenant', 'Have the owner of that pod or budget lift it.'),
    NodesStuck: warning('tenant', 'Have the owner of that pod or budget lift it.'),
    DriftOld: warning('tenant', "See the pools' budgets, the windows, and the nodes that are blocked."),
  },
  TeardownHealthy: {
    DrainStalled: fault(
      'tenant',
      'Mend what it waits for, or set teardown.gracefulSeconds to override disruption budgets. Until then the cluster may have nodes, so do not remove it from the fleet.',
    ),
    InstancesLeaked: fault('outside', 'Terminate those instances in EC2.'),
    TeardownIncomplete: fault('outside', "Look in EC2 for instances with the cluster's tag."),
  },
  Any: { RequestFailed: fault('outside', 'The agent keeps trying. If this lasts, run hcp-karpenter doctor.') },
} satisfies Partial<Record<ConditionType | 'Any', Record<string, ReasonRow>>>;

type Table = typeof REASONS;
type ReasonsOfKind<Kind> = {
  [Type in keyof Table]: {
    [Name in keyof Table[Type]]: Table[Type][Name] extends { kind: Kind } ? Name : never;
  }[keyof Table[Type]];
}[keyof Table];

export type FaultReason = ReasonsOfKind<'fault'>;
export type WarningReason = ReasonsOfKind<'warning'>;

const ROWS = new Map(Object.values(REASONS).flatMap((rows) => Object.entries<ReasonRow>(rows)));

/** Nothing for a reason that reports no trouble, and for one of another release. */
export const findReason = (reason: string): ReasonRow | undefined => ROWS.get(reason);

/** The faults of a condition that are, or are not, the change's. */
export const listFaults = (type: keyof Table, ofChange: boolean): string[] =>
  Object.entries<ReasonRow>(REASONS[type]).flatMap(([reason, { kind, blame }]) =>
    kind === 'fault' && (blame === 'change') === ofChange ? reason : [],
  );
