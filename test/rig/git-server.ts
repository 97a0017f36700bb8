// Git's own HTTP server, as a CGI program. A push costs a fraction of what it does on Gitea.
import { spawn } from 'node:child_process';
import { buffer } from 'node:stream/consumers';
import { git } from '../support/git.ts';
import { serve } from '../support/proxy.ts';
import { scratch } from './process.ts';

export async function serveGit() {
  const root = scratch('git');
  const { url } = await serve(async (request, response) => {
    const [PATH_INFO, QUERY_STRING] = request.url.split('?');
    const cgi = {
      PATH_INFO,
      QUERY_STRING,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    };
    const options = ['http.receivepack', 'uploadpack.allowFilter', 'uploadpack.allowAnySHA1InWant'].flatMap((name) => [
      '-c',
      `${name}=true`,
    ]);
    const child = spawn('git', [...options, 'http-backend'], {
      env: { ...process.env, ...cgi, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1' },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    request.pipe(child.stdin.on('error', () => {}));
    const answer = await buffer(child.stdout);
    const end = answer.indexOf('\r\n\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(
      answer
        .toString('latin1', 0, end)
        .split('\r\n')
        .map((line) => line.split(': ')),
    );
    response.writeHead(parseInt(Status), headers).end(answer.subarray(end + 4));
  });
  const repository = async () => (
    await git(root, 'init', '-q', '--bare', 'platform/fleet.git'),
    { url: `${url}/platform/fleet.git` }
  );
  return { url, token: 'any-token', repository };
}
