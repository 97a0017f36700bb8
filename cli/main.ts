#!/usr/bin/env node
import tab from '@bomb.sh/tab/commander';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseTerms } from '../core/contract/selector.ts';
import { arrangeHelp } from './help.ts';
import { setSerializer } from './output.ts';
import { addAgentCommand, duration, lazily, newProgram, notEmpty, runProgram, seconds } from './program.ts';

const program = newProgram();

const command = (parent: Command, name: string, description: string): Command =>
  parent
    .command(name)
    .description(description)
    .option('--json', 'print the result as JSON')
    .addOption(
      new Option('-o, --output <format>', 'json is the same as --json; wide adds columns to status and nodes').choices([
        'json',
        'yaml',
        'wide',
      ]),
    );

program.hook('preAction', async (_, action) => {
  const format: unknown = action.getOptionValue('output');
  if (format === 'json' || format === 'yaml') action.setOptionValue('json', true);
  if (format !== 'yaml') return;
  const { toYaml } = await import('../core/base/yaml.ts');
  setSerializer((value) => toYaml([JSON.parse(JSON.stringify(value)) as object]));
});

const repeatable = (value: string, all: string[] = []): string[] => [...all, value];

/** For every flag that picks clusters. A bad selector is reported before any file or server is read. */
function selectors(value: string, all: string[] = []): string[] {
  parseTerms(notEmpty(value));
  return [...all, value];
}

const withKubeconfig = (to: Command): Command =>
  to.option('--kubeconfig <file>', "the management cluster's kubeconfig (default: KUBECONFIG, then ~/.kube/config)");

const withKube = (to: Command): Command =>
  withKubeconfig(to).option('--context <name>', 'the context to use', notEmpty);

const withContexts = (to: Command): Command =>
  withKubeconfig(to)
    .option('--context <name>', 'the context to use; repeatable', (name: string, all?: string[]) =>
      repeatable(notEmpty(name), all),
    )
    .addOption(
      new Option('--fleet <dir>', 'reach every management cluster of its gitops.contexts').conflicts('context'),
    );

const withClusters = (to: Command): Command =>
  to
    .option('--cluster <name>', 'this cluster alone', selectors)
    .option('--only <selector>', 'the clusters that this picks, by name or label; repeatable', selectors);

const withStrict = (to: Command): Command => to.option('--strict', 'fail if the fleet directory has a warning');

const withRepository = (to: Command): Command =>
  to
    .option('--repo <url>', 'an HTTPS or SSH address, or a local path (default: gitops.repoURL)')
    .option('--branch <name>', 'the rendered branch (default: gitops.branch)')
    .option('--token-file <file>', 'a file with the access token (default: the value of GIT_TOKEN)')
    .option(
      '--username <name>',
      'the user name that goes with the token (default: GIT_USERNAME, or what the server expects)',
    )
    .option('--ca-file <file>', 'a private CA to trust (default: GIT_SSL_CAINFO)')
    .option('--timeout <seconds>', 'how long the server may stay silent', seconds, 120)
    .option('--retry-seconds <seconds>', 'for how long a busy server or a lost connection is tried again', seconds, 30);

const withGit = (to: Command): Command =>
  withRepository(withStrict(to)).option(
    '--allow-remove <selector>',
    'let these clusters go although they are not draining; repeatable',
    repeatable,
  );

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 9999.');
  return Number(text);
}

function buildNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give the number of a build, as history lists it.');
  return Number(text);
}

const withScope = (to: Command): Command =>
  to
    .option('--only <selector>', 'the clusters that this picks, by name or label; repeatable', selectors)
    .option('--shard <i/n>', 'one of N parts of the fleet, from 1/N');
const withCommits = (to: Command): Command =>
  withKube(withGit(to))
    .option('--pull-request', 'push another branch, and open or update a pull request')
    .addOption(
      new Option('--forge <name>', 'the kind of server (default: detected)').choices(['github', 'gitlab', 'gitea']),
    )
    .option('--api-url <url>', "the forge's API, if it is not in the usual place")
    .option('--sign [key-file]', 'sign with this SSH private key (default: the value of GIT_SIGNING_KEY)')
    .option('--source-commit <sha>', "for the commit's trailer (default: the fleet directory's HEAD)")
    .option(
      '--allow-node-removal <selector>',
      "agree that nodes of these clusters, or of '*', are removed; repeatable",
      repeatable,
    )
    .option('--allow-older-source', 'publish although the branch was rendered from a newer commit');

