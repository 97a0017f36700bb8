import { setTimeout as delay } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { destination, pino, stdTimeFunctions } from 'pino';
import { Failure, describeError } from '../core/base/errors.ts';
import { VERSION } from '../core/contract/names.ts';
import { KubeClient } from '../clients/kube/client.ts';
import { fromEnvironment } from '../clients/kube/kubeconfig.ts';
import { Agent, type AgentOptions } from '../sync/agent.ts';
import { serve } from '../sync/server.ts';

/** Enough to take the marks off thousands of Nodes, and within the pod's grace period. */
const SHUTDOWN_MS = 25_000;

/**
 * The agent mostly waits, so V8's optimizing compilers cost it more in memory than they save in time. By default the heap
 * may also grow to four times what is live, and a collection begins late and ends only when the event loop is free.
 * NODE_OPTIONS does not take these flags.
 */
const SMALL_FOOTPRINT = [
  '--no-opt',
  '--no-maglev',
  '--optimize-for-size',
  '--heap-growing-percent=30',
  '--incremental-marking-hard-trigger=10',
  '--no-incremental-marking-task',
];

export async function run(options: AgentOptions & { metricsAddr: string; healthAddr: string }): Promise<number> {
  const { namespace } = options;
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace))
    throw new Failure(`--namespace ${namespace} is not a namespace's name.`);
  for (const flag of SMALL_FOOTPRINT) setFlagsFromString(flag);
  const stopped = new Promise<string>((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const level = ['debug', 'warn', 'error'].find((each) => each === process.env.LOG_LEVEL) ?? 'info';
  const log = pino(
    {
      level,
      base: { namespace },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    },
    destination({ dest: 2, sync: true }),
  );
  // Node would print these as plain text, between the JSON lines.
  process
    .removeAllListeners('warning')
    .on('warning', ({ message }) => log.warn({ detail: message }, 'runtime warning'));
  const client = new KubeClient(fromEnvironment());
  const { server } = await client.connect();
  const running: { agent?: Agent } = {};
  await serve(options, () => !!running.agent?.ready);
  log.info({ version: VERSION, server }, 'started');
  const agent = (running.agent = new Agent(client, options, log));
  log.info({ signal: await stopped }, 'stopping');
  await Promise.race([
    agent
      .stop()
      .catch((error: unknown) =>
        log.warn({ detail: describeError(error) }, 'cannot tell whether the finalizer is still needed'),
      ),
    delay(SHUTDOWN_MS),
  ]);
  // Exit without waiting for requests in flight. Each write is a single request, and the next agent starts from what it finds.
  process.exit(0);
}
