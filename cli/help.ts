// The job that each command belongs to in `--help`, and its example.
import type { Command } from 'commander';
import { PRODUCT } from '../core/contract/names.ts';

const JOBS: Record<string, Record<string, string>> = {
  'Set up:': {
    init: 'fleet --cluster clusters/shop --repo https://git.example.com/platform/fleet.git',
    import: 'fleet -n clusters',
    adopt: 'fleet --cluster clusters/shop',
    convert: 'fleet --cluster clusters/shop --dry-run',
    aws: 'tag fleet',
    'aws iam': 'fleet --cluster clusters/shop --format cloudformation',
    'aws tag': 'fleet --apply',
    bootstrap: 'fleet | kubectl apply --server-side -f -',
    images: 'fleet',
    migrate: 'fleet',
  },
  'Change:': {
    validate: 'fleet --strict',
    explain: 'fleet clusters/shop',
    synth: 'fleet --out dist',
    diff: 'fleet --live',
    publish: 'fleet --only clusters/shop',
    rollout: 'fleet --until canary',
    approve: 'fleet --ring production',
    rollback: 'fleet --to 41',
  },
  'Operate:': {
    status: '--min-release 4.20.9',
    nodes: 'clusters/shop -l karpenter.sh/nodepool=general',
    doctor: 'fleet --cluster clusters/shop',
    report: 'fleet --out fleet.html',
    history: 'fleet --cluster clusters/shop',
    hold: 'ring=production --reason "incident in the database" --for 4h',
    resume: 'ring=production',
  },
  'Other:': { agent: '--namespace clusters-shop', completion: 'bash' },
};

const findCommand = (program: Command, path: string): Command | undefined =>
  path
    .split(' ')
    .reduce<Command | undefined>((parent, name) => parent?.commands.find((each) => each.name() === name), program);

export function arrangeHelp(program: Command): void {
  const order = Object.values(JOBS).flatMap(Object.keys);
  for (const [job, examples] of Object.entries(JOBS))
    for (const [path, example] of Object.entries(examples))
      findCommand(program, path)?.helpGroup(job).addHelpText('after', `\nExample:\n  ${PRODUCT} ${path} ${example}`);
  (program.commands as Command[]).sort((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()));
  program.commandsGroup('Other:').helpCommand(true);
}
