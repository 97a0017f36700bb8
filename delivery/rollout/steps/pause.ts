import { PASSED, waiting, type Offer, type Step } from './step.ts';

/** While the rollout is paused, no cluster gets anything new. */
export const pause: Step<Offer> = ({ ledger }) => (ledger.pause ? waiting('indefinite', { type: 'paused' }) : PASSED);
