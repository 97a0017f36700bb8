// A HyperShift NodePool with machines of its own, as far as `convert` understands one.
import * as z from 'zod';
import { Failure } from '../../core/base/errors.ts';
import { formatPath, isObject, valueAt, type JsonObject, type Path } from '../../core/base/json.ts';

const resource = z.object({
  id: z.string().optional(),
  filters: z.array(z.object({ name: z.string(), values: z.array(z.string()) })).optional(),
});
const references = z.array(z.object({ name: z.string() })).default([]);
const amount = z.union([z.number(), z.string()]).optional();
const text = z.string().optional();

const aws = z.object({
  instanceType: z.string(),
  instanceProfile: text,
  subnet: resource.optional(),
  securityGroups: z.array(resource).default([]),
  rootVolume: z
    .object({
      size: z.number(),
      type: text,
      iops: z.number().optional(),
      encrypted: z.boolean().optional(),
      encryptionKey: text,
    })
    .optional(),
  resourceTags: z.array(z.object({ key: z.string(), value: z.string().default('') })).default([]),
  placement: z
    .object({
      marketType: text,
      tenancy: text,
      capacityReservation: z.object({ id: text, marketType: text, preference: text }).optional(),
    })
    .default({}),
});

const spec = z.object({
  clusterName: z.string(),
  arch: z.string().default('amd64'),
  release: z.object({ image: z.string() }),
  config: references,
  tuningConfig: references,
  replicas: z.number().default(0),
  autoScaling: z.object({ min: z.number().default(0), max: z.number() }).optional(),
  nodeLabels: z.record(z.string(), z.string()).optional(),
  taints: z.array(z.object({ key: z.string(), value: text, effect: z.string() })).optional(),
  nodeDrainTimeout: text,
  nodeVolumeDetachTimeout: text,
  management: z
    .object({
      upgradeType: text,
      autoRepair: z.boolean().optional(),
      replace: z
        .object({ strategy: text, rollingUpdate: z.object({ maxSurge: amount, maxUnavailable: amount }).optional() })
        .optional(),
    })
    .default({}),
  platform: z.object({ type: z.literal('AWS'), aws }),
});

export type AwsResource = z.infer<typeof resource>;

export interface FixedPool {
  readonly name: string;
  readonly spec: z.infer<typeof spec>;
  /** The fields that are set and that the schema above lacks, so that a field of a later HyperShift is named too. */
  readonly unread: readonly string[];
  readonly requiresIMDSv2: boolean;
}

function findUnread(value: unknown, read: unknown, path: Path): Path[] {
  if (read === undefined)
    return value === '' || (typeof value === 'object' && !Object.keys(value ?? {}).length) ? [] : [path];
  if (Array.isArray(value)) return value.flatMap((item, i) => findUnread(item, valueAt(read, [i]), [...path, i]));
  return Object.entries(isObject(value) ? value : {}).flatMap(([key, inner]) =>
    findUnread(inner, valueAt(read, [key]), [...path, key]),
  );
}

export function readFixedPool(object: JsonObject): FixedPool {
  const name = String(valueAt(object, ['metadata', 'name']));
  const { data, error } = spec.safeParse(object.spec);
  if (!data)
    throw new Failure(
      `The NodePool ${name} cannot be read. ${formatPath(['spec', ...(error.issues[0]?.path as Path)])}: ${error.issues[0]?.message}`,
    );
  const tokens = valueAt(object, [
    'metadata',
    'annotations',
    'hypershift.openshift.io/ec2-instance-metadata-http-tokens',
  ]);
  return {
    name,
    spec: data,
    unread: findUnread(object.spec, data, ['spec']).map(formatPath),
    requiresIMDSv2: tokens === 'required',
  };
}

export const mostNodes = ({ spec: { autoScaling, replicas } }: FixedPool): number => autoScaling?.max ?? replicas;
