// Runs a Deployment's container from an image's files with bubblewrap, as a kubelet would. It shares the tests' network.
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { writeFiles } from '../support/fleet.ts';
import { ref, unbase64 } from './api.ts';
import { scratch, start } from './process.ts';

/** One of the ids that OpenShift assigns. The image knows no such user. */
export const ARBITRARY_USER = 1_000_680_000;
const ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

const picked = (data, items) => (items ? Object.fromEntries(items.map(({ key, path }) => [path, data[key]])) : data);

/** A directory with what a volume holds. */
async function fill(api, namespace, account, { emptyDir, secret, configMap, projected }) {
  if (emptyDir) {
    const dir = scratch('volume');
    chmodSync(dir, 0o777);
    return dir;
  }
  if (configMap)
    return writeFiles(
      picked((await api.get(ref('ConfigMap', `${namespace}/${configMap.name}`))).data, configMap.items),
    );
  if (secret) {
    const { data } = await api.get(ref('Secret', `${namespace}/${secret.secretName}`));
    return writeFiles(
      picked(Object.fromEntries(Object.entries(data).map(([key, value]) => [key, unbase64(value)])), secret.items),
    );
  }
  const [{ serviceAccountToken: token }] = projected.sources;
  return writeFiles({ [token.path]: await api.token(account, [token.audience]) });
}

async function mountsOf(api, namespace, pod) {
  const account = `${namespace}/${pod.serviceAccountName}`;
  const mounts = [];
  for (const { name, mountPath, readOnly } of pod.containers[0].volumeMounts) {
    const volume = pod.volumes.find((each) => each.name === name);
    mounts.push({
      mountPath,
      dir: await fill(api, namespace, account, volume),
      isWritable: volume.emptyDir && !readOnly,
    });
  }
  if (pod.automountServiceAccountToken === false) return mounts;
  const dir = writeFiles({ token: await api.token(account), 'ca.crt': api.server.ca, namespace });
  return [...mounts, { mountPath: ACCOUNT_DIR, dir }];
}

/** `env` is added to the container's own. `command` takes the place of the image's entry point and the container's arguments. */
export async function startPod(api, deployment, { root, config }, { env = {}, command } = {}) {
  const { metadata, spec } = await api.get(deployment);
  const [container] = spec.template.spec.containers;
  const mounts = await mountsOf(api, metadata.namespace, spec.template.spec);
  for (const path of ['/proc', '/dev', ...mounts.map(({ mountPath }) => mountPath)])
    mkdirSync(join(root, path), { recursive: true });
  const variables = {
    ...Object.fromEntries(config.Env.map((pair) => pair.split('='))),
    HOME: '/',
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: new URL(api.server.url).port,
    ...Object.fromEntries(container.env.map(({ name, value }) => [name, value])),
    ...env,
  };
  const args = [
    ...['--unshare-all', '--share-net', '--die-with-parent', '--uid', String(ARBITRARY_USER), '--gid', '0'],
    ...[container.securityContext.readOnlyRootFilesystem ? '--ro-bind' : '--bind', root, '/'],
    ...['--proc', '/proc', '--dev', '/dev', '--chdir', config.WorkingDir || '/', '--clearenv'],
    ...mounts.flatMap(({ dir, mountPath, isWritable }) => [isWritable ? '--bind' : '--ro-bind', dir, mountPath]),
    ...Object.entries(variables).flatMap((pair) => ['--setenv', ...pair]),
    ...(command ?? [...(container.command ?? config.Entrypoint), ...(container.args ?? [])]),
  ];
  // Started by root, the user would count as the owner of the image's files.
  const job = start('bwrap', args, { cwd: '/', ...(process.getuid() === 0 && { uid: ARBITRARY_USER, gid: 0 }) });
  /** The status with which the container answers one of its probes. */
  job.probe = async (kind) => {
    const { path, port } = container[kind].httpGet;
    const { containerPort } = container.ports.find(({ name }) => name === port);
    return (await fetch(`http://127.0.0.1:${containerPort}${path}`)).status;
  };
  return job;
}
