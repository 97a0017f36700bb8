// Reads AutoNode's own kind of class as an EC2NodeClass.
import * as z from 'zod';
import { canonical, mergeJson, omit, valueAt } from '../../core/base/json.ts';
import { OPENSHIFT_CLASS_VERSIONS } from '../../core/contract/auto-node.ts';
import { versionInTag } from '../../core/contract/release.ts';
import { schedulingKubelet } from '../../core/karpenter/kubelet.ts';
import { isReservedTag } from '../../core/karpenter/node-class.ts';
import type { BootSettings } from '../cluster.ts';
import type { Document } from '../document.ts';
import * as field from '../fields.ts';
import { Targeted } from '../targeting.ts';
import { BOOT_ANNOTATIONS, readBootAnnotations } from './boot-annotations.ts';
import { classManifest, readParts, type GuestDocument } from './documents.ts';

/** One of AutoNode's words, as the value that Karpenter has for it. The first versions of the kind wrote that value itself. */
function word<Value>(values: Record<string, Value>): z.ZodType<Value | undefined> {
  const asWord = (given: unknown): unknown => Object.keys(values).find((key) => values[key] === given) ?? given;
  return z
    .preprocess(asWord, z.enum(Object.keys(values)))
    .transform((key) => values[key])
    .optional();
}

const lowerCased = (...words: string[]): z.ZodType<string | undefined> =>
  word(Object.fromEntries(words.map((each) => [each, each.toLowerCase()])));

/** Passed on as it is, and checked against Karpenter's schema. */
const same = z.unknown().optional();

const ebs = z
  .strictObject({
    volumeSizeGiB: z.int().min(1).optional(),
    volumeSize: same,
    volumeType: lowerCased('Standard', 'IO1', 'IO2', 'GP2', 'SC1', 'ST1', 'GP3'),
    encrypted: word({ Encrypted: true, Unencrypted: false }),
    deleteOnTermination: word({ Delete: true, Retain: false }),
    iops: same,
    throughput: same,
    kmsKeyID: same,
    snapshotID: same,
  })
  .transform(({ volumeSizeGiB, ...rest }) => ({
    ...rest,
    volumeSize: volumeSizeGiB ? `${volumeSizeGiB}Gi` : rest.volumeSize,
  }));

const metadataOptions = z
  .strictObject({
    access: word({ HTTPEndpoint: 'enabled', None: 'disabled' }),
    httpIPProtocol: word({ IPv6: 'enabled', IPv4: 'disabled' }),
    httpTokens: lowerCased('Required', 'Optional'),
    httpPutResponseHopLimit: same,
  })
  .transform(({ access, httpIPProtocol, ...rest }) => ({
    ...rest,
    httpEndpoint: access,
    httpProtocolIPv6: httpIPProtocol,
  }));

const device = z.strictObject({
  deviceName: same,
  ebs: ebs.optional(),
  rootVolume: word({ RootVolume: true, NotRootVolume: false }),
});
const reservation = z.strictObject({
  id: same,
  ownerID: same,
  tags: same,
  instanceMatchCriteria: lowerCased('Open', 'Targeted'),
});

const specSchema = z.strictObject({
  subnetSelectorTerms: same,
  securityGroupSelectorTerms: same,
  instanceStorePolicy: same,
  capacityReservationSelectorTerms: z.array(reservation).optional(),
  blockDeviceMappings: z.array(device).optional(),
  ipAddressAssociation: word({ Public: true, SubnetDefault: false }),
  monitoring: word({ Detailed: true, Basic: false }),
  // The names that the two fields above have in OpenShift 4.20 and 4.21.
  associatePublicIPAddress: same,
  detailedMonitoring: same,
  metadataOptions: metadataOptions.optional(),
  tags: z.record(z.string(), z.string()).optional(),
  kubelet: field.kubeletConfig.optional(),
  version: z.string().optional(),
});

/** AutoNode looks a version up in the update service. Rendering is offline, and so needs the image. */
function resolveRelease({ origin, value }: Document, version: string | undefined): string | undefined {
  if (!version) return undefined;
  const image = field.image.safeParse(valueAt(value, ['status', 'releaseImage'])).data;
  // A status that names another version has not caught up with the spec.
  if (image && version.startsWith(versionInTag(image) ?? '')) return image;
  origin.error(
    'missing-setting',
    ['spec', 'version'],
    version,
    `A version alone does not say which image to boot. Add the annotation ${BOOT_ANNOTATIONS.release}, or export the class with its status.releaseImage.`,
  );
  return undefined;
}

export function readOpenshiftClass(document: Document): GuestDocument | undefined {
  const parts = readParts(
    document,
    OPENSHIFT_CLASS_VERSIONS.map(({ apiVersion }) => apiVersion),
  );
  const read = parts && document.origin.read(specSchema, parts.spec, ['spec']);
  if (!parts || !read) return undefined;
  const { ipAddressAssociation, monitoring, tags, kubelet, version, ...rest } = read;
  const spec = {
    ...rest,
    associatePublicIPAddress: ipAddressAssociation ?? rest.associatePublicIPAddress,
    detailedMonitoring: monitoring ?? rest.detailedMonitoring,
    tags: tags && omit(tags, isReservedTag),
    kubelet: schedulingKubelet(kubelet),
  };
  const annotated = readBootAnnotations(document.origin, parts.annotations);
  const release = annotated.release ?? resolveRelease(document, version);
  const boot = canonical(mergeJson({ kubelet, release }, { ...annotated })) as BootSettings;
  return new Targeted(document, parts.metadata.name, {
    manifest: classManifest(parts.metadata, spec),
    boot,
    fromAutoNode: true,
  });
}
