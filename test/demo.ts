import { enter } from './rig/enter.ts';
import { SERVER_PROGRAMS, startServers } from './rig/servers.ts';
import { find, howToGet } from './rig/tools.ts';
import { cleanUp } from './support/cleanup.ts';
import { liveOneLife } from './support/life.ts';

await enter();
const missing = SERVER_PROGRAMS.find((program) => !find(program));
if (missing) {
  console.error(`The demo needs ${howToGet(missing)}.`);
  process.exit(2);
}
console.log('Starting etcd, a management and a guest API server, and moto, on loopback.');
console.log('The agent is the real one. HyperShift, Karpenter and the kubelet are played by this script.\n');
await startServers();
let step = 0;
await liveOneLife((line) => console.log(`${String(++step).padStart(2)}. ${line}`));
await cleanUp();
console.log('\nStopping the servers, and removing their files.');
process.exit(0);
