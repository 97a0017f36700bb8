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

const reportInto = (file: string): string => `\
# Exit 1 says that something in the fleet is wrong, which the report shows.
${RUN} report "$FLEET" --out ${file} || test $? -eq 1`;

/** Each run ends well within a job's time limit. The schedule goes on from there. */
const MAX_SECONDS = 540;
const EVERY_TEN_MINUTES = '*/10 * * * *';
const NIGHTLY = '17 5 * * *';
const CACHE_DIR = '.hcp-karpenter-cache';

/** What a person can ask of a run by hand. Each reaches the script as a variable, and so stays text. */
const INPUTS = {
  action: 'rollout, retry to try a failed change again, or rollback',
  only: 'A selector of the clusters to change ahead of their rings, or to roll back',
  skip: 'A selector of the clusters to put off',
  urgent: 'true to skip soaks and windows. Probes still run',
  'allow-node-removal': 'A selector of the clusters whose nodes this rollout may remove, or * for all',
};

const toVariableName = (input: string): string => `ROLLOUT_${input.toUpperCase().replaceAll('-', '_')}`;
const eachInput = (line: (name: string, description: string) => string): string =>
  Object.entries(INPUTS)
    .map(([name, description]) => line(name, description))
    .join('\n');

const ROLLOUT = `\
set -- --pull-request-if-protected --max-seconds ${MAX_SECONDS}
test -z "$ROLLOUT_ONLY" || set -- "$@" --only "$ROLLOUT_ONLY"
if test "$ROLLOUT_ACTION" = rollback; then exec ${RUN} rollback "$FLEET" "$@"; fi
test "$ROLLOUT_ACTION" != retry || set -- "$@" --retry
test "$ROLLOUT_URGENT" != true || set -- "$@" --urgent
test -z "$ROLLOUT_SKIP" || set -- "$@" --skip "$ROLLOUT_SKIP"
${RUN} rollout "$FLEET" "$@" --allow-node-removal "$ROLLOUT_ALLOW_NODE_REMOVAL"`;

/** Ends the job if nothing has changed. Leaves the exit code of `import` in `problems`. */
const COMMIT_IMPORT = `\
# Exit 1 says that some clusters need a person. The others are imported all the same.
problems=0
${RUN} import "$FLEET" || problems=$?
test "$problems" -le 1
git add --all -- "$FLEET" ':(exclude,glob)**/node_modules/**' ':(exclude)${CACHE_DIR}'
if git diff --cached --quiet; then exit "$problems"; fi
git -c user.name=hcp-karpenter -c user.email=hcp-karpenter@localhost commit --quiet --message '${IMPORT_TITLE}'`;

/** A tag that exists is never built again: that would change every ring at once. The password goes to one registry alone. */
const pushMissing = (images: string): string => `\
printf '%s' "$REGISTRY_PASSWORD" | docker login --username "$REGISTRY_USER" --password-stdin "$REGISTRY"
for image in ${images}; do
  test "\${image%%/*}" = "$REGISTRY" || continue
  answer=$(docker buildx imagetools inspect "$image" 2>&1) && continue
  case "$answer" in
    *': not found' | *'manifest unknown'*) ;;
    *) echo "Cannot tell whether $image exists: $answer" >&2; exit 2 ;;
  esac
  docker buildx build --platform linux/amd64,linux/arm64 --tag "$image" --push --file ${IMAGE_DIR}/Containerfile ${IMAGE_DIR}
done`;

