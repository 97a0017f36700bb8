// The report's style and script. Both are inline, so that the page is one file and fetches nothing.

export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1a1f29; --soft: #566070; --line: #dde1e7; --good: #14713d; --bad: #b3261e; --focus: #1a5fd0; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --text: #e7eaf0; --soft: #a2abb9; --line: #323a47; --good: #62d08f; --bad: #ff8f87; --focus: #86b4ff; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 80rem; padding: 1.5rem 1rem; background: var(--page); color: var(--text); font: 15px/1.45 system-ui, sans-serif; }
h1 { margin: 0.2rem 0 1rem; font-size: 1.6rem; }
h2 { margin: 0 0 0.5rem; font-size: 1rem; }
p { margin: 0 0 0.5rem; white-space: pre-line; overflow-wrap: anywhere; }
.soft, th, dt { color: var(--soft); }
.good { color: var(--good); }
.bad { color: var(--bad); }
.figures { display: flex; flex-wrap: wrap; gap: 0.75rem; margin: 0 0 0.75rem; }
.figures div, section { padding: 0.8rem 1rem; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.figures div { flex: 1 1 8rem; }
.figures dd { margin: 0; font-size: 1.5rem; font-weight: 600; }
main { display: grid; gap: 0.75rem; grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)); }
section { min-width: 0; overflow-x: auto; }
.wide { grid-column: 1 / -1; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 0.3rem 0.8rem 0.3rem 0; border-top: 1px solid var(--line); text-align: left; vertical-align: top; overflow-wrap: break-word; }
th { border-top: 0; font-size: 0.85rem; font-weight: 500; white-space: nowrap; }
td:first-child { white-space: nowrap; }
td:last-child { overflow-wrap: anywhere; min-width: 4rem; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
th button { padding: 0; border: 0; background: none; color: inherit; font: inherit; cursor: pointer; }
th[aria-sort='ascending'] button::after { content: ' ▲'; }
th[aria-sort='descending'] button::after { content: ' ▼'; }
input { width: min(24rem, 100%); margin: 0 0.5rem 0.5rem 0; padding: 0.4rem 0.6rem; border: 1px solid var(--soft); border-radius: 6px; background: var(--page); color: inherit; font: inherit; }
summary { cursor: pointer; }
details dl { margin: 0.4rem 0; }
details dd { margin: 0 0 0.3rem; white-space: pre-line; }
#clusters td:last-child { min-width: 16rem; }
@media (max-width: 40rem) {
  th, td { padding-right: 0.4rem; }
  .words thead { display: none; }
  .words tr { display: block; padding: 0.4rem 0; border-top: 1px solid var(--line); }
  .words td { display: block; padding: 0; border: 0; white-space: normal; }
  .words td:first-child { font-weight: 600; }
}
:focus-visible { outline: 2px solid var(--focus); outline-offset: 2px; }
`;

export const SCRIPT = `
const table = document.getElementById('clusters');
const rows = [...table.tBodies[0].rows];
const texts = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(' ').toLowerCase()]));
document.getElementById('filter').addEventListener('input', ({ target }) => {
  const words = target.value.toLowerCase().split(/\\s+/);
  for (const row of rows) row.hidden = !words.every((word) => texts.get(row).includes(word));
  document.getElementById('shown').textContent = rows.filter((row) => !row.hidden).length + ' of ' + rows.length;
});
const order = new Intl.Collator('en', { numeric: true });
for (const heading of table.tHead.rows[0].cells)
  heading.addEventListener('click', () => {
    const isAscending = heading.ariaSort !== 'ascending';
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = isAscending ? 'ascending' : 'descending';
    const getCellText = (row) => row.cells[heading.cellIndex].textContent;
    table.tBodies[0].append(...rows.sort((a, b) => order.compare(getCellText(a), getCellText(b)) * (isAscending ? 1 : -1)));
  });
`;
