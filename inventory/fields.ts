// The forms of single values. Much of this text ends up in paths, ARNs and the AWS config file, so each is strict.
import * as z from 'zod';
import { ownDurationSeconds } from '../core/base/duration.ts';
import { describeError } from '../core/base/errors.ts';
import { parseSelector } from '../core/contract/selector.ts';
import { DNS_NAME, LABEL_TEXT, QUANTITY } from '../core/karpenter/schema.ts';

/** Stands for the cluster's infraID, as in Karpenter's own examples. */
export const CLUSTER_NAME = '${CLUSTER_NAME}';

/** Puts the infraID wherever a user wrote `${CLUSTER_NAME}`. Without one, gives back the same value. */
export function withClusterName<T>(value: T, name: string): T {
  const text = JSON.stringify(value);
  return text.includes(CLUSTER_NAME) ? (JSON.parse(text.replaceAll(CLUSTER_NAME, name)) as T) : value;
}

const shaped = (pattern: string, message: string): z.ZodString =>
  z.string().regex(new RegExp(`^(?:${pattern})$`), message);
const IAM_NAME = String.raw`(?:[\w+=,.@-]|\$\{CLUSTER_NAME\})+`;

export const dnsLabel = shaped(
  '[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?',
  'Use at most 63 lower-case letters, digits and dashes.',
);
export const dnsName = shaped(
  `(?=.{1,253}$)${DNS_NAME}`,
  'Use at most 253 lower-case letters, digits, dashes and dots.',
);
export const labelValue = shaped(
  `(?=.{0,63}$)(?:${LABEL_TEXT})?`,
  'A label value has at most 63 letters, digits, dashes, dots and underscores.',
);
export const labelKey = shaped(
  `(?:${DNS_NAME}/)?(?=.{1,63}$)${LABEL_TEXT}`,
  'This is not a label key. Write it like example.com/name.',
);
export const labels = z.record(labelKey, labelValue);
export const annotations = z.record(z.string(), z.string());
export const objectMetadata = z.object({
  name: dnsName,
  labels: labels.optional(),
  annotations: annotations.optional(),
});

/** An API server takes 256 KiB of annotations. This leaves room for those that Karpenter and the agent add. */
const MAX_ANNOTATION_BYTES = 255 * 1024;
const annotationKey = z
  .string()
  .refine(
    (key) => labelKey.safeParse(key.toLowerCase()).success,
    'This is not an annotation key. Write it like example.com/name.',
  );

export const deliveredAnnotations = z
  .record(annotationKey, z.string())
  .refine(
    (all) => Buffer.byteLength(Object.entries(all).flat().join('')) <= MAX_ANNOTATION_BYTES,
    "These annotations pass the limit of 255 KiB, which with Karpenter's own is all that an API server takes. Shorten them.",
  );
export const anyJson = z.json({ error: 'Quote this value, or write the plain number.' });
export const kubeletConfig = z.record(z.string(), anyJson);

export const selector = z.string().superRefine((text, context) => {
  try {
    parseSelector(text);
  } catch (error) {
    context.addIssue({ code: 'custom', message: describeError(error) });
  }
});

export const configMapNames = z.array(
  z
    .string()
    .refine(
      (name) => dnsName.safeParse(withClusterName(name, 'a')).success,
      "This is not a ConfigMap's name. Use lower-case letters, digits, dashes and dots.",
    ),
);
export const infraID = shaped(
  '[A-Za-z0-9](?:[-A-Za-z0-9.]{0,61}[A-Za-z0-9])?',
  'An infraID has at most 63 letters, digits, dashes and dots. Copy it from the live cluster.',
);
export const region = shaped(
  String.raw`[a-z]{2}(?:-gov)?-(?:central|(?:north|south)?(?:east|west)|north|south)-\d{1,2}`,
  'This is not a region of the aws, aws-cn or aws-us-gov partition. Write it like eu-west-1.',
);
export const iamName = z
  .string()
  .regex(new RegExp(`^${IAM_NAME}$`), {
    error: ({ input }) =>
      `Give the name alone, not an ARN: ${/^arn:.*\/([\w+=,.@-]+)$/.exec(String(input))?.[1] ?? 'letters, digits and +=,.@_-'}`,
  });
export const roleARN = shaped(
  String.raw`arn:aws(?:-cn|-us-gov)?:iam::\d{12}:role/(?:${IAM_NAME}/)*${IAM_NAME}`,
  'This is not the ARN of an IAM role. Write it like arn:aws:iam::111122223333:role/NAME.',
);
export const queueName = shaped(
  String.raw`(?:[\w-]|\$\{CLUSTER_NAME\}){1,80}`,
  "Give the SQS queue's name, not its URL or ARN.",
);
const NOT_AN_IMAGE = 'This is not an image reference. Write it like registry.example.com/name:tag.';
export const image = shaped(String.raw`[A-Za-z0-9][\w./:@-]*`, NOT_AN_IMAGE);

/** In `images.agent` it stands for the package's version, and in `images.karpenter` for `karpenter.version`. */
export const VERSION_VARIABLE = '${VERSION}';
export const versionedImage = shaped(String.raw`[A-Za-z0-9](?:[\w./:@-]|\$\{VERSION\})*`, NOT_AN_IMAGE);

/** What `init` writes if it is given no image. */
export const PLACEHOLDER_IMAGE = `REPLACE-ME/hcp-karpenter:${VERSION_VARIABLE}`;

export const ami = shaped('ami-[0-9a-f]{8,17}', 'This is not the id of an AMI. Write it like ami-0123456789abcdef0.');
export const httpsURL = shaped(
  String.raw`https://[\w.:\[\]-]+(?:/[\w.~%/-]*)?`,
  'This must be an https:// URL, with no query or credentials.',
);
export const proxyURL = shaped(
  String.raw`https?://[\w.:\[\]-]+/?`,
  'Write it like http://proxy.example.com:3128, without credentials: it goes into Git.',
);
export const quantity = z.union(
  [z.number().min(0), shaped(`(?!-)${QUANTITY}`, 'Write a quantity such as 500m or 1Gi.')],
  { error: (issue) => (typeof issue.input === 'object' ? undefined : 'Write a quantity such as 500m or 1Gi.') },
);

/** A number of seconds, or a duration such as `10m`. Either way it is read as seconds. */
export function seconds(least: number, most: number): z.ZodType<number, string | number> {
  const message = `Write seconds from ${least} to ${most}, or a duration such as 10m, 4h or 2d in that range.`;
  return z
    .union([z.number(), z.string()], message)
    .transform((value) =>
      typeof value === 'number' || /^\d+$/.test(value) ? Number(value) : ownDurationSeconds(value),
    )
    .refine((value) => value >= least && value <= most, message);
}

/** Thirty days. A disruption budget can stretch the replacement of nodes over days. */
export const MAX_WAIT_SECONDS = 2_592_000;

export const logLevel = z.enum(['debug', 'info', 'error']);
export const resourceTags = z
  .array(z.object({ key: z.string().min(1), value: z.string().default(''), overridePolicy: z.string().optional() }))
  .default([]);

export const serviceEndpoints = z.array(z.object({ name: z.string(), url: httpsURL })).default([]);

export function getPartition(regionName: string): string {
  if (regionName.startsWith('cn-')) return 'aws-cn';
  return regionName.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
}
