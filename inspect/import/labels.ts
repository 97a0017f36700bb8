// Tells the labels that came from the live cluster from those that were added or changed in Git.
import { canonical, valueAt, type StringMap } from '../../core/base/json.ts';

/** The comment in an imported file that lists the labels which the live cluster had then. */
const RECORD = /^# Labels of the live cluster at the last import: (.*)\n/m;

export function recordedLabels(text: string): StringMap {
  const pairs = RECORD.exec(text)?.[1]?.split(', ') ?? [];
  return Object.fromEntries(pairs.map((pair) => pair.split('=') as [string, string]));
}

export function withRecord(text: string, live: StringMap): string {
  const pairs = Object.entries(canonical(live)).map(([key, value]) => `${key}=${value}`);
  const record = pairs.length ? `# Labels of the live cluster at the last import: ${pairs.join(', ')}\n` : '';
  return RECORD.test(text) ? text.replace(RECORD, () => record) : text + record;
}

/** A label that is as the last import left it follows the live cluster. One that Git has added, changed or removed stays so. */
export function mergeLabels(live: StringMap, stored: StringMap, recorded: StringMap): StringMap {
  const keys = new Set([live, stored].flatMap((labels) => Object.keys(labels)));
  const chooseValue = (key: string): unknown =>
    valueAt(valueAt(stored, [key]) === valueAt(recorded, [key]) ? live : stored, [key]);
  return canonical(Object.fromEntries([...keys].map((key) => [key, chooseValue(key)]))) as StringMap;
}