withKube(command(program, 'init <dir>', 'start a fleet directory, with a JSON Schema and a CI workflow'))
  .option('--cluster <namespace/name>', 'import this HostedCluster, and opt it in', notEmpty)
  .addOption(
    new Option('--ci <system>', 'the workflow to write').choices(['github', 'gitlab', 'none']).default('github'),
  )
  .option('--repo <url>', 'the repository of the rendered branch')
  .option('--image <image>', 'your build of the agent image')
  .action(lazily(() => import('./init.ts')));

withRepository(
  command(
    program,
    'migrate <dir>',
    'bring a fleet directory from an earlier release to this one; exit 1 if errors are left',
  ),
).action(lazily(() => import('./migrate.ts')));

withKube(command(program, 'import <dir>', "write a management cluster's HostedClusters into a fleet directory"))
  .option('-n, --namespace <namespace>', 'this namespace alone; repeatable', (names: string, all: string[] = []) => [
    ...all,
    ...notEmpty(names).split(','),
  ])
  .option('-l, --selector <selector>', 'the HostedClusters that this picks, by name or label; repeatable', selectors)
  .option(
    '--management-cluster <name>',
    'record that the clusters are on this management cluster, and judge only its own',
    notEmpty,
  )
  .option('--replace-infra-id <namespace/name>', 'let the infraID of this cluster change; repeatable', selectors)
  .action(lazily(() => import('./import.ts')));

withKube(
  command(
    program,
    'adopt <dir>',
    'write what AutoNode gives a cluster into a fleet directory; exit 1 if nodes would not be kept',
  ),
)
  .option('--cluster <namespace/name>', 'this HostedCluster', selectors)
  .option('-l, --selector <selector>', 'the HostedClusters that this picks, by name or label; repeatable', selectors)
  .option('--pools', "take the guest's NodePools into the fleet too (default: they stay the tenant's)")
  .option('--role-arn <arn>', "Karpenter's role (default: from spec.autoNode)")
  .option('--management-cluster <name>', 'record that the clusters are on this management cluster', notEmpty)
  .option('--target-kubeconfig <file>', "the guest's kubeconfig (default: from the control plane namespace)")
  .action(lazily(() => import('./adopt.ts')));

withClusters(
  withKube(
    command(
      program,
      'convert <dir>',
      "write Karpenter pools for a cluster's fixed NodePools; exit 1 if something has no equivalent",
    ),
  ),
)
  .option('--exact-types', 'keep each instance type, instead of widening it to its like')
  .option('--dry-run', 'print the files, and write nothing')
  .action(lazily(() => import('./convert.ts')));

program
  .command('bootstrap <dir>')
  .description('print what points Argo CD or Flux at the rendered branch, for kubectl apply')
  .addOption(
    new Option('--part <name>', "another part of the bootstrap (default: the fleet's engine)").choices([
      'argocd',
      'flux',
      'rbac',
      'monitoring',
    ]),
  )
  .option('--management-cluster <name>', 'which one, if the fleet has several', notEmpty)
  .action(lazily(() => import('./bootstrap.ts')));

command(
  program,
  'explain <dir> <cluster>',
  "show where a cluster's settings, pools, classes and patches come from",
).action(lazily(() => import('./explain.ts')));

command(program, 'images <dir>', "print each value of images.agent that the fleet's clusters have").action(
  lazily(() => import('./images.ts')),
);

withStrict(command(program, 'validate <dir>', 'check a fleet directory, and write nothing'))
  .addOption(
    new Option('--format <format>', 'sarif and github put each problem on its line in a pull request')
      .choices(['text', 'sarif', 'github'])
      .default('text'),
  )
  .action(lazily(() => import('./validate.ts')));

withStrict(command(program, 'synth <dir>', 'render a fleet directory'))
  .option('--out <dir>', 'where to write; - for one stream of YAML on standard output')
  .option('--check', 'write nothing, and exit 1 if the output is stale')
  .action(lazily(() => import('./synth.ts')));

