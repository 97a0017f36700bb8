import { VERSION } from '../contract/names.ts';
import { DEFAULT_VERSION, SUPPORTED_VERSIONS } from '../karpenter/releases.ts';

export const SCHEMA_FILE = 'fleet.schema.json';

export const fleetFile = ({
  repo = 'https://git.example.com/platform/fleet.git',
  image = `registry.example.com/hcp-karpenter:${VERSION}`,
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
      # Your build of hcp-karpenter's Containerfile.
      agent: ${JSON.stringify(image)}
    karpenter:
      # One of ${SUPPORTED_VERSIONS.join(', ')}. It is pinned, so that an upgrade of hcp-karpenter leaves it alone.
      version: ${DEFAULT_VERSION}
      # A cluster opts in by having a role: here, in an override, or in its annotation hcp-karpenter.dev/role-arn.
      # \${CLUSTER_NAME} stands for the cluster's infraID.
      # roleARN: arn:aws:iam::111122223333:role/\${CLUSTER_NAME}-karpenter
    nodes:
      # Which defaults the classes get. Changing it replaces nodes.
      edition: 2
  # Overrides apply in order, to the clusters that they match by name or by labels.
  overrides: []
  # - match: { labels: { ring: canary } }
  #   settings: { karpenter: { logLevel: debug } }
`;

export const EXAMPLE_POOL_FILE = `\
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

// --no keeps npx from fetching a package of this name that the repository does not depend on.
const RUN = 'npx --no hcp-karpenter';
const NEEDS = "# The repository's package.json and package-lock.json must have hcp-karpenter as a dependency.";

export const githubWorkflow = (fleet: string): string => `\
${NEEDS}
name: hcp-karpenter
on:
  pull_request:
  push:
    branches: [main]
env:
  FLEET: ${JSON.stringify(fleet)}
  # If the rendered branch is in another repository, use a secret with a token for that one.
  GIT_TOKEN: \${{ github.token }}
jobs:
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions: { contents: read, pull-requests: write }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npm ci
      # Exit 1 only says that there are differences.
      - run: ${RUN} diff "$FLEET" --format markdown > "$RUNNER_TEMP/diff.md" || test $? -eq 1
      - run: cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      - if: github.event.pull_request.head.repo.full_name == github.repository
        run: gh pr comment \${{ github.event.number }} --body-file "$RUNNER_TEMP/diff.md" --edit-last --create-if-none
        env:
          GH_TOKEN: \${{ github.token }}
  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions: { contents: write }
    # One at a time, so that an older commit never lands after a newer one.
    concurrency: hcp-karpenter-publish
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npm ci
      - run: ${RUN} publish "$FLEET"
`;

export const gitlabWorkflow = (fleet: string): string => `\
${NEEDS}
# Set GIT_TOKEN as a masked CI/CD variable: a project access token with the scope write_repository.
.hcp-karpenter:
  image: node:24
  variables:
    FLEET: ${JSON.stringify(fleet)}
  before_script:
    - npm ci

diff:
  extends: .hcp-karpenter
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Exit 1 only says that there are differences.
    - ${RUN} diff "$FLEET" --format markdown > diff.md || test $? -eq 1
    - cat diff.md
  artifacts:
    expose_as: Rendered diff
    paths: [diff.md]

publish:
  extends: .hcp-karpenter
  # One at a time, so that an older commit never lands after a newer one.
  resource_group: hcp-karpenter-publish
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - ${RUN} publish "$FLEET"
`;
