// A real Prometheus, which scrapes what a test says.
import { join } from 'node:path';
import { defer } from '../support/cleanup.ts';
import { writeFiles } from '../support/fleet.ts';
import { serve } from '../support/proxy.ts';
import { freePort, start, until } from './process.ts';

/** `metrics` gives the text of each scrape. */
export async function startPrometheus(metrics) {
  const target = await serve((_, response) =>
    response.setHeader('content-type', 'text/plain; version=0.0.4').end(metrics()),
  );
  const scraped = { job_name: 'test', static_configs: [{ targets: [new URL(target.url).host] }] };
  const dir = writeFiles({
    config: JSON.stringify({ global: { scrape_interval: '200ms' }, scrape_configs: [scraped] }),
  });
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [
    `--config.file=${join(dir, 'config')}`,
    `--storage.tsdb.path=${join(dir, 'data')}`,
    `--web.listen-address=${address}`,
  ];
  const server = start('prometheus', flags);
  defer(() => server.stop());
  const url = `http://${address}`;
  const query = async (text) =>
    (await (await fetch(`${url}/api/v1/query?query=${encodeURIComponent(text)}`)).json()).data.result;
  await until('the first scrape', async () => (await query('up == 1')).length);
  return { url, query };
}
