// The pipeline for GitLab CI.
import {
  RUN,
  NEEDS,
  IMAGE_DIR,
  IMPORT_BRANCH,
  indented,
  diffInto,
  reportInto,
  CLOCK,
  CACHE_DIR,
  toVariableName,
  eachInput,
  ROLLOUT,
  COMMIT_IMPORT,
  pushMissing,
} from './scripts.ts';

const GITLAB_SWITCH = `\
switch_clock() {
  schedules="$CI_API_V4_URL/projects/$CI_PROJECT_ID/pipeline_schedules"
  ask() { printf 'PRIVATE-TOKEN: %s' "$WRITE_TOKEN" | curl --silent --show-error --fail --header @- "$@"; }
  id=$(ask "$schedules?per_page=100" | node --print 'JSON.parse(fs.readFileSync(0)).find((each) => each.description === "${CLOCK}").id' 2> /dev/null) &&
    ask --request PUT --data "active=$1" "$schedules/$id" > /dev/null ||
    echo 'Cannot switch the pipeline schedule ${CLOCK}. See the top of .gitlab-ci.yml.' >&2
}`;

export const gitlabWorkflow = (fleet: string): string => `\
${NEEDS}
# Set two CI/CD variables, both protected and with the environment scope hcp-karpenter, so that no merge request gets them:
#   WRITE_TOKEN   a masked project access token, or on the free tier a personal one, with the scopes write_repository and api
#   KUBECONFIG    of the type File: a kubeconfig whose user has the bootstrap's ClusterRole hcp-karpenter-reader
# To have each new tag of images.agent built and pushed, set REGISTRY to that one host, REGISTRY_USER and REGISTRY_PASSWORD, all protected.
# Add two pipeline schedules. One every ten minutes, with the description ${CLOCK} and owned by the user of WRITE_TOKEN,
# goes on with a rollout, and is switched off while there is none. A nightly one with the input action: import has nodes follow
# the upgrades of their control planes.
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

# To approve, pause, retry, roll back, skip, hurry or remove nodes, run a pipeline by hand with the inputs above.
rollout:
  extends: .hcp-karpenter
  environment: hcp-karpenter
  timeout: 30m
  # It has no resource_group, behind which a fix would queue. Two runs at once take each step once, and the newer takes over.
  interruptible: true
  rules:
    # The nightly run is for the clusters that were put off.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      git fetch --quiet origin "$CI_DEFAULT_BRANCH"
      export GIT_TOKEN="$WRITE_TOKEN"
      ${indented(GITLAB_SWITCH, 6)}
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
