/** What will differ once a cluster's pods run on Karpenter's nodes. */
export class Remarks {
  /** What a NodePool asks for and that has no equivalent. Any of these makes the exit code 1. */
  readonly gaps = new Set<string>();
  /** Where HyperShift does something unasked that Karpenter does otherwise. */
  readonly notes = new Set<string>();

  gap(applies: unknown, text: string): void {
    if (applies) this.gaps.add(text);
  }

  note(applies: unknown, text: string): void {
    if (applies) this.notes.add(text);
  }
}
