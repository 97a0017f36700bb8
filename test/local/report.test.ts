// The report's page, in a real browser.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import * as assert from 'uvu/assert';
import { formatReportHtml } from '../../inspect/report/html.ts';
import { formatReportMarkdown } from '../../inspect/report/markdown.ts';
import { find } from '../rig/tools.ts';
import { defer } from '../support/cleanup.ts';
import { writeFiles } from '../support/fleet.ts';
import { sampleFleet } from '../support/sample-fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('the report', ['chromium']);
const MARKUP = '</td><img src=x onerror="document.title=1"><script>document.title=1</script> | [a](b) &amp;';

async function open(facts, options) {
  const browser = await chromium.launch({
    executablePath: find('chromium'),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND'],
  });
  defer(() => browser.close());
  const page = await browser.newPage(options);
  const [requests, errors] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('console', (message) => errors.push(message.text()));
  page.on('pageerror', ({ message }) => errors.push(message));
  const url = pathToFileURL(join(writeFiles({ 'fleet.html': formatReportHtml(facts) }), 'fleet.html')).href;
  await page.goto(url);
  assert.equal([requests, errors], [[url], []]);
  const names = () => page.locator('#clusters tbody tr:visible td:first-child').allTextContents();
  return { page, names };
}

test('says first what is wrong, and its table filters, sorts and opens by keyboard alone', async () => {
  const facts = sampleFleet(12);
  const { page, names } = await open(facts);
  assert.is(await page.textContent('h1'), '1 of 12 clusters is not Ready. A rollout is under way.');
  assert.is((await names())[0], facts.rows.find(({ ready }) => !ready).id);

  const tabTo = async (selector) => {
    for (let i = 0; i < 30 && !(await page.locator(`${selector}:focus`).count()); i++) await page.keyboard.press('Tab');
  };
  await tabTo('#filter');
  await page.keyboard.type('CANARY');
  const canaries = facts.rows.filter(({ ring }) => ring === 'canary');
  await tabTo('#clusters th:nth-child(5) button');
  await page.keyboard.press('Enter');
  await page.keyboard.press('Enter');
  assert.equal(
    await names(),
    canaries.toSorted((a, b) => b.nodes - a.nodes).map(({ id }) => id),
  );
  await tabTo('summary');
  await page.keyboard.press('Enter');
  assert.match(await page.textContent('details[open] dl'), /Oldest node/);
});

test("a tenant's text stays text, and the page fits a phone in the dark", async () => {
  const facts = sampleFleet(12, MARKUP);
  const { page } = await open(facts, { viewport: { width: 375, height: 700 }, colorScheme: 'dark' });
  assert.match(await page.textContent('[aria-label="Who is blocking"]'), MARKUP);
  assert.equal([await page.locator('img').count(), await page.locator('script').count()], [0, 1]);
  assert.equal(
    await page.evaluate('[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]'),
    [375, 'rgb(18, 21, 27)'],
  );
  assert.not.match(formatReportMarkdown(facts), /<img|\[a\]/);
});

test('is under 2 MB with 1,000 clusters, whatever their tenants write', () => {
  const facts = sampleFleet(1000, '<"&>'.repeat(75), 1);
  assert.ok(Buffer.byteLength(formatReportHtml(facts)) < 2e6);
});

test.run();
