import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { defer } from './cleanup.ts';

/** A server on loopback that ends with the test. */
export async function serve(handler, tls) {
  const server = tls ? https.createServer(tls, handler) : http.createServer(handler);
  // Closing an idle connection would race with a busy client's next request.
  server.keepAliveTimeout = 0;
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  defer(() => server.close().closeAllConnections());
  return Object.assign(server, { url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}` });
}

/**
 * Passes requests on to a real server. `proxy.intercept(request, response)` sees each first, and gives true if it has
 * dealt with it. `request.forward()` sends it on, and gives the answer.
 */
export async function faultyProxy(target, { tls, ca } = {}) {
  const transport = target.startsWith('https') ? https : http;
  const agent = new transport.Agent({ keepAlive: true, ca });
  const streams = new Set();
  const proxy = { requests: [], intercept: undefined };
  const server = await serve(async (request, response) => {
    try {
      request.body = await buffer(request);
      request.forward = () =>
        new Promise((resolve, reject) =>
          transport
            .request(target + request.url, { method: request.method, headers: request.headers, agent }, resolve)
            .on('error', reject)
            .end(request.body),
        );
      proxy.requests.push({ method: request.method, url: request.url, body: request.body.toString() });
      if (await proxy.intercept?.(request, response)) return;
      const answer = await request.forward();
      const stream = { answer, response };
      if (request.url.includes('watch=true')) streams.add(stream);
      response.on('close', () => (streams.delete(stream), answer.complete || answer.destroy()));
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('error', () => response.destroy()).pipe(response);
    } catch {
      response.destroy();
    }
  }, tls);
  const { port } = server.address();
  return Object.assign(proxy, {
    url: server.url,
    /** Refuses connections, and drops those that are open. */
    down: () => server.close().closeAllConnections(),
    up: () => new Promise((resolve) => server.listen(port, '127.0.0.1', resolve)),
    /** The open watches stay open, and say no more. Gives their responses. */
    silenceWatches: () => [...streams].map(({ answer, response }) => (answer.unpipe(response), response)),
  });
}

export const kubeProxy = ({ server }) => faultyProxy(server.url, { tls: server.serving, ca: server.ca });

export const failure = (code) => ({
  kind: 'Status',
  apiVersion: 'v1',
  metadata: {},
  status: 'Failure',
  message: 'injected',
  code,
});

export function answerJson(response, status, body) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  return true;
}
