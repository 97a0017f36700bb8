import type { Passing } from '../../core/base/backoff.ts';

/** A failure on the way, after which the server may or may not have acted. */
export class Unreachable extends Error {}

/** The server answered, but not with what was asked for. */
export class Declined extends Unreachable {}

/** A failure that another try may not meet: a busy server, a reset, or an answer that is cut short. */
export class Interrupted extends Unreachable implements Passing {
  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export const isInterrupted = (error: unknown): error is Interrupted => error instanceof Interrupted;

/** A push that the server answered, and turned down. */
export class Rejected extends Error {}
