// A guest's object under check, and who is to blame for each of its faults.
import { formatPath, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Fault } from '../checks/fault.ts';
import { patchProblem, type Patched, type PatchStep } from '../patches/apply.ts';
import type { Problems } from '../problems.ts';
import { isWaived } from '../problems.ts';
import type { GuestDocument } from './documents.ts';

export class Subject {
  /** `document` is absent for a default class that the user has only patched. */
  constructor(
    readonly document: GuestDocument | undefined,
    readonly patched: Patched,
    private readonly problems: Problems,
  ) {}

  get isPatched(): boolean {
    return this.patched.steps.length > 0;
  }

  /** Whether a check has found an error in it, for this cluster or an earlier one. */
  get failed(): boolean {
    return !!this.document?.origin.hasErrors || this.problems.has([this.key, 'failed']);
  }

  /** For a message that names a cluster. Of all the clusters for which a field is wrong, only the first is reported. */
  reportOnce(fault: Fault): void {
    if (!isWaived(fault, this.problems.waived) && this.problems.isNew([this.key, fault.path])) this.report([fault]);
  }

  /** The same for two clusters that have the same document and patches. */
  get key(): string {
    return JSON.stringify([this.document?.origin.key, this.patched.steps.map(({ patch }) => patch.place.field)]);
  }

  /** Runs a check of the spec, and blames each fault on the patch that brought it about, or else on the document. */
  check(findFaults: (spec: JsonObject) => Fault[]): void {
    const { manifest, steps } = this.patched;
    const faults = findFaults(manifest.spec ?? {});
    const earlier = faults.length ? steps.map(({ before }) => findFaults(before.spec ?? {})) : [];
    this.report(faults, ({ message }) =>
      steps.findLast((_, i) => !earlier[i]?.some((each) => each.message === message)),
    );
  }

  /** Reports each fault at the last patch that changed the field, else at the one that `cause` names, else in the document. */
  report(faults: readonly Fault[], cause?: (fault: Fault) => PatchStep | undefined): void {
    const { manifest, steps } = this.patched;
    for (const fault of faults.filter((each) => !isWaived(each, this.document?.origin.waived ?? []))) {
      const path = ['spec', ...fault.path];
      const culprit =
        steps.findLast(({ before, after }) => !sameJson(valueAt(before, path), valueAt(after, path))) ?? cause?.(fault);
      const step = culprit ?? (this.document ? undefined : steps.at(-1));
      if (fault.severity === 'error') this.problems.note([this.key, 'failed']);
      if (step) {
        const message = `After this patch, ${formatPath(path)} of ${manifest.kind} ${manifest.metadata.name}: ${fault.message}`;
        this.problems.add(patchProblem(step.patch, { ...fault, message }));
      } else this.document?.origin.report({ ...fault, path }, valueAt(this.document.content.manifest, path));
    }
  }
}
