// esbuild plugins that keep unused code out of the bundles, or out of memory.
import { readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';

/** Gives each import that `filter` matches and `applies` accepts the CommonJS module that `contentsFor` writes. */
function standIns(name, { filter, applies, contentsFor }) {
  return {
    name,
    setup(bundler) {
      bundler.onResolve({ filter }, (request) =>
        applies(request) ? { path: request.path, namespace: name, sideEffects: false } : undefined,
      );
      bundler.onLoad({ filter: /./, namespace: name }, ({ path }) => ({
        contents: contentsFor(JSON.stringify(path)),
        resolveDir: 'node_modules/@kubernetes/client-node',
      }));
    },
  };
}

const isClientNodes = ({ importer }) => importer.includes('client-node');

/** client-node's kubeconfig module imports node-fetch and every generated API class, for methods that we never call. */
const withoutGeneratedApis = standIns('without-generated-apis', {
  filter: /^(\.\/gen\/index\.js|node-fetch)$/,
  applies: isClientNodes,
  contentsFor: () => 'module.exports = {}',
});

/** It also imports a package for each rare kind of kubeconfig. These are run when one of their exports is first read. */
const rarePackagesOnDemand = standIns('on-demand', {
  filter: /^(openid-client|socks-proxy-agent|jsonpath-plus)$/,
  applies: isClientNodes,
  // The bundler copies a module's own properties at once, but keeps its prototype.
  contentsFor: (path) => `module.exports = Object.create(new Proxy({}, { get: (_, key) => require(${path})[key] }))`,
});

/** To import one of Node's modules reads all its lazy exports. For node:http that loads the whole of fetch. */
const builtInsByRequire = standIns('built-in', {
  filter: new RegExp(`^(node:.*|${builtinModules.join('|')})$`),
  applies: ({ kind }) => kind === 'import-statement',
  contentsFor: (path) => `module.exports = require(${path})`,
});

/**
 * EC2's model describes some 750 operations, and we call eight. Its objects have computed keys, which a bundler must take
 * for side effects. With the keys written out, it drops what is not used.
 */
export const onlyUsedEc2Operations = {
  name: 'only-used-ec2-operations',
  setup(bundler) {
    bundler.onLoad({ filter: /client-ec2.dist-es.schemas.schemas_0\.js$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const constants = new Map([...source.matchAll(/^const (\w+) = (".*");$/gm)].map(([, ...pair]) => pair));
      return {
        contents: source.replace(/\[(\w+)\]:/g, (key, name) => (constants.has(name) ? `${constants.get(name)}:` : key)),
      };
    });
  },
};

export const TRIMMING = [withoutGeneratedApis, rarePackagesOnDemand, builtInsByRequire, onlyUsedEc2Operations];
