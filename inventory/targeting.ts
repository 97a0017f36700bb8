// The documents that choose their clusters by annotation: those for guests, and the lifecycle object.
import * as z from 'zod';
import { groupBy } from '../core/base/collections.ts';
import { describeError } from '../core/base/errors.ts';
import { valueAt } from '../core/base/json.ts';
import { oncePerObject } from '../core/base/once.ts';
import { ANNOTATIONS } from '../core/contract/names.ts';
import type { Roster } from '../core/contract/roster.ts';
import { parseSelector, type Selectable, type Selector } from '../core/contract/selector.ts';
import { selectionFault } from './checks/fault.ts';
import type { Document, Origin } from './document.ts';
import * as field from './fields.ts';
import { selectorConditions, SelectorIndex, type Conditions } from './selector-index.ts';
import type { Layer } from './settings.ts';

const SELECTOR = ['metadata', 'annotations', ANNOTATIONS.clusters];

/** What a document holds, with the selector that says which clusters get it. */
export class Targeted<T> {
  readonly origin: Origin;
  readonly #selectorText: unknown;
  /** Undefined if the selector does not parse. That is reported once, and the document then goes to no cluster. */
  readonly #selector?: Selector;
  #hasBadName = false;
  /** Whether `targeting` has given it to some cluster. */
  isUsed = false;

  constructor(
    { origin, value }: Document,
    readonly name: string,
    readonly content: T,
  ) {
    this.origin = origin;
    this.#selectorText = valueAt(value, SELECTOR);
    try {
      this.#selector = parseSelector(this.#selectorText === undefined ? undefined : this.selectorText);
    } catch (error) {
      origin.error('invalid-field', SELECTOR, this.#selectorText, describeError(error));
    }
  }

  targets(cluster: Selectable): boolean {
    return this.#selector?.(cluster) ?? false;
  }

  get conditions(): Conditions {
    return this.#selector ? selectorConditions(this.selectorText || undefined) : [];
  }

  get selectorText(): string {
    return typeof this.#selectorText === 'string' ? this.#selectorText : '';
  }

  checkNames(roster: Roster): void {
    const fault = this.#selector && roster.checkSelector(this.selectorText || undefined);
    this.#hasBadName = !!fault;
    if (fault) this.origin.report(selectionFault(SELECTOR, fault), this.selectorText);
  }

  warnIfUnused(): void {
    if (!this.#selectorText || !this.#selector || this.isUsed || this.#hasBadName) return;
    this.origin.warn(
      'unused-selector',
      SELECTOR,
      this.#selectorText,
      "This picks no cluster. Check it against the clusters' labels.",
    );
  }
}

const indexOfDocuments = oncePerObject(
  (all: readonly Targeted<unknown>[]) => new SelectorIndex(all.map(({ conditions }) => conditions)),
);

/** The documents that go to a cluster. Two of one name are an error, and only the first is returned. */
export function targeting<T extends Targeted<unknown>>(all: readonly T[], cluster: Selectable): T[] {
  const candidates = indexOfDocuments(all)
    .candidatesFor(cluster)
    .flatMap((i) => all[i] ?? []);
  const picked = candidates.filter((each) => each.targets(cluster));
  for (const each of picked) each.isUsed = true;
  const groups = groupBy(picked, (each) => each.name);
  for (const [first, second] of groups.values()) {
    second?.origin.errorOnce(
      'duplicate',
      ['metadata', 'name'],
      second.name,
      `${first.origin.title} in ${first.origin.file} also picks ${cluster.id}. Keep one, or set the annotation ${ANNOTATIONS.clusters} so that they pick different clusters.`,
    );
  }
  return [...groups.values()].map(([first]) => first);
}

const lifecycle = z.object({
  apiVersion: z.literal('autoscaling.openshift.io/v1alpha1'),
  metadata: field.objectMetadata.extend({
    name: z.literal('default', 'The Karpenter object is a singleton. Name it default.'),
  }),
  spec: z.strictObject({ logLevel: field.logLevel, interruptionQueue: field.queueName }).partial().optional(),
});

/** Reads OpenShift's `Karpenter` object as a layer of settings. */
export function readLifecycle(document: Document): Targeted<Layer> | undefined {
  const read = document.origin.read(lifecycle, document.value);
  return read && new Targeted(document, read.metadata.name, { karpenter: read.spec });
}
