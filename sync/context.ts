import type { Logger } from 'pino';
import type { Ec2 } from '../clients/aws/ec2.ts';
import type { Clock } from '../core/base/clock.ts';
import type { StringMap } from '../core/base/json.ts';
import type { Manifest } from '../core/base/manifest.ts';
import type { AgentConfig } from '../core/contract/config.ts';
import type { Probe } from '../core/contract/probe.ts';
import type { Informer, Informers } from '../clients/kube/informer.ts';
import type { Resource } from '../clients/kube/resources.ts';
import type { LiveProfiles } from './boot/profiles.ts';
import type { BootSource, ProfileDefinition } from './boot/source.ts';
import type { ConfigObject } from './config-map.ts';
import type { Deployments } from './deployments.ts';
import type { EventSink } from './events.ts';
import type { GuestCache } from './guest-cache.ts';
import { HoldSwitch } from './hold.ts';
import type { Reconciler } from './loop.ts';
import type { Mode, Write } from './mode/modes.ts';
import { RolloutOrders } from './orders.ts';
import { NodeGuard } from './replacement/guard.ts';
import type { Findings } from './status/findings.ts';
import type { TeardownRecord } from './teardown/record.ts';
import { unknown, type Verdict } from './verdict.ts';
import type { WriteGuard } from './write-guard.ts';

export interface Lifecycle {
  /** Whether the objects that the other fields come from have been read. */
  readonly known: boolean;
  readonly deleting: boolean;
  /** In milliseconds since the epoch; Infinity for no end. */
  readonly pausedUntil: number;
}

export interface Candidate {
  readonly source: BootSource;
  readonly complete: ClusterAdapter['complete'];
}

/** All that differs between a hosted and a standalone cluster. */
export interface ClusterAdapter {
  /** The connection to the cluster whose nodes Karpenter manages. */
  readonly guestInformers: Informers;
  /** With the default one first. */
  readonly bootProfiles: readonly [ProfileDefinition, ...ProfileDefinition[]];
  /** The guest's namespace in which Karpenter keeps its Lease. */
  readonly leaseNamespace: string;
  /** Whether the agent is admin in the guest. If not, it has only the rights of its rendered Roles. */
  readonly isGuestAdmin: boolean;
  /** Sent with each write of the owned fields, for the admission policy to know the agent by. */
  readonly bootHeaders?: StringMap;
  /** What a bundle may hold besides classes and NodePools, in the order of applying. */
  readonly bundleKinds: readonly Resource[];
  /** A bundle object with the fields filled in that only the live cluster knows; undefined while they are unknown. */
  complete(manifest: Manifest): Manifest | undefined;
  /** The boot data that a probe asks for. Its watches are added to `management`. */
  candidate(platform: Probe['platform'], management: Informers): Candidate | undefined;
  /** Deletes what a withdrawn probe has on the management cluster, and the GitOps engine may leave there. */
  removeCandidate(probeId: string): Promise<void>;
  /** The same for the boot pools of a cluster that has left the fleet. */
  removeBootPools(): Promise<void>;
  webIdentityToken(): Promise<string>;
  lifecycle(): Lifecycle;
  /** Adds or removes the finalizer that holds the cluster's deletion back. */
  setFinalizer(present: boolean): Promise<void>;
  /** Whether the management cluster has what the agent makes only for a cluster whose nodes are ours. */
  showsOwnership(): boolean;
  /** Whether a Karpenter pod could start now. */
  karpenterHasAccess(): boolean;
  withdrawAccess(): Promise<void>;
  /** The reconcilers that only this kind of cluster needs. */
  reconcilers(context: Context): Reconciler[];
}

/** What outlives a session, and what an adapter is made from. */
export interface SessionBase {
  readonly namespace: string;
  readonly management: Informers;
  readonly findings: Findings;
  readonly events: EventSink;
  readonly teardownRecord: TeardownRecord;
  readonly log: Logger;
  readonly clock: Clock;
  readonly writeGuard: WriteGuard;
  /** How often to ask for what cannot be watched. */
  readonly checkIntervalMs: number;
  readonly configMap: Informer<ConfigObject>;
  readonly orders: RolloutOrders;
  readonly hold: HoldSwitch;
  readonly targetKubeconfig?: string;
  /** The last valid config. */
  readonly config: () => AgentConfig;
}

/** What a reconciler works with. */
export interface Context extends SessionBase {
  readonly adapter: ClusterAdapter;
  readonly guest: GuestCache;
  readonly deployments: Deployments;
  readonly ec2: Ec2;
  readonly profiles: LiveProfiles;
  readonly guard: NodeGuard;
  readonly mode: () => Mode;
  /** Whether the present mode allows this kind of write. Ask again after every wait, since the mode may have changed. */
  readonly may: (write: Write) => boolean;
}

const WAITING_FOR_GUEST = unknown('WaitingForGuest', 'Waiting for the guest.');

const HANDING_OVER = unknown('AwaitingHandOver', 'Waiting for the hand-over.');
const TEARING_DOWN = unknown('TearingDown', 'Stopped for the teardown.');

const IDLE_VERDICTS: Record<Mode, Verdict> = {
  waiting: unknown('Waiting', 'Waiting for the management cluster.'),
  'standing-down': unknown('StandingDown', 'Left to the built-in Karpenter.'),
  detached: unknown('Detached', 'The cluster is detached.'),
  blocked: HANDING_OVER,
  adopting: HANDING_OVER,
  draining: TEARING_DOWN,
  deleting: TEARING_DOWN,
  held: unknown('OnHold', 'The cluster is on hold.'),
  paused: unknown('Paused', 'The cluster is paused.'),
  active: WAITING_FOR_GUEST,
};

/** Why a reconciler that makes this kind of write has to skip its pass: the mode, or a guest that does not answer. */
export function reasonToSkip({ mode, may, guest }: Context, write: Write): Verdict | undefined {
  if (!may(write)) return IDLE_VERDICTS[mode()];
  return guest.current ? undefined : WAITING_FOR_GUEST;
}

/** The same, for a reconciler that writes nothing and only reports whether the cluster can get nodes. */
export function reasonNotToAssess({ mode, guest }: Context): Verdict | undefined {
  if (!['active', 'held', 'paused'].includes(mode())) return IDLE_VERDICTS[mode()];
  return guest.served ? undefined : WAITING_FOR_GUEST;
}
