// Reads the file that `spec.prices` names.
import { resolve } from 'node:path';
import { parse } from 'csv-parse/sync';
import { describeError, Failure } from '../core/base/errors.ts';
import type { OwnPrices } from '../core/ec2/own-prices.ts';
import type { Origin } from './document.ts';
import { readText } from './files.ts';

const COLUMNS = ['instanceType', 'usdPerHour', 'region', 'capacityType'] as const;

type Cells = Partial<Record<(typeof COLUMNS)[number], string>>;

/** A heading may have any case and any signs between its words, and the prefix of a Kubernetes label. */
const toColumn = (heading: string): string =>
  COLUMNS.find((name) => name.toLowerCase() === heading.replace(/.*\/|[\W_]/g, '').toLowerCase()) ?? heading;

function toColumns(headings: readonly string[]): string[] {
  const columns = headings.map(toColumn);
  if (COLUMNS.slice(0, 2).every((name) => columns.includes(name))) return columns;
  throw new Failure(
    'Its first line has to name the columns instanceType and usdPerHour, and may name region and capacityType.',
  );
}

const FORMS: Record<keyof Cells, readonly [RegExp, string]> = {
  instanceType: [/^[a-z][\w-]*\.[\w-]+$/i, 'an instance type such as m7i.large'],
  usdPerHour: [/^\$?\d*\.?\d+(e[-+]?\d+)?$/i, 'a price. Write dollars for an hour with a decimal point, such as 0.096'],
  region: [/^([a-z]+(-[a-z]+)+-\d+)?$/i, 'a region such as eu-west-1'],
  capacityType: [/^(on.?demand|spot|reserved)?$/i, 'one of on-demand, spot and reserved'],
};

function toRow(cells: Cells, line: number): OwnPrices['rows'][number] {
  const read = (column: keyof Cells): string => {
    const text = cells[column] ?? '';
    const [form, what] = FORMS[column];
    if (!form.test(text)) throw new Failure(`Line ${line}: ${JSON.stringify(text)} is not ${what}.`);
    return text.toLowerCase();
  };
  return {
    instanceType: read('instanceType'),
    region: read('region') || undefined,
    capacityType: read('capacityType').replace(/^on.*/, 'on-demand') || undefined,
    usdPerHour: Number(read('usdPerHour').replace('$', '')),
  };
}

function parsePrices(text: string): OwnPrices['rows'] {
  const delimiter = /[;\t]/.exec(text.split('\n', 1)[0] ?? '')?.[0] ?? ',';
  const options = {
    delimiter,
    columns: toColumns,
    info: true,
    trim: true,
    comment: '#',
    skipEmptyLines: true,
    skipRecordsWithEmptyValues: true,
  };
  const records = parse(text, options) as unknown as { record: Cells; info: { lines: number } }[];
  const rows = new Map<string, OwnPrices['rows'][number]>();
  // A row without a price says that it is not known.
  for (const { record, info } of records.filter((each) => each.record.usdPerHour)) {
    const row = toRow(record, info.lines);
    const key = [row.instanceType, row.region, row.capacityType].join();
    if ((rows.get(key) ?? row).usdPerHour !== row.usdPerHour)
      throw new Failure(`Line ${info.lines}: ${row.instanceType} has another price in an earlier line.`);
    rows.set(key, row);
  }
  if (!rows.size) throw new Failure('It has no price.');
  return [...rows.values()];
}

export function readPrices(root: string, file: string | undefined, origin: Origin): OwnPrices | undefined {
  if (!file) return undefined;
  try {
    return { file, rows: parsePrices(readText(resolve(root, file))) };
  } catch (error) {
    origin.error('unreadable-file', ['spec', 'prices'], file, describeError(error));
    return undefined;
  }
}
