import type { Logger } from 'pino';
import type { Ec2 } from '../aws/ec2.ts';
import type { AgentConfig } from '../contract/config.ts';
import type { Manifest, StringMap } from '../contract/json.ts';
import type { Informer, Informers } from '../kube/informer.ts';
import type { DataObject, Resource } from '../kube/resources.ts';
import type { BootSource } from './boot/source.ts';
import type { Guest } from './guest.ts';
import { unknown, type Outcome, type Reconciler } from './loop.ts';
import type { Reporter } from './reporter.ts';

export type Mode = 'waiting' | 'standing-down' | 'teardown' | 'paused' | 'active';

export interface Lifecycle {
  readonly known: boolean;
  readonly deleting: boolean;
  /** In milliseconds since the epoch; Infinity for no end. */
  readonly pausedUntil: number;
}

/** All that differs between a hosted and a standalone cluster. */
export interface Platform {
  readonly guest: Informers;
  readonly boot: BootSource;
  /** Sent with each write of the owned fields, for the admission policy to know the agent by. */
  readonly bootHeaders?: StringMap;
  /** What a bundle may hold besides classes and NodePools, in the order of applying. */
  readonly bundleKinds: readonly Resource[];
  /** A bundle object as it is to be applied; or undefined while it cannot be. */
  complete(manifest: Manifest): Manifest | undefined;
  webIdentityToken(): Promise<string>;
  lifecycle(): Lifecycle;
  /** Holds the cluster's deletion back, or lets it go. */
  hold(on: boolean): Promise<void>;
  /** Whether a Karpenter pod could start now. */
  karpenterHasAccess(): boolean;
  withholdAccess(): Promise<void>;
  reconcilers(context: Context): Reconciler[];
}

/** What a platform is made from. */
export interface Base {
  readonly namespace: string;
  readonly management: Informers;
  readonly reporter: Reporter;
  readonly log: Logger;
  readonly configMap: Informer<DataObject>;
  readonly targetKubeconfig?: string;
  /** The last valid one. */
  readonly config: () => AgentConfig;
}

/** What a reconciler works with. */
export interface Context extends Base {
  readonly platform: Platform;
  readonly guest: Guest;
  readonly ec2: Ec2;
  readonly mode: () => Mode;
}

const RESTING: Record<Mode, [string, string]> = {
  waiting: ['Waiting', 'Waiting for the management cluster.'],
  'standing-down': ['StandingDown', 'Left to the built-in Karpenter.'],
  teardown: ['TearingDown', 'Stopped for the teardown.'],
  paused: ['Paused', 'The cluster is paused.'],
  active: ['WaitingForGuest', 'Waiting for the guest.'],
};

/** The outcome of a pass that has to sit this one out, because of the mode or the guest; else undefined. */
export function resting({ mode, guest }: Pick<Context, 'mode' | 'guest'>, ...worksIn: Mode[]): Outcome | undefined {
  const now = mode();
  if (!worksIn.includes(now)) return { verdict: unknown(...RESTING[now]) };
  return guest.current ? undefined : { verdict: unknown(...RESTING.active) };
}
