// What the checks of a pool or class give, and what they know of its cluster.
import type { z } from 'zod';
import { valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import type { SelectionFault } from '../../core/contract/roster.ts';
import { type Replacement } from '../../core/contract/windows.ts';
import { type Finding } from '../problems.ts';
import { HAZARD_CHECKS, type CheckId, type WarningId } from './ids.ts';

/** It is an error only if it cannot work. The message names no cluster, so that a shared document is reported once. */
export interface Fault {
  readonly severity: Finding['severity'];
  readonly check: CheckId;
  /** From the document's `spec`. */
  readonly path: Path;
  readonly message: string;
}

export const errorAt = (check: CheckId, path: Path, message: string): Fault => ({
  severity: 'error',
  check,
  path,
  message,
});
export const warningAt = (check: WarningId, path: Path, message: string): Fault => ({
  severity: check in HAZARD_CHECKS ? 'hazard' : 'warning',
  check,
  path,
  message,
});

export const selectionFault = (path: Path, { check, message }: SelectionFault): Fault =>
  check === 'unknown-cluster' ? warningAt(check, path, message) : errorAt(check, path, message);

/** For one of several alternatives that is wrong: that is fatal only if no other is right. */
export const faultAt = (check: WarningId, fatal: boolean, path: Path, message: string): Fault =>
  fatal ? errorAt(check, path, message) : warningAt(check, path, message);

/** The same faults, with their paths from further up. */
export const under = (at: Path, faults: readonly Fault[]): Fault[] =>
  faults.map((fault) => ({ ...fault, path: [...at, ...fault.path] }));

export interface CheckContext {
  readonly region: string;
  readonly architectures: readonly string[];
  /** Karpenter's release, gates and settings. */
  readonly version: string;
  readonly featureGates: Readonly<Record<string, boolean>>;
  readonly settings: Readonly<Record<string, string | number | boolean>>;
  readonly hasInterruptionQueue: boolean;
  readonly windows: Replacement['windows'];
}

/** The items of a list in a spec that has passed its schema, each with its path. */
export function itemsAt<Item = JsonObject>(spec: unknown, at: Path): { item: Item; path: Path }[] {
  const list = valueAt(spec, at);
  return Array.isArray(list) ? list.map((item: Item, i) => ({ item, path: [...at, i] })) : [];
}

export function entriesAt(spec: unknown, at: Path): { key: string; value: string; path: Path }[] {
  const entries = Object.entries((valueAt(spec, at) ?? {}) as Record<string, string | number>);
  return entries.map(([key, value]) => ({ key, value: String(value), path: [...at, key] }));
}

/** The message with which one of the forms in fields.ts refuses a value, as an error. */
export function formFaults(form: z.ZodType, value: unknown, path: Path): Fault[] {
  const message = form.safeParse(value).error?.issues[0]?.message;
  return message ? [errorAt('invalid-field', path, message)] : [];
}
