// Results go to standard output; notes and progress to standard error.
import { prettyJson } from '../core/base/json.ts';
import { printable } from '../core/base/text.ts';

export const print = (text: string): void => void process.stdout.write(`${printable(text)}\n`);
export const note = (text: string): void => void process.stderr.write(`${printable(text)}\n`);

let serialize = prettyJson;

/** For `-o yaml`. */
export const setSerializer = (write: typeof prettyJson): void => void (serialize = write);
export const printJson = (value: unknown): void => void process.stdout.write(serialize(value));

export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(cell).replace(/\s+/g, ' ')));
  const widths =
    cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0)) ?? [];
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

/** By heading: how to read a row's cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

export const tableOf = <Row>(columns: Columns<Row>, rows: readonly Row[]): string =>
  table([Object.keys(columns), ...rows.map((row) => Object.values(columns).map((read) => String(read(row) ?? '-')))]);

/** A counter on a terminal, for a run that takes long enough to need one. */
export function progress(label: string, total: number): { tick: () => void; done: () => void } {
  let seen = 0;
  let nextUpdateAt = Date.now() + 300;
  let shown = false;
  return {
    tick() {
      seen++;
      if (!process.stderr.isTTY || Date.now() < nextUpdateAt) return;
      nextUpdateAt = Date.now() + 100;
      shown = true;
      process.stderr.write(`\r${label} ${Math.min(seen, total)}/${total}\x1b[K`);
    },
    done() {
      if (shown) process.stderr.write('\r\x1b[K');
    },
  };
}
