import { Failure } from '../core/base/errors.ts';
import { count, oneLine } from '../core/base/text.ts';

export interface Problem {
  readonly severity: 'error' | 'warning';
  /** The id of the check that found it. docs/checks.md lists them. */
  readonly check: string;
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

/** A problem before waivers apply. A hazard can be waived as a warning can, and is an error if it is not. */
export type Finding = Omit<Problem, 'severity'> & { readonly severity: Problem['severity'] | 'hazard' };

export const toProblem = ({ severity, ...rest }: Finding): Problem =>
  severity === 'hazard'
    ? { severity: 'error', ...rest, message: `${rest.message} If it is meant, waive this check with allow.` }
    : { severity, ...rest };

const MAX_LINE = 5000;

export type FilePlace = Pick<Problem, 'file' | 'line' | 'document' | 'field'>;

export function formatProblem({ severity, check, file, line, document, field, value, message }: Problem): string {
  const place = [line ? `${file}:${line}` : file, document, value ? `${field} = ${value}` : field];
  // A file's name may hold a line break, and a message may quote it.
  return `${severity}: ${oneLine(place.filter(Boolean).join(': '), MAX_LINE)}\n  ${oneLine(message, MAX_LINE)} [${check}]`;
}

/** An error cannot be waived. */
export const isWaived = (
  { severity, check }: Pick<Finding, 'severity' | 'check'>,
  waived: readonly string[],
): boolean => severity !== 'error' && waived.includes(check);

/** A fleet directory with errors. It carries all of them, and the warnings too. */
export class InvalidFleetError extends Failure {
  constructor(readonly problems: readonly Problem[]) {
    const errors = problems.filter((problem) => problem.severity === 'error').length;
    const total = errors
      ? `${count(errors, 'error')} in the fleet directory.`
      : `${count(problems.length, 'warning')} in the fleet directory, and --strict allows none.`;
    super([...problems.map(formatProblem), total].join('\n'));
  }
}

/** Collects problems, each once however many clusters it touches. */
export class Problems {
  readonly #all: Finding[] = [];
  readonly #topics = new Set<string>();
  #waived: readonly string[] = [];

  /** The checks whose warnings are left out at present. */
  get waived(): readonly string[] {
    return this.#waived;
  }

  /** Leaves out the warnings of these checks during `work`, which is about one cluster. */
  waiving<T>(checks: readonly string[], work: () => T): T {
    this.#waived = checks;
    try {
      return work();
    } finally {
      this.#waived = [];
    }
  }

  /** Whether this is the first time that it is asked about this topic. */
  isNew(topic: unknown): boolean {
    const { size } = this.#topics;
    this.note(topic);
    return this.#topics.size > size;
  }

  note(topic: unknown): void {
    this.#topics.add(JSON.stringify(topic));
  }

  has(topic: unknown): boolean {
    return this.#topics.has(JSON.stringify(topic));
  }

  add(problem: Finding): void {
    if (!isWaived(problem, this.#waived) && this.isNew(problem)) this.#all.push(problem);
  }

  /** Throws if there is an error; else gives the warnings, except those of the checks that the whole fleet waives. */
  settle(waived: readonly string[] = []): Problem[] {
    const all = this.#all.filter((problem) => !isWaived(problem, waived)).map(toProblem);
    if (all.some((problem) => problem.severity === 'error')) throw new InvalidFleetError(all);
    return all;
  }
}
