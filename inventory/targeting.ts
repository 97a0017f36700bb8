// The documents that choose their clusters by annotation: NodePools, EC2NodeClasses and the lifecycle object.
import * as z from 'zod';
import * as field from './fields.ts';
import { groupBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import { canonical, isObject, omit, valueAt } from '../base/json.ts';
import type { Manifest } from '../base/manifest.ts';
import { ANNOTATIONS } from '../contract/names.ts';
import { isOwnedField } from '../contract/node-class.ts';
import { parseSelector, type Selectable, type Selector } from '../contract/selector.ts';
import type { Document, Origin } from './document.ts';
import type { Layer } from './settings.ts';

const SELECTOR = ['metadata', 'annotations', ANNOTATIONS.clusters];

/** What a document holds, with the selector that says which clusters get it. */
export class Targeted<T> {
  readonly origin: Origin;
  readonly #selectorText: unknown;
  /** Undefined if the selector does not parse. That is reported once, and the document then goes to no cluster. */
  readonly #selector?: Selector;

  constructor(
    { origin, value }: Document,
    readonly name: string,
    readonly content: T,
  ) {
    this.origin = origin;
    this.#selectorText = valueAt(value, SELECTOR);
    try {
      this.#selector = parseSelector(typeof this.#selectorText === 'string' ? this.#selectorText : '');
    } catch (error) {
      origin.error(SELECTOR, this.#selectorText, messageOf(error));
    }
  }

  targets(cluster: Selectable): boolean {
    return this.#selector?.(cluster) ?? false;
  }

  warnIfUnused(clusters: readonly Selectable[]): void {
    if (!this.#selectorText || !this.#selector || clusters.some(this.#selector)) return;
    this.origin.warn(SELECTOR, this.#selectorText, "This picks no cluster. Check it against the clusters' labels.");
  }
}

/** The documents that go to a cluster. Two of one name are an error, and only the first is returned. */
export function targeting<T>(all: readonly Targeted<T>[], cluster: Selectable): Targeted<T>[] {
  const groups = groupBy(
    all.filter((each) => each.targets(cluster)),
    (each) => each.name,
  );
  for (const [first, second] of groups.values()) {
    second?.origin.error(
      ['metadata', 'name'],
      second.name,
      `${first.origin.title} in ${first.origin.file} also picks ${cluster.id}. Keep one, or set the annotation ${ANNOTATIONS.clusters} so that they pick different clusters.`,
    );
  }
  return [...groups.values()].map(([first]) => first);
}

const metadata = z.object({
  name: field.dnsName,
  labels: field.labels.optional(),
  annotations: field.annotations.optional(),
});

/** Annotations that a live object collects, and that would fight Karpenter or the agent if they came from Git. */
const isLiveAnnotation = (key: string): boolean =>
  /^(hcp-karpenter\.dev\/|kubectl\.kubernetes\.io\/last-applied|argocd\.argoproj\.io\/tracking-id|karpenter\.(sh|k8s\.aws)\/.*-hash)/.test(
    key,
  );

/** Reads a Karpenter NodePool or EC2NodeClass. Its spec is checked later, against each cluster's own CRDs. */
export function readClassOrPool(document: Document): Targeted<Manifest> | undefined {
  const { origin, group, kind, value } = document;
  const apiVersion = `${group}/v1`;
  const shape = z.strictObject({
    apiVersion: z.literal(apiVersion),
    kind: z.string(),
    metadata,
    spec: z.looseObject({}),
    status: z.unknown().optional(),
  });
  const read = origin.read(shape, value);
  if (!read || !isObject(value.spec)) return undefined;
  const { name, labels, annotations = {} } = read.metadata;
  if (kind === 'NodePool' && name.length > 63)
    origin.error(['metadata', 'name'], name, 'It becomes a node label, so use at most 63 characters.');
  const owned = (key: string): boolean => kind === 'EC2NodeClass' && isOwnedField(key);
  for (const key of Object.keys(value.spec).filter(owned)) {
    origin.error(
      ['spec', key],
      undefined,
      `The agent sets ${key} on every class, from the cluster's own boot data. Remove it.`,
    );
  }
  const kept = omit(annotations, isLiveAnnotation);
  const meta = { name, labels, annotations: Object.keys(kept).length ? kept : undefined };
  return new Targeted(document, name, canonical({ apiVersion, kind, metadata: meta, spec: omit(value.spec, owned) }));
}

const lifecycle = z.object({
  apiVersion: z.literal('autoscaling.openshift.io/v1alpha1'),
  metadata: metadata.extend({ name: z.literal('default', 'The Karpenter object is a singleton. Name it default.') }),
  spec: z.strictObject({ logLevel: field.logLevel, interruptionQueue: field.queueName }).partial().optional(),
});

/** Reads OpenShift's `Karpenter` object as a layer of settings. */
export function readLifecycle(document: Document): Targeted<Layer> | undefined {
  const read = document.origin.read(lifecycle, document.value);
  return read && new Targeted(document, read.metadata.name, { karpenter: read.spec });
}
