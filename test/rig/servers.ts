import { Api } from './api.ts';
import { startKubernetes } from './kubernetes.ts';
import { startMoto } from './moto.ts';

export const SERVER_PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'moto_server'];

/** Starts the servers that the cluster tests share, and names them in the environment. They end with this process. */
export async function startServers() {
  const [clusters, moto] = await Promise.all([startKubernetes(), startMoto()]);
  Object.assign(process.env, { RIG_CLUSTERS: JSON.stringify(clusters), AWS_ENDPOINT_URL: moto });
}

export function clusters() {
  const { management, guest } = JSON.parse(process.env.RIG_CLUSTERS);
  return { management: new Api(management), guest: new Api(guest) };
}
