// `spec.rollout` of a Fleet.
import * as z from 'zod';
import * as field from './fields.ts';
import type { Selectable } from '../core/contract/selector.ts';
import type { Match } from './cluster.ts';
import { matches, matchSchema } from './match.ts';

/** The ring of the clusters that no other picks. */
export const LAST_RING = 'rest';

const pace = z
  .strictObject({
    batchSize: z.int().min(1).describe('How many clusters one commit changes. Without it, all of the ring.'),
    soakSeconds: field
      .seconds(0, field.MAX_WAIT_SECONDS)
      .describe('How long a batch has to stay Ready before the next.'),
    maxUnhealthy: z.int().min(0).describe('How many clusters of the ring may stop being Ready without a halt.'),
    waitForNodes: z.boolean().describe('Whether a batch waits until its drifted nodes are replaced.'),
  })
  .partial();

const ring = pace.extend({
  name: field.dnsLabel
    .refine(
      (name) => name !== LAST_RING,
      `The clusters that no ring picks are the ring ${LAST_RING}. Choose another name.`,
    )
    .describe("The ring's name, for commits and --until."),
  match: matchSchema.describe('Its clusters, less those that an earlier ring picks.'),
});

export const rolloutSchema = pace.extend({
  rings: z
    .array(ring)
    .refine(
      (rings) => new Set(rings.map(({ name }) => name)).size === rings.length,
      'Give each ring a name of its own.',
    )
    .optional()
    .describe('The rings, in order. The clusters that none picks come last.'),
  timeoutSeconds: field.seconds(1, field.MAX_WAIT_SECONDS).optional().describe('How long each wait may take.'),
  probe: z
    .enum(['first', 'every', 'never'])
    .optional()
    .describe(
      'Where a change that replaces nodes is tried on one node: in the first cluster that gets it, in every one, or nowhere.',
    ),
});

/** The name of the first ring that picks a cluster. A ring without a match picks all. */
export const ringAmong = (rings: readonly { name: string; match?: Match }[], cluster: Selectable): string =>
  rings.find(({ match }) => !match || matches(match, cluster))?.name ?? LAST_RING;
