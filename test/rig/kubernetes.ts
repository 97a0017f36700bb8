// One etcd, and on it a management and a guest API server, each with its own CA and controller manager.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defer } from '../support/cleanup.ts';
import { Api, base64 } from './api.ts';
import { newAuthority } from './pki.ts';
import { freePort, scratch, start } from './process.ts';
import { managementCrds, monitoringCrds } from './upstream.ts';

export const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [{ level: 'None', users: ['tester', 'system:apiserver'] }, { level: 'Metadata' }],
};

/** With more threads than there are free cores, Go's scheduler spends much of their time looking for work. */
const env = { GOMAXPROCS: String(Math.ceil(availableParallelism() / 2)) };

async function startEtcd() {
  const dir = scratch('etcd');
  const [client, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const args = flags({
    'data-dir': join(dir, 'data'),
    'listen-client-urls': client,
    'advertise-client-urls': client,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'experimental-watch-progress-notify-interval': '10s',
    'unsafe-no-fsync': true,
  });
  await start('etcd', args, { env, log: join(dir, 'log') }).serves(async () => (await fetch(`${client}/health`)).ok);
  return client;
}

async function startServer(name, etcd, crds, onEnd = () => {}) {
  const dir = scratch(name);
  const file = (base, content) => (writeFileSync(join(dir, base), content), join(dir, base));
  const { ca, caKey, serving, issue } = await newAuthority(name);
  const [port, token, operatorToken] = [await freePort(), randomUUID(), randomUUID()];
  const url = `https://127.0.0.1:${port}`;
  const signingKey = file(
    'sa.key',
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
  );
  const certificateOf = async (subject) => {
    const { cert, key } = await issue(subject);
    return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
  };
  const server = {
    url,
    ca,
    serving,
    token,
    operatorToken,
    auditLog: file('audit.log', ''),
    // What HyperShift puts into a guest's kubeconfig, and what a rotation of it gives.
    admin: await certificateOf('CN=system:admin, O=system:masters'),
    nextAdmin: await certificateOf('CN=next-admin, O=system:masters'),
  };
  const args = flags({
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'etcd-servers': etcd,
    'etcd-prefix': `/${name}`,
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'OwnerReferencesPermissionEnforcement',
    'service-cluster-ip-range': '10.0.0.0/24',
    'service-account-issuer': url,
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'tls-cert-file': file('serving.crt', serving.cert),
    'tls-private-key-file': file('serving.key', serving.key),
    'client-ca-file': file('ca.crt', ca),
    'token-auth-file': file(
      'tokens',
      `${token},tester,tester,system:masters\n${operatorToken},operator,operator,system:masters\n`,
    ),
    'audit-policy-file': file('audit.json', JSON.stringify(AUDIT_POLICY)),
    'audit-log-path': server.auditLog,
    'audit-log-maxsize': 10_000,
    'delete-collection-workers': 8,
    'enable-priority-and-fairness': false,
  });
  const api = new Api(server);
  const apiServer = start('kube-apiserver', args, { env, log: join(dir, 'log') });
  onEnd(() => apiServer.stop());
  await apiServer.serves(() => api.call('GET', '/readyz'));
  await api.establish(crds);
  const controllers = flags({
    kubeconfig: api.kubeconfig(),
    'secure-port': 0,
    'leader-elect': false,
    'kube-api-qps': 200,
    'kube-api-burst': 400,
    controllers: 'garbagecollector,namespace,serviceaccount,csrsigning,clusterrole-aggregation',
    'cluster-signing-cert-file': join(dir, 'ca.crt'),
    'cluster-signing-key-file': file('ca.key', caKey),
  });
  const manager = start('kube-controller-manager', controllers, { env, log: join(dir, 'controllers.log') });
  onEnd(() => manager.stop());
  await manager.serves(() => api.call('GET', '/api/v1/namespaces/default/serviceaccounts/default'));
  return server;
}

export async function startKubernetes() {
  const etcd = await startEtcd();
  const [management, guest] = await Promise.all([
    startServer('management', etcd, [...managementCrds('2026-08'), ...monitoringCrds()]),
    startServer('guest', etcd, monitoringCrds()),
  ]);
  return { management, guest, etcd };
}

/** One more API server on the same etcd, for a test that needs several guests or management clusters. It ends with the test. */
export const startAnother = (etcd, role) =>
  startServer(
    `${role}-${randomUUID()}`,
    etcd,
    [...(role === 'management' ? managementCrds('2026-08') : []), ...monitoringCrds()],
    defer,
  );