withScope(
  withKube(
    withGit(
      command(program, 'diff <dir>', 'compare a fleet directory with the rendered branch; exit 1 if they differ'),
    ),
  ),
)
  .option('--live', "count the nodes and vCPUs that are affected, tenants' too, from the clusters' statuses")
  .addOption(
    new Option('--format <format>', 'markdown suits a pull request comment')
      .choices(['text', 'markdown'])
      .default('text'),
  )
  .action(lazily(() => import('./diff.ts')));

withScope(withCommits(command(program, 'publish <dir>', 'render, commit and push to the rendered branch')))
  .option('--require-drained', 'before removing a cluster, ask the management cluster whether it is drained', true)
  .option('--no-require-drained', 'take state: draining on the branch for proof, without asking')
  .option('--keep-nodes', 'refuse a change that replaces or removes nodes')
  .option('--all-at-once', 'replace nodes in several running clusters together, with no probe')
  .option('--end-rollout', 'end a rollout that is under way, instead of refusing to publish into it')
  .action(lazily(() => import('./publish.ts')));

const withWaits = (to: Command): Command =>
  withCommits(to)
    .option(
      '--max-seconds <seconds>',
      'end with exit 0 and the outcome waiting, instead of waiting for longer',
      seconds,
    )
    .option('--pull-request-if-protected', 'use pull requests if the branch takes no push');

const RUN_FLAGS = ['plan', 'until', 'only', 'skip', 'urgent', 'retry'];

withWaits(command(program, 'rollout <dir>', 'publish ring by ring, behind probes and gates; exit 1 if it halts'))
  .option('--plan', 'print the rings, batches, probes and affected nodes, and change nothing')
  .option('--until <ring>', 'stop once this ring has passed', notEmpty)
  .option('--only <selector>', 'change these clusters alone, ahead of their rings', selectors)
  .option('--skip <selector>', 'put these clusters off until their build is complete; none ends that', selectors)
  .option('--urgent', 'skip soaks and windows, but no probe')
  .option('--retry', 'try the changes that have failed again')
  .addOption(
    new Option('--pause', 'give no cluster anything new, in any run, until --resume').conflicts([
      ...RUN_FLAGS,
      'resume',
    ]),
  )
  .option('--reason <text>', 'with --pause: why, for whoever looks at the status', notEmpty)
  .addOption(new Option('--resume', 'end a pause').conflicts(RUN_FLAGS))
  .action(lazily(() => import('./rollout.ts')));

withWaits(command(program, 'approve <dir>', 'let a build begin in a ring that waits for approval'))
  .requiredOption('--ring <name>', 'the ring', notEmpty)
  .option('--build <number>', 'the build, as history lists it (default: the one that the ring waits for)', buildNumber)
  .option('--plan', 'print what the build does to the ring, and approve nothing')
  .action(lazily(() => import('./approve.ts')));

withWaits(
  command(program, 'rollback <dir>', 'return clusters to what they had before the last build, and mark that as failed'),
)
  .option('--plan', 'print what would change, and change nothing')
  .option('--only <selector>', 'these clusters (default: those that the last build reached)', selectors)
  .option('--to <build>', 'go back to this build, by its number in history', buildNumber)
  .action(lazily(() => import('./rollback.ts')));

withContexts(
  command(
    program,
    'hold <selector...>',
    "stop every change and every voluntary disruption of nodes; '*' picks all clusters",
  ),
)
  .requiredOption('--reason <text>', 'why, for whoever looks at the status', notEmpty)
  .option('--for <duration>', 'end the hold after this long, such as 4h or 2d', duration)
  .action(lazily(async () => ({ run: (await import('./hold.ts')).hold })));

withContexts(command(program, 'resume <selector...>', 'end a hold')).action(
  lazily(async () => ({ run: (await import('./hold.ts')).resume })),
);

const aws = program.command('aws').description('set up what Karpenter needs in AWS');

