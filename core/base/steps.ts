// Synchronous work that can be paused: the library runs it in one go, and a command stays open to signals meanwhile.
import { setImmediate } from 'node:timers/promises';

export type Steps<Result> = Generator<undefined, Result>;

export function runSteps<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** On a signal it runs the steps' `finally` blocks, and then lets the signal end the process. */
export async function runInterruptibly<Result>(steps: Steps<Result>, onStep: () => void): Promise<Result> {
  const stopListening = (): void => SIGNALS.forEach((signal) => process.off(signal, onSignal));
  function onSignal(signal: NodeJS.Signals): void {
    steps.return(undefined as Result);
    stopListening();
    process.kill(process.pid, signal);
  }
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    for (;;) {
      const step = steps.next();
      if (step.done) return step.value;
      onStep();
      await setImmediate();
    }
  } finally {
    stopListening();
  }
}
