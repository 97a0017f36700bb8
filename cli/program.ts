// What the full command and the agent's image share: the frame, the exit codes, and the agent's flags.
import { Command, CommanderError, InvalidArgumentError } from 'commander';
import { ownDurationSeconds } from '../core/base/duration.ts';
import { getErrorCode, Failure, describeError } from '../core/base/errors.ts';
import { PRODUCT, VERSION } from '../core/contract/names.ts';
import { note, printJson } from './output.ts';

/** A timer of Node's runs for less than 25 days. */
const MAX_FLAG_SECONDS = 20 * 86_400;

type Runner = { run: (...args: never[]) => number | Promise<number> };

/** Loads a command's code only when it runs, so that no command pays for another's libraries. */
export const lazily =
  (load: () => Promise<Runner>) =>
  async (...args: unknown[]): Promise<void> => {
    process.exitCode = await (await load()).run(...(args as never[]));
  };

export function seconds(text: string): number {
  const amount = Number(text) || ownDurationSeconds(text);
  if (!(amount > 0 && amount <= MAX_FLAG_SECONDS))
    throw new InvalidArgumentError('Give seconds, or a duration such as 10m or 2d: above 0, and up to 20 days.');
  return amount;
}

/** For a flag whose name does not say that it is in seconds. */
export function duration(text: string): number {
  const amount = ownDurationSeconds(text);
  if (!(amount > 0)) throw new InvalidArgumentError('Give a duration with its unit, such as 30m, 4h or 2d.');
  return amount;
}

/** For a flag that narrows a command down. Its value is empty when it comes from a variable that is not set. */
export function notEmpty(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It is empty. Give it a value, or leave the flag out to pick all.');
  return text;
}

export function newProgram(): Command {
  // The AWS SDK's notice about its future Node requirement is not the user's to act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  return new Command(PRODUCT)
    .description('Karpenter for HyperShift hosted clusters on AWS, by GitOps')
    .version(VERSION)
    .exitOverride();
}

export function addAgentCommand(program: Command, load: () => Promise<Runner>): void {
  program
    .command('agent')
    .description("keep one cluster's Karpenter supplied with its live state")
    .requiredOption('--namespace <namespace>', 'the control plane namespace')
    .option('--target-kubeconfig <file>', "the guest's kubeconfig (default: the Secret <infraID>-kubeconfig)")
    .option('--metrics-addr <address>', 'where to serve /metrics', ':8080')
    .option('--health-addr <address>', 'where to serve /healthz and /readyz', ':8081')
    .option('--watch-timeout <seconds>', 'how long a watch may last before it is renewed', seconds, 300)
    .option('--check-interval <seconds>', 'how often to ask for what cannot be watched', seconds, 15)
    .action(lazily(load));
}

function reportFailure(error: unknown, asData: boolean): void {
  const problems = error instanceof Failure && 'problems' in error ? error.problems : undefined;
  if (asData) printJson({ error: describeError(error), problems });
  note(problems ? describeError(error) : `error: ${describeError(error)}`);
  if (process.env.HCP_KARPENTER_DEBUG) console.error(error);
}

export async function runProgram(program: Command): Promise<void> {
  if (process.env.HCP_KARPENTER_DEBUG) process.setSourceMapsEnabled(true);
  process.stdout.on('error', (error) => process.exit(getErrorCode(error) === 'EPIPE' ? undefined : 2));
  // Notes and progress are not the result, so losing them changes nothing.
  process.stderr.on('error', () => undefined);
  let asData = false;
  program.hook('preAction', (_, action) => void (asData = !!action.getOptionValue('json')));
  try {
    await program.parseAsync();
  } catch (error) {
    // Commander has printed its own message, and also throws after --help and --version.
    if (!(error instanceof CommanderError)) reportFailure(error, asData);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
  }
}
