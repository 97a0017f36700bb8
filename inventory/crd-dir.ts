import { relative, resolve } from 'node:path';
import * as z from 'zod';
import { Failure } from '../core/base/errors.ts';
import { byText } from '../core/base/text.ts';
import { adaptCrd, type Crd } from '../core/karpenter/crds.ts';
import { listFiles } from './files.ts';
import { AmbiguousNumber } from './parse.ts';
import type { Problems } from './problems.ts';
import { readDocuments } from './read-documents.ts';

const version = z.object({
  name: z.string(),
  storage: z.boolean(),
  schema: z.object({ openAPIV3Schema: z.object({}) }),
});
const shape = z.object({
  apiVersion: z.literal('apiextensions.k8s.io/v1'),
  metadata: z.object({ name: z.string().regex(/^[a-z0-9.-]+$/) }),
  spec: z.object({
    group: z.string(),
    scope: z.string(),
    names: z.object({ kind: z.string() }),
    versions: z.array(version),
  }),
});

const plainNumbers = (_: string, value: unknown): unknown =>
  value instanceof AmbiguousNumber ? Number(value.text) : value;

/** The user's own CRD files, fitted for a guest. */
export function readCrdDir(root: string, dir: string, problems: Problems): Crd[] {
  const path = resolve(root, dir);
  let files: string[];
  try {
    files = listFiles(path, problems);
  } catch {
    throw new Failure('There is no such directory. Give its path from the fleet directory.');
  }
  const crds = files
    .flatMap((file) => readDocuments(root, relative(root, resolve(path, file)), problems))
    .filter(({ kind, origin, value }) => kind === 'CustomResourceDefinition' && origin.read(shape, value))
    .map(({ value }) => adaptCrd(JSON.parse(JSON.stringify(value, plainNumbers)) as Crd));
  for (const kind of ['EC2NodeClass', 'NodeClaim', 'NodePool']) {
    const found = crds.filter(({ spec }) => spec.names.kind === kind && spec.versions[0]?.name === 'v1').length;
    if (found !== 1)
      throw new Failure(
        `It holds ${found} v1 CRDs for ${kind}. Copy in the files of pkg/apis/crds from one Karpenter release.`,
      );
  }
  return crds.sort((a, b) => byText(a.metadata.name, b.metadata.name));
}
