import { note, print } from './output.ts';

/** As kubectl does, prints a row again whenever it changes; with --json, one object per line. */
export function printingChanges<Row extends { readonly id: string }>(
  formatTable: (rows: readonly Row[]) => string,
  json?: boolean,
): (rows: readonly Row[]) => void {
  let seen: Map<string, string> | undefined;
  return (rows) => {
    const changed = rows.filter((row) => seen?.get(row.id) !== JSON.stringify(row));
    // The unchanged rows are laid out too, so that the columns keep their widths.
    const laidOut = formatTable([...changed, ...rows]).split('\n');
    const lines = json ? changed.map((row) => JSON.stringify(row)) : laidOut.slice(seen ? 1 : 0, 1 + changed.length);
    const now = new Map(rows.map((row) => [row.id, JSON.stringify(row)]));
    for (const id of seen?.keys() ?? [])
      if (!now.has(id)) lines.push(json ? JSON.stringify({ id, removed: true }) : `${id}   removed`);
    if (lines.length) print(lines.join('\n'));
    seen = now;
  };
}

/** Says a failure once, however often a watch meets it. */
export function warningOnce(): (message: string) => void {
  let last: string | undefined;
  return (message) => {
    if (message !== last) note(`warning: ${message}`);
    last = message;
  };
}
