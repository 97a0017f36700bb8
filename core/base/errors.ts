/** An expected failure, whose message names the cause and the remedy. */
export class Failure extends Error {}

export function describeError(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return describeError(error.errors[0]);
  return error instanceof Error ? error.message || error.name : String(error);
}

export const getErrorCode = (error: unknown): unknown =>
  error instanceof Error && 'code' in error ? error.code : undefined;
