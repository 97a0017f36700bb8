// An npm registry on loopback, with the packages of package-lock.json. Their tarballs come from the cache that npm ci filled.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { serve } from '../support/proxy.ts';
import { output, ROOT } from './process.ts';

export async function startRegistry() {
  const cache = join(await output('npm', ['config', 'get', 'cache']), '_cacache/content-v2');
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const locked = Object.entries(packages)
    .filter(([, { integrity }]) => integrity)
    .map(([path, entry]) => ({ name: path.split('node_modules/').at(-1), ...entry }));
  const tarballOf = ({ name, version }) => `/${name}/-/${name.split('/').at(-1)}-${version}.tgz`;

  function read({ integrity }) {
    const [algorithm, digest] = integrity.split('-');
    return readFileSync(
      join(
        cache,
        algorithm,
        Buffer.from(digest, 'base64')
          .toString('hex')
          .replace(/(..)(..)/, '$1/$2/'),
      ),
    );
  }

  const { url } = await serve((request, response) => {
    const path = decodeURIComponent(request.url);
    const wanted = locked.find((each) => tarballOf(each) === path);
    const versions = locked
      .filter(({ name }) => `/${name}` === path)
      .map((each) => [each.version, { ...each, dist: { integrity: each.integrity, tarball: url + tarballOf(each) } }]);
    try {
      if (wanted) return response.end(read(wanted));
      const latest = versions[0][0];
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ name: path.slice(1), 'dist-tags': { latest }, versions: Object.fromEntries(versions) }),
      );
    } catch {
      response.writeHead(404).end(JSON.stringify({ error: "npm's cache lacks this. Run npm ci." }));
    }
  });
  return url;
}
