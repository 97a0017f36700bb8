// The report as one page.
import { hash } from 'node:crypto';
import { isoTime } from '../../core/base/clock.ts';
import { count } from '../../core/base/text.ts';
import type { Cause } from './causes.ts';
import { formatClusterList } from './cluster-list.ts';
import { link, section, soft, text } from './markup.ts';
import { shortTime, summarizeFleet, type FleetFacts, type Panel } from './overview.ts';
import { drawBuilds, drawMap, drawReleases, drawRollout } from './pictures.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

const MAX_NAMED_CLUSTERS = 4;

function formatCause({ reason, isFault, example, remedy, clusters }: Cause): string {
  const names = clusters.slice(0, MAX_NAMED_CLUSTERS).map((id) => link({ open: id }, id));
  const all =
    clusters.length > MAX_NAMED_CLUSTERS ? link({ cause: reason }, `all ${count(clusters.length, 'cluster')}`) : [];
  return `<li><h3 class="${isFault ? 'bad' : 'warn'}">${isFault ? '✕' : '!'} ${text(reason)}</h3><p>${[names, all].flat().join(', ')}</p><p class="soft">${text(example, 240)}</p><p>Remedy: ${text(remedy, 1000)}</p>`;
}

function formatPanel({ title, text: lead, head, rows, empty, more }: Panel, ids: ReadonlySet<unknown>): string {
  const cell = (value: string | number): string =>
    `<td>${ids.has(value) ? link({ open: String(value) }, String(value)) : text(value)}`;
  const table = `<table class="words"><thead><tr>${head.map((name) => `<th scope="col">${text(name)}`).join('')}<tbody>${rows.map((row) => `<tr>${row.map(cell).join('')}`).join('')}</table>`;
  const rest = more ? `<p>${link({}, `${text(more)} more are in the list of clusters.`)}</p>` : '';
  return section(title, (lead ? `<p>${text(lead)}</p>` : '') + (rows.length ? table : soft(empty)) + rest);
}

const allowed = (source: string): string => `'sha256-${hash('sha256', source, 'base64')}'`;

export function formatReportHtml(facts: FleetFacts): string {
  const { isWell, headline, figures, causes, panels } = summarizeFleet(facts);
  const ids = new Set(facts.rows.map(({ id }) => id));
  const isCalm = !causes.length && !facts.rows.some(({ backlog }) => backlog?.pendingPods);
  const toneIfWell = isCalm ? 'good' : 'warn';
  const tone = isWell ? toneIfWell : 'bad';
  const sections = [
    drawRollout(facts),
    section(
      'Needs attention',
      causes.length ? `<ul class="causes">${causes.map(formatCause).join('')}</ul>` : soft('Nothing.'),
    ),
    drawMap(facts),
    drawBuilds(facts),
    drawReleases(facts),
    ...panels.filter(({ isDrawn }) => !isDrawn).map((each) => formatPanel(each, ids)),
    formatClusterList(facts),
  ];
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src ${allowed(STYLE)}; script-src ${allowed(SCRIPT)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>${headline}</title><style>${STYLE}</style></head><body>
<header><p class="soft">Karpenter fleet, as of ${shortTime(isoTime(facts.now))}. ${link({}, 'Go to the list of clusters')}</p><h1 class="${tone}">${headline}</h1>
<dl class="figures">${figures.map(({ label, value }) => `<div><dt>${label}</dt><dd>${value}</dd></div>`).join('')}</dl></header>
<main>${sections.join('\n')}</main>
<script>${SCRIPT}</script></body></html>
`;
}
