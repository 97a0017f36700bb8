// The form of a patch in fleet.yaml.
import * as z from 'zod';
import * as field from '../fields.ts';

const target = z.strictObject({
  kind: z.string().min(1).describe('The kind of the objects to patch.'),
  name: z
    .string()
    .min(1, 'The name is empty. Write it, or leave the key out.')
    .optional()
    .describe('Only the object of this name.'),
  group: z.string().optional().describe('Only objects of this API group. Write "" for the core group.'),
  labelSelector: field.selector.optional().describe('Only objects whose labels this picks.'),
});

const pointer = z.string().regex(/^\//, 'Write a JSON pointer, such as /spec/limits/cpu.');

const operation = z.strictObject({
  op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']).describe('The operation of RFC 6902.'),
  path: pointer.describe('The field, as a JSON pointer.'),
  from: pointer.optional().describe('The source of a move or copy.'),
  value: field.anyJson.optional().describe('The value to add, put in place or test for.'),
});

export const patchesSchema = z.array(
  z
    .strictObject({
      target: target.describe('The objects to patch.'),
      merge: z.record(z.string(), field.anyJson).optional().describe('A strategic merge patch. null removes a field.'),
      json: z.array(operation).min(1).optional().describe('The operations of a JSON patch.'),
    })
    .refine(({ merge, json }) => !merge !== !json, 'Give either merge or json.'),
);
