// The report's page, in a real browser.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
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

const PHONE = { viewport: { width: 375, height: 700 }, colorScheme: 'dark' };

test('says first what is wrong, and its list filters, sorts and opens by keyboard alone', async () => {
  const facts = sampleFleet(12);
  const { page, names } = await open(facts);
  assert.is(await page.textContent('h1'), '1 of 12 clusters is not Ready. A rollout is under way.');
  assert.is((await names())[0], 'clusters/maps');

  const tabTo = async (selector) => {
    for (let i = 0; i < 30 && !(await page.locator(`${selector}:focus`).count()); i++) await page.keyboard.press('Tab');
  };
  await tabTo('header a');
  await page.keyboard.press('Enter');
  await tabTo('[name=ring]');
  await page.keyboard.type('canary');
  await tabTo('#clusters th:nth-child(5) button');
  await page.keyboard.press('Enter');
  await page.keyboard.press('Enter');
  assert.equal(await names(), ['clusters/search', 'clusters/tools', 'clusters/staging']);
  await tabTo('summary');
  await page.keyboard.press('Enter');
  assert.match(await page.textContent('details[open] dl'), /Oldest node.*Cost.*estimate/s);
});

test('the view is in the address, for a colleague and for Back, and each picture and cause links into the list', async () => {
  const { page, names } = await open(sampleFleet(100));
  const within = (title) => page.locator(`[aria-label="${title}"]`);
  await page.selectOption('[name=state]', 'Not Ready');
  assert.equal(await names(), ['clusters/maps']);
  await page.click('tr:visible summary');
  const colleague = await page.context().browser().newPage();
  await colleague.goto(page.url());
  assert.match(await colleague.textContent('tr:visible details[open]'), /Remedy: /);
  assert.is(await colleague.inputValue('[name=state]'), 'Not Ready');
  await page.goBack();
  await page.goBack();
  assert.equal([(await names()).length, await page.inputValue('[name=state]')], [100, '']);

  assert.equal(await within('Needs attention').locator('h3').allTextContents(), ['✕ LaunchFailed', '! NodesStuck']);
  const links = [
    [within('Needs attention').getByText('all 9 clusters'), 9],
    [within('Nodes by release').getByText('4.20.8'), 4],
    [within('Builds and rings').getByText('early').first(), 3],
  ];
  for (const [link, clusters] of links) {
    await link.click();
    assert.is((await names()).length, clusters);
  }
  await page.selectOption('[name=on]', 'west');
  assert.equal(await names(), ['clusters/shop', 'clusters/media']);
  await within('The fleet').getByTitle('clusters/docs: Ready').click();
  assert.equal(await page.locator('tr:has(details[open]) td:first-child').allTextContents(), ['clusters/docs']);
});

test('at a desk and on a phone, the rollout is in the first screen, nothing is out of sight, and axe finds no fault', async () => {
  const facts = sampleFleet(12);
  facts.rows[1].id = `clusters/${'long'.repeat(15)}`;
  for (const options of [{ viewport: { width: 1280, height: 720 } }, PHONE]) {
    const { page } = await open(facts, options);
    const { y, height } = await page.locator('[aria-label=Rollout]').boundingBox();
    assert.ok(y + height < options.viewport.height);
    assert.match(
      await page.textContent('[aria-label=Rollout]'),
      /Build 42: Import.*Waiting for clusters\/shop.*1 changing, 2 waiting/s,
    );
    await page.click('summary');
    assert.is(await page.evaluate('document.documentElement.scrollWidth'), options.viewport.width);
    const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
    assert.equal(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
      [],
    );
  }
});

test('pending pods, and a branch that could not be read, are in the headline', () => {
  const rows = sampleFleet(12).rows.slice(0, 2);
  const headline = (changes) =>
    /<h1 class="(\w+)">(.*?)</.exec(formatReportHtml({ rows, history: [], now: 0, ...changes })).slice(1);
  const pending = { ...rows[0], backlog: { pendingPods: { count: 1400, examples: [] } } };
  assert.equal(
    [headline(), headline({ rows: [pending] }), headline({ branchError: 'No access.' })],
    [
      ['good', 'All 2 clusters are Ready.'],
      ['warn', 'The cluster is Ready. 1,400 pods have no node.'],
      ['bad', 'All 2 clusters are Ready. The rendered branch could not be read.'],
    ],
  );
});

test("a tenant's text stays text, and the page fits a phone in the dark", async () => {
  const facts = sampleFleet(12, MARKUP);
  const { page } = await open(facts, PHONE);
  assert.match(await page.textContent('[aria-label="Who is blocking"]'), MARKUP);
  assert.equal([await page.locator('img').count(), await page.locator('script').count()], [0, 1]);
  assert.equal(
    await page.evaluate('[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]'),
    [375, 'rgb(18, 21, 27)'],
  );
  assert.not.match(formatReportMarkdown(facts), /<img|\[a\]/);
});

test('is under 2 MB with 1,000 clusters, whatever their tenants write, and keeps all of a cluster that is not Ready', () => {
  const facts = sampleFleet(1000, '<"&>語'.repeat(60), 1);
  const examples = ['a', 'b', 'c'].map((name) => ({ name, why: `${'very '.repeat(50)}blocked` }));
  facts.rows[7].backlog = { blockedNodes: { count: 40, examples } };
  const html = formatReportHtml(facts);
  assert.ok(Buffer.byteLength(html) < 2e6, `${Buffer.byteLength(html)} bytes`);
  const row = /<tr data-state="Not Ready".*?<\/details>/s.exec(html)[0];
  assert.equal(
    [row.match(/very blocked/g).length, /and 37 more/.test(row), /Remedy: [^…]*<dt>/.test(row)],
    [3, true, true],
  );
  assert.match(html, '1,039 nodes in 1,000 clusters cannot go.');
});

test.run();
