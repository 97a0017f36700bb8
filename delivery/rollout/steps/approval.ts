import { PASSED, waiting, type Offer, type Step } from './step.ts';

/** An approval is for one build. It holds for a later one in each cluster for which that has the same files. */
export const approval: Step<Offer> = (draft, { cluster, build }) => {
  const { ring } = cluster;
  const isApproved = (): boolean =>
    draft.builds.some(
      ({ number, approvals = {}, end }) =>
        Object.hasOwn(approvals, ring) &&
        end !== 'failed' &&
        number <= build &&
        draft.isBehind(cluster, number) &&
        draft.version(cluster, number) === draft.version(cluster, build),
    );
  return !draft.ring(ring).approval || isApproved() ? PASSED : waiting('indefinite', { type: 'approval', ring, build });
};
