// Preloaded into the agent: serves the files that a kubelet would mount from the directory POD_FILES instead.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

for (const name of ['readFileSync', 'existsSync', 'statSync']) {
  const real = fs[name];
  fs[name] = (path, ...rest) =>
    real(typeof path === 'string' ? path.replace(MOUNT, process.env.POD_FILES) : path, ...rest);
}
syncBuiltinESMExports();
