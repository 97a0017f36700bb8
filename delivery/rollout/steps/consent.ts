import { shortHash } from '../../../core/contract/names.ts';
import { PASSED, waiting, type Offer, type Step } from './step.ts';

/** Consent is asked for the newest build. A cluster leaves out an older one that removes other nodes, and waits for that. */
export const consent: Step<Offer> = (draft, { cluster, change: { removal } }) =>
  !removal || draft.entry(cluster).consent === shortHash(removal) ? PASSED : waiting('putOff', { type: 'consent' });
