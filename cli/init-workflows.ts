// The CI workflows that `init` writes.
import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

/** Not through npx, which exits 1 when it cannot start a command, as `diff` does when it finds differences. */
const RUN = 'node_modules/.bin/hcp-karpenter';

const NEEDS = "# The repository's package.json and package-lock.json must have hcp-karpenter as a dependency.";

const IMAGE_DIR = 'node_modules/hcp-karpenter/lib/image';

const IMPORT_BRANCH = 'hcp-karpenter/import';
const IMPORT_TITLE = 'Import the live clusters';

const indented = (script: string, spaces: number): string => script.replace(/\n/g, `\n${' '.repeat(spaces)}`);

const diffInto = (file: string): string => `\
# Exit 1 says that there are differences. A command that has crashed prints no report.
${RUN} diff "$FLEET" --format markdown > ${file} || test $? -eq 1
test -s ${file}`;

const ROLLOUT = `${RUN} rollout "$FLEET" --pull-request-if-protected --allow-node-removal "$ALLOW_NODE_REMOVAL"`;

/** Ends the job if nothing has changed. Leaves the exit code of `import` in `problems`. */
const COMMIT_IMPORT = `\
# Exit 1 says that some clusters need a person. The others are imported all the same.
problems=0
${RUN} import "$FLEET" || problems=$?
test "$problems" -le 1
git add --all -- "$FLEET" ':(exclude,glob)**/node_modules/**'
if git diff --cached --quiet; then exit "$problems"; fi
git -c user.name=hcp-karpenter -c user.email=hcp-karpenter@localhost commit --quiet --message '${IMPORT_TITLE}'`;

/** A tag that exists is never built again: that would change every ring at once. */
const pushMissing = (images: string): string => `\
for image in ${images}; do
  printf '%s' "$REGISTRY_PASSWORD" | docker login --username "$REGISTRY_USER" --password-stdin "\${image%%/*}"
  docker buildx imagetools inspect "$image" > /dev/null 2>&1 ||
    docker buildx build --platform linux/amd64,linux/arm64 --tag "$image" --push --file ${IMAGE_DIR}/Containerfile ${IMAGE_DIR}
done`;

const GITHUB_SETUP = `\
- uses: actions/checkout@v4
  # With the whole history, an older commit is known for one, and is not published over a newer.
  with: { fetch-depth: 0 }
- uses: actions/setup-node@v4
  with: { node-version: 24 }
- run: npm ci`;

const GITHUB_KUBECONFIG = `\
- name: Write the kubeconfig
  env:
    CONTENT: \${{ secrets.MANAGEMENT_KUBECONFIG }}
  run: |
    test -n "$CONTENT" || { echo 'Set the secret MANAGEMENT_KUBECONFIG.' >&2; exit 2; }
    (umask 077 && printf '%s\\n' "$CONTENT" > "$RUNNER_TEMP/kubeconfig")
    echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"`;

const githubWorkflow = (fleet: string): string => `\
${NEEDS}
# Set the secret MANAGEMENT_KUBECONFIG to a kubeconfig whose user has the bootstrap's ClusterRole hcp-karpenter-reader.
# If the rendered branch is in another repository, set the secret RENDERED_TOKEN to a token for that one.
# To have each new tag of images.agent built and pushed, set the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
name: hcp-karpenter
on:
  pull_request:
  push:
  schedule:
    - cron: '17 5 * * *'
  workflow_dispatch:
    inputs:
      allow-node-removal:
        description: A selector of the clusters whose nodes this rollout may remove, or * for all
env:
  FLEET: ${JSON.stringify(fleet)}
jobs:
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions: { contents: read, pull-requests: write }
    steps:
      ${indented(GITHUB_SETUP, 6)}
      - name: Compare
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_TOKEN || github.token }}
        run: |
          ${indented(diffInto('"$RUNNER_TEMP/diff.md"'), 10)}
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: \${{ github.token }}
          NUMBER: \${{ github.event.number }}
        run: |
          # The mark tells this comment from those of other workflows, which have the same author.
          export MARK="<!-- hcp-karpenter diff $FLEET -->"
          { echo "$MARK"; cat "$RUNNER_TEMP/diff.md"; } > "$RUNNER_TEMP/comment.md"
          issues="repos/$GITHUB_REPOSITORY/issues"
          own=$(gh api --paginate "$issues/$NUMBER/comments" \\
            --jq '.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id')
          if test -n "$own"; then
            gh api --silent --method PATCH "$issues/comments/\${own%%[!0-9]*}" --field "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi
  rollout:
    if: contains(fromJSON('["push", "workflow_dispatch"]'), github.event_name) && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write }
    # One at a time. A job that runs out of time goes on from where it was when it is run again.
    concurrency: hcp-karpenter-rollout
    steps:
      ${indented(GITHUB_SETUP, 6)}
      ${indented(GITHUB_KUBECONFIG, 6)}
      - name: Build the agent's image
        if: vars.REGISTRY_USER != ''
        env:
          REGISTRY_USER: \${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: \${{ secrets.REGISTRY_PASSWORD }}
        run: |
          images=$(${RUN} images "$FLEET")
          docker buildx create --use
          ${indented(pushMissing('$images'), 10)}
      - name: Roll out
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_TOKEN || github.token }}
          ALLOW_NODE_REMOVAL: \${{ inputs.allow-node-removal }}
        run: ${ROLLOUT}
  # Nodes follow an upgrade of their control plane through this pull request, and so through the same gates.
  import:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write }
    steps:
      ${indented(GITHUB_SETUP, 6)}
      ${indented(GITHUB_KUBECONFIG, 6)}
      - name: Import
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_TOKEN || github.token }}
          GH_TOKEN: \${{ github.token }}
        run: |
          ${indented(COMMIT_IMPORT, 10)}
          # A pull request that a workflow opens starts no workflow, so its description holds the diff.
          ${indented(diffInto('"$RUNNER_TEMP/diff.md"'), 10)}
          git push --force origin HEAD:refs/heads/${IMPORT_BRANCH}
          pulls="repos/$GITHUB_REPOSITORY/pulls"
          open=$(gh api "$pulls?head=$GITHUB_REPOSITORY_OWNER:${IMPORT_BRANCH}" --jq '.[0].number // empty')
          if test -n "$open"; then
            gh api --silent --method PATCH "$pulls/$open" --field "body=@$RUNNER_TEMP/diff.md"
          else
            gh api --silent "$pulls" --field "body=@$RUNNER_TEMP/diff.md" --raw-field title='${IMPORT_TITLE}' \\
              --raw-field head=${IMPORT_BRANCH} --raw-field "base=$GITHUB_REF_NAME"
          fi
          exit "$problems"
`;

