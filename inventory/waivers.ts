// How a user waives a check's warnings: by an annotation of one document, or by the setting `allow`.
import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import { valueAt, type JsonObject } from '../core/base/json.ts';
import { namesIn } from '../core/base/text.ts';
import { ANNOTATIONS } from '../core/contract/names.ts';
import { ERROR_CHECKS, WARNING_CHECKS } from './checks/ids.ts';
import { Origin } from './document.ts';

function describeRefusal(id: unknown): string {
  if (typeof id !== 'string') return "Write a check's id, which its message shows in brackets.";
  if (Object.hasOwn(ERROR_CHECKS, id)) return `The check ${id} gives errors, and only a warning can be waived.`;
  return `No check has the id ${id}. Did you mean ${closest(id, Object.keys(WARNING_CHECKS))}?`;
}

const warningId = z.enum(Object.keys(WARNING_CHECKS), { error: ({ input }) => describeRefusal(input) });

export const waiversSchema = z.array(warningId);

export function readWaivers(document: JsonObject, origin: Origin): string[] {
  const path = ['metadata', 'annotations', ANNOTATIONS.allow];
  const written = valueAt(document, path) ?? undefined;
  if (written === undefined) return [];
  const ids = namesIn(origin.read(z.string(), written, path) ?? '');
  return ids.filter((id) => origin.read(warningId, id, path));
}
