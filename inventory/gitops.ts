// `spec.gitops` of a Fleet.
import * as z from 'zod';
import { isBranchName } from '../clients/git/branch-name.ts';
import * as field from './fields.ts';
import { patchesSchema } from './patches/schema.ts';

const argoCd = z.strictObject({
  namespace: field.dnsLabel.default('argocd').describe("Argo CD's namespace."),
  project: field.dnsName.optional().describe('An AppProject of your own, in place of the rendered one.'),
  destination: z
    .strictObject({
      server: z
        .string()
        .regex(/^https:\/\/\S+$/, 'Write an https:// address.')
        .optional()
        .describe("The management cluster's address in Argo CD."),
      name: z.string().min(1).optional().describe("The management cluster's name in Argo CD."),
    })
    .refine(({ server, name }) => !server !== !name, 'Give either server or name.')
    .optional()
    .describe(
      'For an Argo CD on another cluster. ${MANAGEMENT_CLUSTER} stands for the name that the fleet has for each.',
    ),
  serviceAccount: field.dnsName
    .optional()
    .describe("The application controller's account, which gets the rights to apply a cluster's objects."),
  labels: field.labels.optional().describe('Labels for each Application.'),
  annotations: field.deliveredAnnotations.optional().describe('Annotations for each Application.'),
  autoSync: z.boolean().optional().describe('Whether Applications sync, prune and heal by themselves.'),
  retrySeconds: field
    .seconds(1, field.MAX_WAIT_SECONDS)
    .transform(Math.ceil)
    .optional()
    .describe('How often a sync that has failed is begun anew.'),
});

const flux = z.strictObject({
  namespace: field.dnsLabel.default('flux-system').describe("Flux's namespace."),
  secretRef: field.dnsName.optional().describe('The Secret with credentials for the repository.'),
  interval: z
    .string()
    .regex(/^(\d+[smh])+$/, 'Write a duration such as 10m.')
    .optional()
    .describe('How often each Kustomization is applied again.'),
  serviceAccountName: field.dnsName.optional().describe('The account as which Flux applies them.'),
  verify: z
    .strictObject({ secretRef: field.dnsName.describe('The Secret with the public keys.') })
    .optional()
    .describe("Has Flux verify the signature of the branch's last commit."),
  sources: z
    .int()
    .min(1)
    .max(256)
    .optional()
    .describe("Among how many GitRepositories a management cluster's clusters are shared out."),
  healthCheck: z.boolean().optional().describe('Whether a Kustomization is Ready only while its agent is.'),
});

const SEGMENT = String.raw`\w[\w.-]*`;
const PATH = new RegExp(`^${SEGMENT}(/${SEGMENT})*$`);

export const gitopsSchema = z.strictObject({
  // A short name before an @ is a user's, as Azure DevOps and Bitbucket write their URLs. Tokens are longer.
  repoURL: z
    .string()
    .regex(
      /^(?!https?:\/\/(?![\w.-]{1,24}@)[^/]*@)[^\s{}]+$/,
      'Give the URL without credentials or spaces: it goes into Git. Pass a token in GIT_TOKEN.',
    )
    .optional()
    .describe('The repository of the rendered branch.'),
  branch: z
    .string()
    .regex(PATH, 'Write a branch name such as rendered.')
    .refine((name) => !PATH.test(name) || isBranchName(name), 'Git does not allow this branch name.')
    .default('rendered')
    .describe('The rendered branch.'),
  path: z
    .string()
    .overwrite((path) => path.replace(/^\.(\/|$)/, '').replace(/\/+$/, ''))
    .regex(
      new RegExp(`^$|${PATH.source}`),
      'Write a relative path of letters, digits, dots and dashes, such as fleet/rendered.',
    )
    .default('')
    .describe('The directory on that branch.'),
  argocd: argoCd.optional().describe('Renders the bootstrap for Argo CD.'),
  flux: flux.optional().describe('Renders the bootstrap for Flux.'),
  contexts: z
    .record(field.dnsLabel, z.string().min(1))
    .optional()
    .describe('By management cluster: its context in the kubeconfig.'),
  patches: patchesSchema.optional().describe('Patches for the bootstrap objects.'),
});