const gitlabWorkflow = (fleet: string): string => `\
${NEEDS}
# Set two CI/CD variables, both protected and with the environment scope hcp-karpenter, so that no merge request gets them:
#   WRITE_TOKEN   a masked project access token with the scopes write_repository and api
#   KUBECONFIG    of the type File: a kubeconfig whose user has the bootstrap's ClusterRole hcp-karpenter-reader
# To have each new tag of images.agent built and pushed, set REGISTRY_USER and REGISTRY_PASSWORD, both protected.
# Add a pipeline schedule, so that nodes follow the upgrades of their control planes.
.hcp-karpenter:
  image: node:24
  variables:
    FLEET: ${JSON.stringify(fleet)}
    # With the whole history, an older commit is known for one, and is not published over a newer.
    GIT_DEPTH: '0'
  before_script:
    - npm ci

diff:
  extends: .hcp-karpenter
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      # The job's own token can only read.
      export GIT_TOKEN="$CI_JOB_TOKEN" GIT_USERNAME=gitlab-ci-token
      ${indented(diffInto('diff.md'), 6)}
      cat diff.md
  artifacts:
    expose_as: Rendered diff
    paths: [diff.md]

list-images:
  extends: .hcp-karpenter
  stage: .pre
  rules: &with-registry
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule" && $REGISTRY_USER
  script:
    - ${RUN} images "$FLEET" > images.txt
  artifacts:
    paths: [images.txt, ${IMAGE_DIR}]

image:
  stage: build
  image: docker:28
  services: [docker:28-dind]
  rules: *with-registry
  script:
    - |
      docker context create builder
      docker buildx create --use builder
      ${indented(pushMissing('$(cat images.txt)'), 6)}

# To remove nodes, run a pipeline by hand with the variable ALLOW_NODE_REMOVAL: a selector of clusters, or * for all.
rollout:
  extends: .hcp-karpenter
  environment: hcp-karpenter
  # One at a time. A job that runs out of time goes on from where it was when it is run again.
  resource_group: hcp-karpenter-rollout
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  script:
    - |
      git fetch --quiet origin "$CI_DEFAULT_BRANCH"
      export GIT_TOKEN="$WRITE_TOKEN"
      ${ROLLOUT}

import:
  extends: .hcp-karpenter
  environment: { name: hcp-karpenter, action: access }
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      ${indented(COMMIT_IMPORT, 6)}
      git -c 'credential.helper=!f() { echo username=oauth2; echo "password=$WRITE_TOKEN"; }; f' \\
        push --force -o merge_request.create -o "merge_request.target=$CI_DEFAULT_BRANCH" \\
        "$CI_PROJECT_URL.git" HEAD:refs/heads/${IMPORT_BRANCH}
      exit "$problems"
`;

/** CI systems look for workflows at the root of the repository. */
function repositoryRoot(directory: string): string {
  for (let dir = directory; dir !== dirname(dir); dir = dirname(dir)) if (existsSync(join(dir, '.git'))) return dir;
  return directory;
}

export interface Workflow {
  readonly system: 'github' | 'gitlab';
  readonly path: string;
  readonly text: string;
  /** The fleet directory, from the root of the repository. */
  readonly fleet: string;
}

/** `directory` is the absolute path of a fleet directory. */
export function workflowsFor(directory: string): { root: string; workflows: Workflow[] } {
  const root = repositoryRoot(directory);
  const fleet = relative(root, directory) || '.';
  const workflows: Workflow[] = [
    { system: 'github', fleet, path: join(root, '.github/workflows/hcp-karpenter.yml'), text: githubWorkflow(fleet) },
    { system: 'gitlab', fleet, path: join(root, '.gitlab-ci.yml'), text: gitlabWorkflow(fleet) },
  ];
  return { root, workflows };
}
