// Reads the documents that are delivered to guests. Their specs are checked later, against each cluster's own CRDs.
import * as z from 'zod';
import { canonical, isObject, omit, valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { GATED_KINDS } from '../../core/contract/gated-kinds.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { isOwnedField } from '../../core/contract/node-class.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { meansDoNotDisrupt } from '../checks/lookalikes.ts';
import type { BootSettings } from '../cluster.ts';
import type { Document } from '../document.ts';
import * as field from '../fields.ts';
import { reportUnreadAnnotation } from '../near-misses.ts';
import { Targeted } from '../targeting.ts';
import { BOOT_ANNOTATIONS, readBootAnnotations } from './boot-annotations.ts';

export interface GuestObject {
  readonly manifest: Manifest;
  /** Of a class: how its nodes boot otherwise than the cluster's. */
  readonly boot?: BootSettings;
  /** Whether it is a class that was written as an OpenshiftEC2NodeClass. */
  readonly fromAutoNode?: boolean;
}

export type GuestDocument = Targeted<GuestObject>;

const OWN_PREFIX = 'hcp-karpenter.dev/';

/** Annotations that a live object collects, and that would fight Karpenter or the agent if they came from Git. */
export const isLiveAnnotation = (key: string): boolean =>
  /^(kubectl\.kubernetes\.io\/last-applied|argocd\.argoproj\.io\/tracking-id|karpenter\.(sh|k8s\.aws)\/.*-hash)/.test(
    key,
  );

const AGENT_ANNOTATIONS: string[] = [
  ANNOTATIONS.applied,
  ANNOTATIONS.created,
  ANNOTATIONS.rotation,
  ANNOTATIONS.probe,
  ANNOTATIONS.limit,
  ANNOTATIONS.ownLimit,
];

function warnOfUnreadAnnotations({ origin, kind }: Document, annotations: StringMap): void {
  const known: string[] = [
    ANNOTATIONS.clusters,
    ANNOTATIONS.allow,
    ...(kind === 'NodePool' ? [ANNOTATIONS.adopt] : []),
    ...(kind.endsWith('NodeClass') ? Object.values(BOOT_ANNOTATIONS) : []),
  ];
  for (const key of Object.keys(annotations)) {
    if (!origin.hasErrors && key.startsWith(OWN_PREFIX) && !known.includes(key) && !AGENT_ANNOTATIONS.includes(key))
      origin.warn(
        'no-effect',
        ['metadata', 'annotations', key],
        undefined,
        `This has no effect on a fleet's ${kind}, which takes: ${known.join(', ')}.`,
      );
  }
}

interface Parts {
  readonly metadata: Manifest['metadata'];
  readonly spec: JsonObject;
  /** With those that are for hcp-karpenter itself, and are not delivered. */
  readonly annotations: StringMap;
}

export function readParts(
  document: Document,
  apiVersion: string | readonly string[],
  namespaced = false,
): Parts | undefined {
  const { origin, value } = document;
  const shape = z.strictObject({
    apiVersion: z.literal([apiVersion].flat()),
    kind: z.string(),
    metadata: namespaced ? field.objectMetadata.extend({ namespace: field.dnsLabel }) : field.objectMetadata,
    spec: z.looseObject({}).optional(),
    status: z.unknown().optional(),
  });
  const read = origin.read(shape, value);
  if (!read) return undefined;
  const { annotations = {} } = read.metadata;
  warnOfUnreadAnnotations(document, annotations);
  const kept = omit(
    annotations,
    (key) => (key.startsWith(OWN_PREFIX) && key !== ANNOTATIONS.adopt) || isLiveAnnotation(key),
  );
  origin.read(field.deliveredAnnotations, kept, ['metadata', 'annotations']);
  const metadata = { ...read.metadata, annotations: Object.keys(kept).length ? kept : undefined };
  return { metadata, annotations, spec: isObject(value.spec) ? value.spec : {} };
}

/** Reads a NodePool, NodeOverlay or CapacityBuffer. */
export function readPlainObject(document: Document): GuestDocument | undefined {
  const { origin, kind } = document;
  const { apiVersion = 'karpenter.sh/v1', namespaced = false } = GATED_KINDS.find((each) => each.kind === kind) ?? {};
  const parts = readParts(document, apiVersion, namespaced);
  if (!parts) return undefined;
  const { metadata, spec } = parts;
  if (kind === 'NodePool' && metadata.name.length > 63)
    origin.error(
      'invalid-field',
      ['metadata', 'name'],
      metadata.name,
      'It becomes a node label, so use at most 63 characters.',
    );
  for (const key of Object.keys(metadata.annotations ?? {}).filter(meansDoNotDisrupt))
    origin.warn(
      'lookalike-key',
      ['metadata', 'annotations', key],
      undefined,
      `This protects no node. Write ${DO_NOT_DISRUPT}: "true" under spec.template.metadata.annotations of a pool.`,
    );
  const name = [metadata.namespace, metadata.name].filter(Boolean).join('/');
  return new Targeted(document, name, { manifest: canonical({ apiVersion, kind, metadata, spec }) });
}

export const classManifest = (metadata: Manifest['metadata'], spec: JsonObject): Manifest =>
  canonical({ apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata, spec });

export function readClass(document: Document): GuestDocument | undefined {
  const { origin, value } = document;
  if (valueAt(value, ['metadata', 'ownerReferences', 0, 'kind']) === 'OpenshiftEC2NodeClass') {
    reportUnreadAnnotation(document, 'AutoNode generated this class');
    origin.warn(
      'ignored-document',
      ['metadata', 'ownerReferences'],
      undefined,
      'AutoNode generated this class, so it is ignored. Keep only its OpenshiftEC2NodeClass in the fleet.',
    );
    return undefined;
  }
  const parts = readParts(document, 'karpenter.k8s.aws/v1');
  if (!parts) return undefined;
  const { metadata, spec, annotations } = parts;
  for (const key of Object.keys(spec).filter(isOwnedField))
    origin.error(
      'invalid-field',
      ['spec', key],
      undefined,
      `The agent sets ${key} on every class, from the cluster's own boot data. Remove it.`,
    );
  const manifest = classManifest(metadata, omit(spec, isOwnedField));
  return new Targeted(document, metadata.name, { manifest, boot: readBootAnnotations(origin, annotations) });
}
