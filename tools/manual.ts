// Writes the manual's list of reasons from the table that the agent uses. With --check it only compares.
import { readFileSync, writeFileSync } from 'node:fs';
import { REASONS, type ReasonRow } from '../core/contract/reasons.ts';

const PAGE = 'docs/troubleshooting.md';
const HEAD = '| Condition | Reason | Blame | Remedy |\n|---|---|---|---|\n';

const rows = Object.entries(REASONS).flatMap(([type, reasons]) =>
  Object.entries<ReasonRow>(reasons).map(([reason, { kind, blame, remedy }], i) => {
    const cells = [i ? '' : `\`${type}\``, `\`${reason}\`${kind === 'warning' ? ', a warning' : ''}`, blame, remedy];
    return `| ${cells.join(' | ')} |\n`;
  }),
);
const text = readFileSync(PAGE, 'utf8');
const start = text.indexOf(HEAD);
const wanted = text.slice(0, start) + HEAD + rows.join('') + text.slice(text.indexOf('\n\n', start) + 1);
if (!process.argv.includes('--check')) writeFileSync(PAGE, wanted);
else if (wanted !== text) throw new Error(`${PAGE} is stale. Run npm run update.`);
