import { Failure } from '../base/errors.ts';
import { count, printable } from '../base/text.ts';

export interface Problem {
  readonly severity: 'error' | 'warning';
  /** From the fleet directory. */
  readonly file: string;
  readonly line?: number;
  /** Its position in the file, with kind and name. */
  readonly document?: string;
  readonly field?: string;
  readonly value?: string;
  /** The cause, then the remedy. */
  readonly message: string;
}

export function formatProblem({ severity, file, line, document, field, value, message }: Problem): string {
  const place = [line ? `${file}:${line}` : file, document, value ? `${field} = ${value}` : field];
  return printable(`${severity}: ${place.filter(Boolean).join(': ')}\n  ${message}`);
}

/** A fleet directory with errors. It carries all of them, and the warnings too. */
export class InvalidFleetError extends Failure {
  constructor(readonly problems: readonly Problem[]) {
    const errors = problems.filter((problem) => problem.severity === 'error').length;
    super([...problems.map(formatProblem), `${count(errors, 'error')} in the fleet directory.`].join('\n'));
  }
}

/** Collects problems, each once however many clusters it touches. */
export class Problems {
  readonly #seen = new Map<string, Problem>();

  add(problem: Problem): void {
    this.#seen.set(JSON.stringify(problem), problem);
  }

  /** Throws if there is an error; else gives the warnings. */
  settle(): Problem[] {
    const all = [...this.#seen.values()];
    if (all.some((problem) => problem.severity === 'error')) throw new InvalidFleetError(all);
    return all;
  }
}