const GITHUB_SETUP = `\
- uses: actions/checkout@v4
  # With the whole history, an older commit is known for one, and is not published over a newer.
  with: { fetch-depth: 0 }
- uses: actions/setup-node@v4
  with: { node-version: 24 }
- uses: actions/cache@v4
  with:
    path: ~/.cache/hcp-karpenter
    key: hcp-karpenter-\${{ github.sha }}
    restore-keys: hcp-karpenter-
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
# Create the environment hcp-karpenter, limit it to the default branch, and give it these, so that no pull request gets them:
#   MANAGEMENT_KUBECONFIG   a secret: a kubeconfig whose user has the bootstrap's ClusterRole hcp-karpenter-reader
#   RENDERED_TOKEN          a secret, if the rendered branch is in another repository: a token that writes there
#   REGISTRY, REGISTRY_USER variables, and the secret REGISTRY_PASSWORD, to have new tags of images.agent built for that one host
# If the rendered branch is in another repository, also set the repository's secret RENDERED_READ_TOKEN to a token that only reads.
name: hcp-karpenter
on:
  pull_request:
  push:
  schedule:
    - cron: '${EVERY_TEN_MINUTES}'
    - cron: '${NIGHTLY}'
  workflow_dispatch:
    inputs:
      ${indented(
        eachInput((name, description) => `${name}: { description: '${description}' }`),
        6,
      )}
env:
  FLEET: ${JSON.stringify(fleet.replaceAll('${{', "${{ '${{' }}"))}
jobs:
  # This job runs a pull request's code, so its token can only read.
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions: { contents: read }
    steps:
      ${indented(GITHUB_SETUP, 6)}
      - name: Check
        run: ${RUN} validate "$FLEET" --format github
      - name: Compare
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_READ_TOKEN || github.token }}
        run: |
          ${indented(diffInto('"$RUNNER_TEMP/diff.md"'), 10)}
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with: { name: diff, path: '\${{ runner.temp }}/diff.md', retention-days: 1 }
  # This one can write, and so checks nothing out.
  comment:
    needs: diff
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions: { pull-requests: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { name: diff, path: '\${{ runner.temp }}' }
      - name: Comment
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
    if: github.event_name != 'pull_request' && github.event.schedule != '${NIGHTLY}' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write }
    environment: hcp-karpenter
    timeout-minutes: 30
    # A rollout can be stopped at any point, so a merge takes the place of a run that waits. A run by hand has a group of its
    # own, so that nothing cancels it. Two runs at once take each step once.
    concurrency:
      group: hcp-karpenter-rollout-\${{ github.event_name == 'workflow_dispatch' && github.run_id || 'automatic' }}
      cancel-in-progress: \${{ github.event_name == 'push' }}
    steps:
      ${indented(GITHUB_SETUP, 6)}
      ${indented(GITHUB_KUBECONFIG, 6)}
      - name: Build the agent's image
        if: vars.REGISTRY != ''
        env:
          REGISTRY: \${{ vars.REGISTRY }}
          REGISTRY_USER: \${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: \${{ secrets.REGISTRY_PASSWORD }}
        run: |
          images=$(${RUN} images "$FLEET")
          docker buildx create --use
          ${indented(pushMissing('$images'), 10)}
      - name: Roll out
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_TOKEN || github.token }}
          ${indented(
            eachInput((name) => `${toVariableName(name)}: \${{ inputs.${name} }}`),
            10,
          )}
        run: |
          ${indented(ROLLOUT, 10)}
      - name: Report
        if: \${{ !cancelled() }}
        env:
          GIT_TOKEN: \${{ secrets.RENDERED_TOKEN || github.token }}
        run: |
          ${indented(reportInto('"$RUNNER_TEMP/fleet.html"'), 10)}
          ${RUN} report "$FLEET" --format markdown >> "$GITHUB_STEP_SUMMARY" || test $? -eq 1
      - uses: actions/upload-artifact@v4
        if: \${{ !cancelled() }}
        with: { name: fleet-report, path: '\${{ runner.temp }}/fleet.html', retention-days: 7 }
  # Nodes follow an upgrade of their control plane through this pull request, and so through the same gates.
  import:
    if: github.event.schedule == '${NIGHTLY}'
    environment: hcp-karpenter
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
#   WRITE_TOKEN   a masked project access token, or on the free tier a personal one, with the scopes write_repository and api
#   KUBECONFIG    of the type File: a kubeconfig whose user has the bootstrap's ClusterRole hcp-karpenter-reader
# To have each new tag of images.agent built and pushed, set REGISTRY to that one host, REGISTRY_USER and REGISTRY_PASSWORD, all protected.
# Add two pipeline schedules. One every ten minutes goes on with a rollout. A nightly one with the input action: import has nodes
# follow the upgrades of their control planes.
spec:
  inputs:
    ${indented(
      eachInput((name, description) => `${name}: { default: '', description: '${description}' }`),
      4,
    )}
---
variables:
  ${indented(
    eachInput((name) => `${toVariableName(name)}: { value: '$[[ inputs.${name} ]]', expand: false }`),
    2,
  )}

.hcp-karpenter:
  image: node:24
  cache: { key: hcp-karpenter, paths: [${CACHE_DIR}] }
  variables:
    FLEET: { value: ${JSON.stringify(fleet).replaceAll('$[[', '$\\x5B[')}, expand: false }
    HCP_KARPENTER_CACHE: ${CACHE_DIR}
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
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule" && $REGISTRY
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

# To retry, roll back, skip, hurry or remove nodes, run a pipeline by hand with the inputs above.
rollout:
  extends: .hcp-karpenter
  environment: hcp-karpenter
  timeout: 30m
  # It has no resource_group, behind which a fix would queue. Two runs at once take each step once, and the newer takes over.
  interruptible: true
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ROLLOUT_ACTION != "import"
  script:
    - |
      git fetch --quiet origin "$CI_DEFAULT_BRANCH"
      export GIT_TOKEN="$WRITE_TOKEN"
      ${indented(ROLLOUT, 6)}
  after_script:
    - |
      export GIT_TOKEN="$WRITE_TOKEN"
      ${indented(reportInto('fleet.html'), 6)}
  artifacts: { when: always, expose_as: Fleet report, paths: [fleet.html], expire_in: 7 days }

import:
  extends: .hcp-karpenter
  environment: { name: hcp-karpenter, action: access }
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ROLLOUT_ACTION == "import"
  script:
    - |
      ${indented(COMMIT_IMPORT, 6)}
      # With a user's name in the address, the runner's rules do not put the job's own token there, which cannot push.
      git -c credential.helper= -c 'credential.helper=!f() { echo "password=$WRITE_TOKEN"; }; f' \\
        push --force -o merge_request.create -o "merge_request.target=$CI_DEFAULT_BRANCH" \\
        "$(printf %s "$CI_PROJECT_URL" | sed s,://,://oauth2@,).git" HEAD:refs/heads/${IMPORT_BRANCH}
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
