// A guest's object under check, and who is to blame for each of its faults.
import { formatPath, sameJson, valueAt } from '../../core/base/json.ts';
import type { Fault } from '../checks/fault.ts';
import { patchProblem, type Patched } from '../patches/apply.ts';
import type { Problems } from '../problems.ts';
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
    if (this.problems.isNew([this.key, fault.path])) this.report([fault]);
  }

  /** The same for two clusters that have the same document and patches. */
  get key(): string {
    return JSON.stringify([this.document?.origin.key, this.patched.steps.map(({ patch }) => patch.place.field)]);
  }

  /** Reports each fault at the last patch that changed the field, or else in the document. */
  report(faults: readonly Fault[]): void {
    const { manifest, steps } = this.patched;
    for (const { severity, path: inSpec, message } of faults) {
      const path = ['spec', ...inSpec];
      const culprit = steps.findLast(({ before, after }) => !sameJson(valueAt(before, path), valueAt(after, path)));
      const step = culprit ?? (this.document ? undefined : steps.at(-1));
      if (severity === 'error') this.problems.note([this.key, 'failed']);
      if (!step) this.document?.origin[severity](path, valueAt(this.document.content.manifest, path), message);
      else {
        const text = `After this patch, ${formatPath(path)} of ${manifest.kind} ${manifest.metadata.name}: ${message}`;
        this.problems.add(patchProblem(step.patch, text, severity === 'error' ? 'error' : 'warning'));
      }
    }
  }
}
