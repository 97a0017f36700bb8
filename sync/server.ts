import { createServer } from 'node:http';
import { Failure, describeError } from '../core/base/errors.ts';
import { registry } from './metrics.ts';

type Route = () => Promise<[status: number, body: string, type?: string]>;

async function listen(flag: string, address: string, routes: Record<string, Route>): Promise<void> {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(address) ?? [];
  if (!port || Number(port) > 65_535)
    throw new Failure(`${flag} ${address} is not an address. Write HOST:PORT, or :PORT for every interface.`);
  const table = new Map(Object.entries(routes));
  const server = createServer((request, response) => {
    const route: Route = table.get(request.url?.split('?')[0] ?? '') ?? (() => Promise.resolve([404, 'not found\n']));
    route().then(
      ([status, body, type = 'text/plain']) => response.writeHead(status, { 'content-type': type }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await new Promise<void>((resolve, reject) => {
    server.on('error', (error) => reject(new Failure(`Cannot listen on ${flag} ${address}: ${describeError(error)}.`)));
    server.listen(Number(port), host || undefined, resolve).unref();
  });
}

export async function serve(
  { metricsAddr, healthAddr }: { metricsAddr: string; healthAddr: string },
  ready: () => boolean,
): Promise<void> {
  await listen('--metrics-addr', metricsAddr, {
    '/metrics': async () => [200, await registry.metrics(), registry.contentType],
  });
  await listen('--health-addr', healthAddr, {
    '/healthz': () => Promise.resolve([200, 'ok\n']),
    '/readyz': () =>
      Promise.resolve(
        ready()
          ? [200, 'ok\n']
          : [503, 'waiting for the management cluster, a valid config, and a status that is up to date\n'],
      ),
  });
}
