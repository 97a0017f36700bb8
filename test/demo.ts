import { enter } from './rig/enter.ts';
import { SERVER_PROGRAMS, startServers } from './rig/servers.ts';
import { find, howToGet } from './rig/tools.ts';
import { cleanUp } from './support/cleanup.ts';
import { liveOneLife } from './support/life.ts';
import { breakAWorkload } from './support/guarded-release.ts';

await enter();
const missing = [...SERVER_PROGRAMS, 'argocd', 'redis-server', 'kustomize', 'git'].find((program) => !find(program));
if (missing) {
  console.error(`The demo needs ${howToGet(missing)}.`);
  process.exit(2);
}
console.log('Starting etcd, a management and a guest API server, and moto, on loopback.');
console.log('The agent is the real one. HyperShift, Karpenter and the kubelet are played by this script.\n');
await startServers();
let step = 0;
const say = (text) => console.log(`${String(++step).padStart(2)}. ${text.replaceAll('\n', '\n      ')}`);
console.log("One node's life\n");
await liveOneLife(say);
await cleanUp();
console.log('\nA release that breaks a workload, and then a good one, through Argo CD\n');
// One of Argo CD's controllers listens on every address.
if (process.env.RIG_ENTERED === 'isolated') await breakAWorkload(say);
else console.log('Left out: Argo CD needs a network namespace (Linux, with unshare allowed).');
await cleanUp();
console.log('\nStopping the servers, and removing their files.');
process.exit(0);
