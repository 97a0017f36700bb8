// `report` for a running fleet, and how quickly its page answers a filter.
import { statSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { scratch } from '../../test/rig/process.ts';
import { find } from '../../test/rig/tools.ts';
import { formatReportHtml } from '../../inspect/report/html.ts';
import { sampleFleet } from '../../test/support/sample-fleet.ts';
import { command, interleaved, mebibytes, REPORT_PEAK, row, timed, within } from './measure.ts';

/** From the event to the next frame. Taking a filter off is the slowest, since every row comes back. */
const TIME_FILTER = `(async () => {
  const times = [];
  for (const value of ['Not Ready', '', 'Ready', '', 'Warning', '']) {
    const began = performance.now();
    const select = document.querySelector('[name=state]');
    select.value = value;
    select.dispatchEvent(new Event('input', { bubbles: true }));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    times.push(performance.now() - began);
  }
  return Math.max(...times);
})()`;

export async function measureReport(dir, kubeconfig) {
  const file = `${scratch()}/fleet.html`;
  let peak = 0;
  const { report, render } = await interleaved(3, {
    render: () => timed(() => command(['synth', dir, '--out', scratch()])),
    report: () =>
      timed(async () => {
        const said = await command(['report', dir, '--kubeconfig', kubeconfig, '--out', file], {
          env: { NODE_OPTIONS: REPORT_PEAK },
        });
        peak = Math.max(peak, ...said.split('\n').map((line) => Number(line) * 1024 || 0));
      }),
  });
  within('`report` for 1,000 clusters', report, 'a full render', render, 1);
  row('The same, memory', mebibytes(peak), '', '', 'under 400 MiB', peak < 400 * 2 ** 20);
  row('Its page', `${Math.round(statSync(file).size / 1000)} KB`, '', '', 'under 2 MB', statSync(file).size < 2e6);

  const browser = await chromium.launch({ executablePath: find('chromium') });
  const page = await browser.newPage();
  await page.setContent(formatReportHtml(sampleFleet(1000)));
  await page.click('header a');
  const ms = await page.evaluate(TIME_FILTER);
  await browser.close();
  row('The slowest filter in a page of 1,000', `${Math.round(ms)} ms`, '', '', 'under 100 ms', ms < 100);
}
