// The workflows for GitHub Actions.
import {
  RUN,
  NEEDS,
  IMPORT_BRANCH,
  IMPORT_TITLE,
  indented,
  diffInto,
  reportInto,
  EVERY_TEN_MINUTES,
  CLOCK,
  NIGHTLY,
  toVariableName,
  eachInput,
  ROLLOUT,
  COMMIT_IMPORT,
  pushMissing,
} from './scripts.ts';

const GITHUB_SWITCH = `\
switch_clock() {
  if "$1"; then verb=enable; else verb=disable; fi
  gh api --silent --method PUT "repos/$GITHUB_REPOSITORY/actions/workflows/${CLOCK}.yml/$verb" ||
    echo "::notice::Cannot $verb the workflow ${CLOCK}. It may be so already."
}`;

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

export const githubWorkflow = (fleet: string): string => `\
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
    # The nightly run is for the clusters that were put off.
    if: github.event_name != 'pull_request' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write, actions: write }
    environment: hcp-karpenter
    timeout-minutes: 30
    # A rollout can be stopped at any point, so a merge takes the place of a run that waits. A run by hand has a group of its
    # own, so that nothing cancels it. Two runs at once take each step once.
    concurrency:
      group: hcp-karpenter-rollout-\${{ github.event_name == 'workflow_dispatch' && inputs.action != 'continue' && github.run_id || 'automatic' }}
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
          GH_TOKEN: \${{ github.token }}
          ${indented(
            eachInput((name) => `${toVariableName(name)}: \${{ inputs.${name} }}`),
            10,
          )}
        run: |
          ${indented(GITHUB_SWITCH, 10)}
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

export const GITHUB_CLOCK = `\
# Goes on with a rollout. The workflow hcp-karpenter disables this one while there is none, so that it costs nothing then.
name: ${CLOCK}
on:
  schedule:
    - cron: '${EVERY_TEN_MINUTES}'
jobs:
  continue:
    runs-on: ubuntu-latest
    permissions: { actions: write }
    steps:
      - name: Start a run
        env:
          GH_TOKEN: \${{ github.token }}
        run: |
          gh api --silent "repos/$GITHUB_REPOSITORY/actions/workflows/hcp-karpenter.yml/dispatches" \\
            --raw-field "ref=$GITHUB_REF_NAME" --raw-field 'inputs[action]=continue'
`;
