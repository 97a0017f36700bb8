// The report's script. The address after the `#` is the only state: every control changes it, and `show` applies it.

export const SCRIPT = `
const table = document.getElementById('clusters');
const form = document.getElementById('filters');
const headings = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const texts = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(' ').toLowerCase()]));
const order = new Intl.Collator('en', { numeric: true });
const nameOf = (row) => row.cells[0].textContent;
const readView = () => new URLSearchParams(location.hash.slice(1));
let sortedBy = '';

function sort(wanted) {
  if (wanted === sortedBy) return;
  sortedBy = wanted;
  const sign = wanted.startsWith('-') ? -1 : 1;
  const column = headings.findIndex((heading) => heading.textContent.trim() === wanted.replace(/^-/, ''));
  headings.forEach((heading, i) => (heading.ariaSort = i !== column ? null : sign > 0 ? 'ascending' : 'descending'));
  const valueOf = (row) => row.cells[column].textContent.replace(/,(?=\\d{3}\\b)/g, '');
  table.tBodies[0].append(...(column < 0 ? rows : rows.toSorted((a, b) => sign * order.compare(valueOf(a), valueOf(b)))));
}

function show() {
  const view = readView();
  const selects = [...form.querySelectorAll('select')];
  for (const control of [form.elements.text, ...selects]) control.value = view.get(control.name) ?? '';
  const words = form.elements.text.value.toLowerCase().split(/\\s+/);
  const chosen = selects.filter(({ name }) => view.get(name));
  const open = view.getAll('open');
  for (const row of rows) {
    const fits = chosen.every(({ name }) => row.dataset[name].split(',').includes(view.get(name)));
    row.hidden = !(fits && words.every((word) => texts.get(row).includes(word)));
    row.lastElementChild.firstElementChild.open = open.includes(nameOf(row));
  }
  sort(view.get('sort') ?? '');
  const counts = [rows.filter((row) => !row.hidden), rows].map(({ length }) => length.toLocaleString('en'));
  form.elements.shown.value = counts.join(' of ');
}

function change(name, values, isNewEntry = true) {
  const view = readView();
  view.delete(name);
  for (const value of values) if (value) view.append(name, value);
  history[isNewEntry ? 'pushState' : 'replaceState'](null, '', '#' + view);
  show();
}

function goToList() {
  const target = table.querySelector('tr:not([hidden]) details[open] summary') ?? form.elements.state;
  (target.closest('tr') ?? form).scrollIntoView();
  target.focus({ preventScroll: true });
}

form.addEventListener('submit', (event) => event.preventDefault());
// A word that is being typed is one step back, and not one for each letter.
form.addEventListener('input', ({ target: { name, value } }) => change(name, [value], name !== 'text' || !readView().has(name)));
document.addEventListener('click', (event) => {
  const clicked = event.target.closest('a, summary, th button');
  if (!clicked || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (clicked.matches('a')) {
    history.pushState(null, '', clicked.getAttribute('href'));
    show();
    goToList();
  } else if (clicked.matches('summary')) {
    const name = nameOf(clicked.closest('tr'));
    const others = readView().getAll('open').filter((each) => each !== name);
    change('open', clicked.parentNode.open ? others : [...others, name]);
  } else change('sort', [(sortedBy === clicked.textContent ? '-' : '') + clicked.textContent]);
});
addEventListener('popstate', show);
show();
if (location.hash) goToList();
`;
