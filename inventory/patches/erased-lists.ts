// A merge patch replaces a list whole. Of two patches that each mean to add to one list, only the later takes effect.
import { formatPath, isObject, sameJson, valueAt, type Path } from '../../core/base/json.ts';
import { warningAt } from '../checks/fault.ts';
import type { Problem } from '../problems.ts';
import { patchProblem, type PatchStep } from './apply.ts';

function findLists(value: unknown, path: Path = []): Path[] {
  if (Array.isArray(value)) return [path];
  return isObject(value) ? Object.entries(value).flatMap(([key, inner]) => findLists(inner, [...path, key])) : [];
}

function itemsAt(manifest: unknown, path: Path): unknown[] {
  const list = valueAt(manifest, path);
  return Array.isArray(list) ? list : [];
}

/** The items that `own` has at this path, and `other` lacks. */
const difference = (own: unknown, other: unknown, path: Path): unknown[] =>
  itemsAt(own, path).filter((item) => !itemsAt(other, path).some((each) => sameJson(each, item)));

export function findErasedLists(steps: readonly PatchStep[]): Problem[] {
  return steps.flatMap(({ patch, before, after }, index) =>
    findLists(index ? patch.merge : undefined).flatMap((path) => {
      const erased = difference(before, after, path);
      if (!erased.length) return [];
      const earlier = steps
        .slice(0, index)
        .find((step) =>
          difference(step.after, step.before, path).some((added) => erased.some((each) => sameJson(each, added))),
        );
      if (!earlier) return [];
      const message = `This patch replaces the list ${formatPath(path)} of ${after.kind} ${after.metadata.name}, and so erases what ${earlier.patch.place.field} put there. Repeat those items here, or add to the list with a JSON patch.`;
      return [patchProblem(patch, warningAt('patch-erases-list', [], message))];
    }),
  );
}
