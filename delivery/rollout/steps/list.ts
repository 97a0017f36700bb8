// The steps in order. A new gate is a file beside this one, and an entry here.
import { approval } from './approval.ts';
import { checksAfter, checksBefore } from './checks.ts';
import { consent } from './consent.ts';
import { lastNode, workloads } from './nodes.ts';
import { pause } from './pause.ts';
import { ready } from './ready.ts';
import type { Offer, Step, Watched } from './step.ts';
import { window } from './window.ts';

/** Before a cluster joins a batch. The batch then needs its probes, and is published. */
export const BEFORE: readonly Step<Offer>[] = [pause, consent, approval, window, checksBefore];

/** By phase. A batch soaks once all its clusters have passed these, and has to go on passing them. */
export const AFTER: Record<Watched['progress']['phase'], readonly Step<Watched>[]> = {
  verifying: [ready, workloads, checksAfter],
  passed: [ready, lastNode],
  returning: [ready, lastNode],
};
