// The scripts and names that the workflows for GitHub and GitLab share.

/** Not through npx, which exits 1 when it cannot start a command, as `diff` does when it finds differences. */
export const RUN = 'node_modules/.bin/hcp-karpenter';

export const NEEDS = "# The repository's package.json and package-lock.json must have hcp-karpenter as a dependency.";

export const IMAGE_DIR = 'node_modules/hcp-karpenter/lib/image';

export const IMPORT_BRANCH = 'hcp-karpenter/import';
export const IMPORT_TITLE = 'Import the live clusters';

export const indented = (script: string, spaces: number): string => script.replace(/\n/g, `\n${' '.repeat(spaces)}`);

export const diffInto = (file: string): string => `\
# Exit 1 says that there are differences. A command that has crashed prints no report.
${RUN} diff "$FLEET" --format markdown > ${file} || test $? -eq 1
test -s ${file}`;

export const reportInto = (file: string): string => `\
# Exit 1 says that something in the fleet is wrong, which the report shows.
${RUN} report "$FLEET" --out ${file} || test $? -eq 1`;

/** Each run ends well within a job's time limit. The schedule goes on from there. */
const MAX_SECONDS = 540;
export const EVERY_TEN_MINUTES = '*/10 * * * *';
/** The workflow, or on GitLab the pipeline schedule, that goes on with a rollout. It is switched off while there is none. */
export const CLOCK = 'hcp-karpenter-clock';
export const NIGHTLY = '17 5 * * *';
export const CACHE_DIR = '.hcp-karpenter-cache';

/** What a person can ask of a run by hand. Each reaches the script as a variable, and so stays text. */
const INPUTS = {
  action: 'rollout, retry to try a failed change again, rollback, approve, pause or resume',
  ring: 'With approve: the ring',
  build: 'With approve or rollback: the number of the build, if not the usual one',
  reason: 'With pause: why',
  only: 'A selector of the clusters to change ahead of their rings, or to roll back',
  skip: 'A selector of the clusters to put off, or none',
  urgent: 'true to skip soaks and windows. Probes still run',
  'allow-node-removal': 'A selector of the clusters whose nodes this rollout may remove, or * for all',
};

export const toVariableName = (input: string): string => `ROLLOUT_${input.toUpperCase().replaceAll('-', '_')}`;
export const eachInput = (line: (name: string, description: string) => string): string =>
  Object.entries(INPUTS)
    .map(([name, description]) => line(name, description))
    .join('\n');

/** It needs a function `switch_clock`, which takes true or false. A run that fails or is cancelled leaves the clock on. */
export const ROLLOUT = `\
set -- "$FLEET" --pull-request-if-protected --max-seconds ${MAX_SECONDS}
switch_clock true
case "$ROLLOUT_ACTION" in
  '' | rollout | retry | rollback | continue | import) ;;
  approve) ${RUN} approve "$@" --ring "$ROLLOUT_RING" \${ROLLOUT_BUILD:+--build "$ROLLOUT_BUILD"} ;;
  pause) exec ${RUN} rollout "$@" --pause --reason "$ROLLOUT_REASON" ;;
  resume) ${RUN} rollout "$@" --resume ;;
  *) echo "There is no action $ROLLOUT_ACTION." >&2; exit 2 ;;
esac
set -- "$@" --allow-node-removal "$ROLLOUT_ALLOW_NODE_REMOVAL"
test -z "$ROLLOUT_ONLY" || set -- "$@" --only "$ROLLOUT_ONLY"
if test "$ROLLOUT_ACTION" = rollback; then exec ${RUN} rollback "$@" \${ROLLOUT_BUILD:+--to "$ROLLOUT_BUILD"}; fi
test "$ROLLOUT_ACTION" != retry || set -- "$@" --retry
test "$ROLLOUT_URGENT" != true || set -- "$@" --urgent
test -z "$ROLLOUT_SKIP" || set -- "$@" --skip "$ROLLOUT_SKIP"
status=0
RESULT=$(${RUN} rollout "$@" --json) || status=$?
export RESULT
node --print 'JSON.parse(process.env.RESULT).message ?? ""'
# After a run for some clusters alone, the others may still be under way.
if test -z "$ROLLOUT_ONLY" && test "$(node --print 'JSON.parse(process.env.RESULT).outcome')" = completed; then switch_clock false; fi
exit "$status"`;

/** Ends the job if nothing has changed. Leaves the exit code of `import` in `problems`. */
export const COMMIT_IMPORT = `\
# Exit 1 says that some clusters need a person. The others are imported all the same.
problems=0
${RUN} import "$FLEET" || problems=$?
test "$problems" -le 1
git add --all -- "$FLEET" ':(exclude,glob)**/node_modules/**' ':(exclude)${CACHE_DIR}'
if git diff --cached --quiet; then exit "$problems"; fi
git -c user.name=hcp-karpenter -c user.email=hcp-karpenter@localhost commit --quiet --message '${IMPORT_TITLE}'`;

/** A tag that exists is never built again: that would change every ring at once. The password goes to one registry alone. */
export const pushMissing = (images: string): string => `\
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
