/**
 * The value of a commit's trailer, read as Git does. Only the last paragraph holds trailers, and only if it is not the
 * subject and consists of nothing else. Of several with one key, the last counts.
 */
export function readTrailer(message: string, key: string): string | undefined {
  const [, ...body] = message.trim().split(/\n\s*\n/);
  const lines =
    body
      .at(-1)
      ?.replace(/\n[ \t]+/g, ' ')
      .split('\n') ?? [];
  const trailers = lines.map((line) => /^([\w-]+)\s*:\s*(.*)$/.exec(line));
  if (trailers.includes(null)) return undefined;
  return trailers.findLast((trailer) => trailer?.[1]?.toLowerCase() === key.toLowerCase())?.[2]?.trim();
}