withClusters(command(aws, 'iam <dir>', "print the IAM documents of clusters' Karpenter roles"))
  .option('--all', 'every cluster, as one Terraform module')
  .option('--permissions-boundary <policy>', "the role's permissions boundary: a policy's ARN or name")
  .addOption(
    new Option('--format <format>', 'what to print')
      .choices(['policy', 'trust', 'cloudformation', 'terraform'])
      .default('policy'),
  )
  .option('--node-role <name>', 'the role inside a custom instance profile; repeatable', repeatable)
  .option('--kms-key <key>', "a further key for volumes, such as the account's default for EBS; repeatable", repeatable)
  .option('--subnet <id-or-tag>', 'a further subnet to launch into, as an id or KEY=VALUE; repeatable', repeatable)
  .option('--security-group <id-or-tag>', 'a further security group; repeatable', repeatable)
  .option('--snapshot <id-or-tag>', 'a further snapshot to make volumes from; repeatable', repeatable)
  .option('--image <id-or-tag>', "a further AMI of the role's own account; repeatable", repeatable)
  .option('--capacity-reservation <id-or-tag>', 'a further capacity reservation; repeatable', repeatable)
  .action(lazily(() => import('./aws-iam.ts')));

withClusters(command(aws, 'tag <dir>', "tag clusters' private subnets and default security group for discovery"))
  .option('--apply', 'make the changes (default: only show them)')
  .action(lazily(() => import('./aws-tag.ts')));

withRepository(
  withKube(
    command(program, 'status [name]', 'show the fleet as it runs, or describe one cluster; exit 1 if one is not ready'),
  ),
)
  .option('-l, --selector <selector>', 'the clusters that this picks, by name or label; repeatable', selectors)
  .option('-w, --watch', 'keep printing as clusters change')
  .addOption(
    new Option(
      '--min-release <version>',
      'list the clusters with older nodes, and exit 1 if there is one; once for each minor',
    )
      .argParser((version: string, all?: string[]) => repeatable(version, all))
      .conflicts(['watch', 'wait']),
  )
  .addOption(
    new Option('--wait <seconds>', 'wait this long for every cluster to be ready')
      .argParser(seconds)
      .conflicts('watch'),
  )
  .option(
    '--fleet <dir>',
    'also show the rollout, and the clusters that are missing from the fleet or from the management cluster',
  )
  .option(
    '--management-cluster <name>',
    'with --fleet: which one this is (default: told by the clusters that run on it)',
    notEmpty,
  )
  .action(lazily(() => import('./status.ts')));

withKube(
  command(program, 'nodes <name>', "list a cluster's nodes, and what happens to each next; exit 1 if one is not Ready"),
)
  .option('-l, --selector <selector>', 'the nodes with these labels, as for kubectl', notEmpty)
  .option('-w, --watch', 'keep printing as nodes change')
  .option('--fleet <dir>', 'use the prices that this fleet names')
  .option('--target-kubeconfig <file>', "the guest's kubeconfig (default: from the control plane namespace)")
  .action(lazily(() => import('./nodes.ts')));

withClusters(withKube(command(program, 'doctor [dir]', 'find out why a cluster gets no nodes; exit 1 if a link fails')))
  .option('--target-kubeconfig <file>', "the guest's kubeconfig (default: from the control plane namespace)")
  .action(lazily(() => import('./doctor.ts')));

withRepository(command(program, 'history <dir>', 'list the builds, and where each stands in each ring'))
  .option('--cluster <name>', "say instead when each change reached these clusters, or all with '*'", selectors)
  .option('--limit <number>', 'how many builds to list; with --cluster, how many commits to read', wholeNumber, 100)
  .action(lazily(() => import('./history.ts')));

withRepository(
  withKube(command(program, 'report <dir>', 'write one page on the whole fleet; exit 1 if something is wrong')),
)
  .option('--out <file>', 'where to write (default: standard output)')
  .addOption(
    new Option('--format <format>', "markdown suits a CI job's summary").choices(['html', 'markdown']).default('html'),
  )
  .action(lazily(() => import('./report.ts')));

addAgentCommand(program, () => import('./agent.ts'));
// It describes every command to the shell, which no other run should pay for.
if (['completion', 'complete', 'help', '--help', '-h', undefined].includes(process.argv[2]))
  tab(program, { completionCommandName: 'completion' });
arrangeHelp(program);
await runProgram(program);
