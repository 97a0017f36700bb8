import * as z from 'zod';
import { prettyJson, type StringMap } from '../core/base/json.ts';
import { crdsFor, findSchema } from '../core/karpenter/crds.ts';
import { DEFAULT_VERSION, SUPPORTED_VERSIONS } from '../core/karpenter/releases.ts';
import { PLACEHOLDER_IMAGE } from '../inventory/fields.ts';
import { fleetSchema, NEWEST_EDITION } from '../inventory/settings.ts';

const SCHEMA_FILE = 'fleet.schema.json';

const schemaFile = (): string =>
  prettyJson(z.toJSONSchema(fleetSchema, { io: 'input', target: 'draft-7', unrepresentable: 'any' }));

const OBJECTS_SCHEMA_FILE = 'karpenter.schema.json';

/** Kubernetes's own words, which JSON Schema lacks. */
const withoutExtensions = (key: string, value: unknown): unknown =>
  key.startsWith('x-kubernetes-') ? undefined : value;

/** For the files that hold pools and classes. A class inherits from the default one, so none of its fields is required. */
function objectsSchemaFile(): string {
  const cases = ['NodePool', 'EC2NodeClass'].map((kind) => {
    const spec = findSchema(crdsFor(DEFAULT_VERSION), kind)?.properties?.spec;
    const then = { properties: { spec: kind === 'NodePool' ? spec : { ...spec, required: undefined } } };
    return {
      if: { properties: { kind: { const: kind }, apiVersion: { pattern: '^karpenter' } }, required: ['kind'] },
      then,
    };
  });
  const schema = { $schema: 'http://json-schema.org/draft-07/schema#', type: 'object', allOf: cases };
  return prettyJson(JSON.parse(JSON.stringify(schema, withoutExtensions)));
}

/** The schemas for an editor, by file name. */
export const schemaFiles = (): StringMap => ({
  [SCHEMA_FILE]: schemaFile(),
  [OBJECTS_SCHEMA_FILE]: objectsSchemaFile(),
});

export const GITIGNORE = 'node_modules/\n';

export const fleetFile = ({
  repo = 'https://git.example.com/platform/fleet.git',
  image = PLACEHOLDER_IMAGE,
}: {
  repo?: string;
  image?: string;
}): string => `\
# yaml-language-server: $schema=./${SCHEMA_FILE}
apiVersion: hcp-karpenter.dev/v1alpha1
kind: Fleet
spec:
  gitops:
    # Where publish pushes, and where Argo CD or Flux reads.
    repoURL: ${JSON.stringify(repo)}
    branch: rendered
    # Each engine that is named here gets bootstrap manifests.
    argocd: { namespace: openshift-gitops }
    # flux: { namespace: flux-system }
  defaults:
    images:
      # A release's image, or one in your own registry for the CI workflow to build. \${VERSION} is the package's version.
      agent: ${JSON.stringify(image)}
    karpenter:
      # One of ${SUPPORTED_VERSIONS.join(', ')}. It is pinned, so that an upgrade of hcp-karpenter leaves it alone.
      version: ${DEFAULT_VERSION}
      # A cluster opts in by having a role: here, in an override, or in its annotation hcp-karpenter.dev/role-arn.
      # \${CLUSTER_NAME} stands for the cluster's infraID.
      # roleARN: arn:aws:iam::111122223333:role/\${CLUSTER_NAME}-karpenter
    nodes:
      # Which defaults the classes and pools get. Changing it replaces nodes.
      edition: ${NEWEST_EDITION}
    # The most that each cluster may launch, in all its pools together. The tenant's count too.
    limits: { cpu: 1000 }
  # How \`rollout\` takes a change through the fleet. Label a HostedCluster to put it into a ring. The others come last.
  # rollout:
  #   rings:
  #     - { name: canary, match: { labels: { ring: canary } }, soakSeconds: 10m }

  # Overrides apply in order, to the clusters that they match by name or by labels.
  overrides: []
  # - match: { labels: { ring: canary } }
  #   settings: { karpenter: { logLevel: debug } }
`;

export const EXAMPLE_POOL_FILE = `\
# yaml-language-server: $schema=./${OBJECTS_SCHEMA_FILE}
# Every cluster gets this pool. To pick clusters, add the annotation hcp-karpenter.dev/clusters with a label selector.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  limits: { cpu: "100" }
  template:
    spec:
      # hcp-karpenter gives each cluster the class default.
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
      requirements:
        - { key: kubernetes.io/arch, operator: In, values: [amd64] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
        - { key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r] }
`;
