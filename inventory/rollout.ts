// `spec.rollout` of a Fleet.
import * as z from 'zod';
import type { Ring, RolloutPolicy } from '../core/contract/rollout-policy.ts';
import * as field from './fields.ts';
import type { Selectable } from '../core/contract/selector.ts';
import type { Pace, RolloutSettings, TeamCheck } from './cluster.ts';
import { teamChecksSchema } from './team-checks.ts';
import { matches, matchSchema } from './match.ts';

/** The ring of the clusters that no other picks. */
const LAST_RING = 'rest';

const pace = z
  .strictObject({
    batchSize: z
      .int()
      .min(1)
      .describe(
        'How many clusters one commit changes. Without it, one cluster, and then four times as many as have passed in the ring.',
      ),
    soakSeconds: field
      .seconds(0, field.MAX_WAIT_SECONDS)
      .describe('How long a batch has to stay Ready before the next.'),
    maxUnhealthy: z.int().min(0).describe('How many clusters of the ring may stop being Ready without a halt.'),
    checks: teamChecksSchema,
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
  approval: z
    .boolean()
    .optional()
    .describe('Whether each build waits for hcp-karpenter approve before it begins here.'),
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
  onFailure: z
    .enum(['rollback', 'halt'])
    .optional()
    .describe('Whether a batch that has failed is rolled back, or left as it is.'),
  probe: z
    .enum(['first', 'every', 'never'])
    .optional()
    .describe(
      'Where a change that replaces nodes is tried on one node: in the first cluster that gets it, in every one, or nowhere.',
    ),
});

const DEFAULT_PACE = { soakSeconds: 60, maxUnhealthy: 0, waitForNodes: false };

const lastRingName = (settings?: RolloutSettings): string => (settings?.rings?.length ? LAST_RING : 'all');

/** A ring's checks. One of its own takes the place of the rollout's with the same name. */
export function listChecks(settings: RolloutSettings | undefined, ring: string): TeamCheck[] {
  const all = [...(settings?.checks ?? []), ...(settings?.rings?.find(({ name }) => name === ring)?.checks ?? [])];
  return [...new Map(all.map((check) => [check.name, check])).values()];
}

export function resolvePolicy(settings: RolloutSettings = {}): RolloutPolicy {
  const { rings = [], timeoutSeconds = 1800, probe = 'first', onFailure = 'rollback', ...pace } = settings;
  const resolveRing = (ring: Pace & { name: string; approval?: boolean }): Ring => {
    const { name, batchSize, soakSeconds, maxUnhealthy, waitForNodes } = { ...DEFAULT_PACE, ...pace, ...ring };
    const checks = listChecks(settings, name).map((check) => check.name);
    const gates = { approval: ring.approval || undefined, checks: checks.length ? checks : undefined };
    return { name, batchSize, soakSeconds, maxUnhealthy, waitForNodes, ...gates };
  };
  return { rings: [...rings, { name: lastRingName(settings) }].map(resolveRing), timeoutSeconds, probe, onFailure };
}

/** The name of the first ring that picks a cluster. */
export const findRing = (settings: RolloutSettings | undefined, cluster: Selectable): string =>
  settings?.rings?.find(({ match }) => matches(match, cluster))?.name ?? lastRingName(settings);
