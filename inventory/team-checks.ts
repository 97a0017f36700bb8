// `checks` of `spec.rollout` and of a ring: the team's own signals.
import * as z from 'zod';
import * as field from './fields.ts';

/** These are ours, and go to neither a check's command nor its server. */
export const GIT_SECRETS = ['GIT_TOKEN', 'GIT_SIGNING_KEY', 'GIT_SIGNING_PASSPHRASE'];

/** A command has these in its environment, and a query's strings may name them as ${NAME}. */
export const CHECK_VARIABLES = ['CLUSTER_NAME', 'CLUSTER', 'CLUSTER_NAMESPACE', 'MANAGEMENT_CLUSTER', 'RING', 'BUILD'];

const hasNoLogin = (url: string): boolean => !URL.canParse(url) || !(new URL(url).username || new URL(url).password);

const prometheus = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: 'Give the address of the server, such as https://thanos.example.com.' })
      .refine(hasNoLogin, 'A login does not belong in Git. Put a token into a variable, and name that in tokenEnv.')
      .describe('The server, without /api/v1/query.'),
    query: z
      .string()
      .min(1)
      .refine(
        (query) =>
          [...query.matchAll(/\$\{([A-Za-z_]\w*)\}/g)].every(([, name = '']) => CHECK_VARIABLES.includes(name)),
        `A query can have only the variables ${CHECK_VARIABLES.join(', ')}.`,
      )
      .describe('PromQL. Every series of its result has to be within the bounds.'),
    min: z.number().optional().describe('The lowest value that passes.'),
    max: z.number().optional().describe('The highest value that passes.'),
    tokenEnv: z
      .string()
      .regex(/^[A-Z_][A-Z\d_]*$/, 'Give the name of an environment variable, such as THANOS_TOKEN, and not the token.')
      .refine((name) => !GIT_SECRETS.includes(name), 'That is a secret for Git. Give the server a token of its own.')
      .optional()
      .describe('The environment variable that holds a bearer token.'),
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, 'Give min, max or both.')
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, 'min is above max, so no value could pass.');

const check = z
  .strictObject({
    name: field.dnsLabel.describe("The check's name, for messages."),
    prometheus: prometheus.optional().describe('A query whose value has to stay within bounds.'),
    command: z
      .array(z.string())
      .refine(([program]) => program, 'Give a program, and then its arguments.')
      .optional()
      .describe('A program and its arguments, run in the fleet directory without a shell. Exit 0 passes, and 1 fails.'),
    timeoutSeconds: field.seconds(1, 3600).optional().describe('How long one look may take. The default is 60.'),
  })
  .refine((each) => !each.prometheus !== !each.command, 'Give either prometheus or command.');

export const teamChecksSchema = z
  .array(check)
  .refine(
    (checks) => new Set(checks.map(({ name }) => name)).size === checks.length,
    'Give each check a name of its own.',
  )
  .describe(
    "The team's own signals. Each runs for every cluster of a batch, before it is changed and during its soak.",
  );
