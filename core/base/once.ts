/** A function that computes its value on the first call, and returns the same value after that. */
export function once<T extends object>(compute: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= compute());
}
