// The report as one page. Every value goes through `text`, so that a tenant's words stay words.
import { hash } from 'node:crypto';
import { escape } from 'es-toolkit';
import { isoTime } from '../../core/base/clock.ts';
import { printable } from '../../core/base/text.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { countOldNodes } from '../../delivery/observe/health.ts';
import { describeActivity, listReleases } from '../status/activity.ts';
import { describeCluster } from '../status/describe.ts';
import { SCRIPT, STYLE } from './assets.ts';
import { shortTime, summarizeFleet, type FleetFacts, type Panel } from './overview.ts';

/** Each cluster's detail gets an equal part of this many characters, so that no tenant can make the page large. */
const DETAIL_BUDGET = 900_000;
const MAX_SUMMARY_LENGTH = 160;
const MAX_CELL_LENGTH = 600;

function text(value: string | number, maxLength = MAX_CELL_LENGTH): string {
  const escaped = escape(printable(String(value)));
  return escaped.length > maxLength ? `${escaped.slice(0, maxLength).replace(/&[^;]*$/, '')}…` : escaped;
}

const alignment = (value: unknown): string => (typeof value === 'number' ? ' class="number"' : '');
const cell = (value: string | number): string => `<td${alignment(value)}>${text(value)}</td>`;

function formatPanel({ title, text: lead, head, rows, empty, more }: Panel, index: number): string {
  const headings = head.map((name, i) => `<th scope="col"${alignment(rows[0]?.[i])}>${text(name)}</th>`).join('');
  // On a phone, a table without figures becomes a list.
  const kind = rows[0]?.every((value) => typeof value === 'string') ? ' class="words"' : '';
  const table = `<table${kind}><thead><tr>${headings}</tr></thead><tbody>${rows.map((row) => `<tr>${row.map(cell).join('')}</tr>`).join('')}</tbody></table>`;
  return [
    `<section tabindex="0" aria-label="${title}"${index ? '' : ' class="wide"'}><h2>${title}</h2>`,
    lead ? `<p>${text(lead, 2000)}</p>` : '',
    rows.length ? table : `<p class="soft">${empty}</p>`,
    more ? `<p class="soft">And ${more} more.</p>` : '',
    '</section>',
  ].join('');
}

function formatDetail(row: ClusterStatus, now: number, budget: number): string {
  const sections = describeCluster(row, now).filter(({ lines }) => lines[0] !== 'none' && lines[0] !== 'True');
  const each = Math.max(Math.floor(budget / (sections.length || 1)), 40);
  return sections.map(({ title, lines }) => `<dt>${title}<dd>${text(lines.join('\n'), each)}`).join('');
}

function formatCluster(row: ClusterStatus, now: number, budget: number): string {
  const { id, ready, ring = 'all', nodes = 0, vcpus = 0 } = row;
  const summary = text(describeActivity(row, now) || 'Nothing', MAX_SUMMARY_LENGTH);
  return [
    `<tr>${cell(id)}<td class="${ready ? 'good' : 'bad'}">${ready ? 'Ready' : 'Not Ready'}</td>`,
    [ring, listReleases(row), nodes, countOldNodes(row), vcpus].map(cell).join(''),
    `<td><details><summary>${summary}</summary><dl>${formatDetail(row, now, budget)}</dl></details></td></tr>`,
  ].join('');
}

function formatClusters({ rows, now }: FleetFacts): string {
  const columns = ['Cluster', 'State', 'Ring', 'Release', 'Nodes', 'Old', 'vCPUs', 'What is going on'];
  const headings = columns
    .map((name, i) => `<th scope="col"${i >= 4 && i <= 6 ? ' class="number"' : ''}><button>${name}</button></th>`)
    .join('');
  const budget = Math.min(DETAIL_BUDGET / (rows.length || 1), 20_000);
  const body = rows.toSorted((a, b) => Number(a.ready) - Number(b.ready)).map((row) => formatCluster(row, now, budget));
  return `<section class="wide"><h2>Clusters</h2>
<input id="filter" type="search" aria-label="Filter the clusters" placeholder="Filter by name, ring, release or reason"><span id="shown" class="soft" role="status"></span>
<table id="clusters"><thead><tr>${headings}</tr></thead><tbody>\n${body.join('\n')}</tbody></table></section>`;
}

const allowed = (source: string): string => `'sha256-${hash('sha256', source, 'base64')}'`;

export function formatReportHtml(facts: FleetFacts): string {
  const { isWell, headline, figures, panels } = summarizeFleet(facts);
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src ${allowed(STYLE)}; script-src ${allowed(SCRIPT)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>${headline}</title><style>${STYLE}</style></head><body>
<header><p class="soft">Karpenter fleet, as of ${shortTime(isoTime(facts.now))}</p><h1 class="${isWell ? 'good' : 'bad'}">${headline}</h1>
<dl class="figures">${figures.map(({ label, value }) => `<div><dt>${label}</dt><dd>${value}</dd></div>`).join('')}</dl></header>
<main>${panels.map(formatPanel).join('\n')}
${formatClusters(facts)}</main>
<script>${SCRIPT}</script></body></html>
`;
}
