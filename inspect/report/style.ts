// The report's style. It is inline, so that the page is one file and fetches nothing.

export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1a1f29; --soft: #566070; --line: #dde1e7; --good: #126636; --bad: #b3261e; --warn: #7d4e00; --busy: #1856bd; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --text: #e7eaf0; --soft: #a2abb9; --line: #323a47; --good: #62d08f; --bad: #ff8f87; --warn: #f0bd5a; --busy: #86b4ff; }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0 auto; max-width: 80rem; padding: 1rem; background: var(--page); color: var(--text); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0.2rem 0 0.8rem; font-size: 1.5rem; line-height: 1.25; }
h2, h3 { margin: 0 0 0.4rem; font-size: 1rem; }
h3 { margin: 0.2rem 0; font-size: 0.95rem; }
p { margin: 0 0 0.4rem; white-space: pre-line; }
a { color: var(--busy); }
ul, ol { margin: 0; padding: 0; list-style: none; }
.soft, th, dt { color: var(--soft); font-weight: 400; }
.good { color: var(--good); }
.bad { color: var(--bad); }
.warn { color: var(--warn); }
.busy { color: var(--busy); }
.idle { color: var(--line); }
:focus-visible { outline: 2px solid var(--busy); outline-offset: 2px; }

.figures { display: flex; flex-wrap: wrap; gap: 0.75rem; margin: 0 0 0.75rem; }
.figures div, section { padding: 0.7rem 1rem; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.figures div { flex: 1 1 auto; }
.figures dd { margin: 0; font-size: 1.4rem; font-weight: 600; }
main { display: grid; gap: 0.75rem; grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)); }
section { min-width: 0; }
.wide { grid-column: 1 / -1; }
.causes li + li, .builds li + li { margin-top: 0.5rem; padding-top: 0.4rem; border-top: 1px solid var(--line); }
.causes p { margin: 0; }

.bars li { display: grid; grid-template-columns: 5.5rem 1fr 1.1fr; gap: 0.6rem; align-items: center; min-height: 1.9rem; }
.bars svg { width: 100%; height: 0.9rem; border-radius: 3px; fill: currentColor; }
.bars rect { fill: currentColor; }
.legend, .map, .cells, .steps { display: flex; flex-wrap: wrap; gap: 3px; }
.legend, .map { gap: 0.3rem 1.2rem; }
.cells a, .steps a { border: 1px solid; border-radius: 4px; background: color-mix(in srgb, currentColor 9%, var(--card)); text-align: center; text-decoration: none; }
.cells a { width: 2.2rem; line-height: 2.1rem; }
.many .cells a { width: 1.1rem; font-size: 0.7rem; line-height: 1rem; }
.cells .bad { background: var(--bad); color: var(--card); }
.steps a { flex: 1 1 5rem; padding: 0.1rem; font-size: 0.85rem; line-height: 1.25; }

table { width: 100%; border-collapse: collapse; }
th, td { padding: 0.3rem 0.8rem 0.3rem 0; border-top: 1px solid var(--line); text-align: left; vertical-align: top; }
th { border-top: 0; font-size: 0.85rem; }
.words td { min-width: 5.5rem; }
.words td:first-child { min-width: 9rem; }
th button { padding: 0.2rem 0; border: 0; background: none; color: inherit; font: inherit; cursor: pointer; }
th[aria-sort='ascending'] button::after { content: ' ▲'; }
th[aria-sort='descending'] button::after { content: ' ▼'; }
form { display: flex; flex-wrap: wrap; gap: 0.4rem 0.8rem; align-items: end; margin-bottom: 0.5rem; }
label { display: grid; color: var(--soft); font-size: 0.85rem; }
input, select { width: 9.2rem; padding: 0.35rem; border: 1px solid var(--soft); border-radius: 6px; background: var(--page); color: var(--text); font: inherit; }
summary { cursor: pointer; }
details dl { margin: 0.4rem 0; }
details dd { margin: 0 0 0.3rem; white-space: pre-line; }

/* Each row is a grid of its own, so that the browser lays out only those in sight, and a filter answers at once. */
#clusters, #clusters thead, #clusters tbody { display: block; }
#clusters tr { display: grid; grid-template-columns: 4fr 2.6fr 1.7fr 2fr 1.4fr 1.5fr 1.8fr 9fr; }
#clusters tbody tr { content-visibility: auto; contain-intrinsic-size: auto 2rem; border-top: 1px solid var(--line); }
#clusters td { min-width: 0; border: 0; }
#clusters :is(th, td):nth-child(n + 5):not(:last-child) { text-align: right; font-variant-numeric: tabular-nums; }
#clusters summary:focus-visible { outline-offset: -2px; }

@media screen and (max-width: 56rem) {
  h1 { font-size: 1.2rem; }
  .figures { gap: 0 0.8rem; }
  .figures div { display: flex; flex: none; gap: 0.3rem; padding: 0; border: 0; background: none; }
  .figures dd { font-size: 1rem; }
  .words thead { display: none; }
  .words tr { display: block; padding: 0.4rem 0; border-top: 1px solid var(--line); }
  .words td { display: block; padding: 0; border: 0; }
  #clusters tr { display: flex; flex-wrap: wrap; padding: 0.3rem 0; }
  #clusters td { padding-block: 0; }
  #clusters td:is(:first-child, :last-child) { width: 100%; }
  #clusters td:first-child { font-weight: 600; }
  #clusters td:nth-child(5)::before { content: 'Nodes: '; }
  #clusters td:nth-child(6)::before { content: 'Drifted: '; }
  #clusters td:nth-child(7)::after { content: ' a month'; }
}
@media print {
  body { background: none; font-size: 11px; print-color-adjust: exact; }
  main { display: block; }
  section { margin-bottom: 0.5rem; }
  li, tr { break-inside: avoid; }
  #clusters tbody tr { content-visibility: visible; }
}
`;
