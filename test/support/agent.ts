// The agent as its pod would run it: the image's bundle, with the Deployment's arguments, environment and account.
import { join } from 'node:path';
import { ref } from '../rig/api.ts';
import { freePort, ROOT, start, until } from '../rig/process.ts';
import { defer } from './cleanup.ts';
import { IMAGE, writeFiles } from './fleet.ts';

const POD_FILES = join(ROOT, 'test/support/pod-files.js');

export const CHECK_SECONDS = 0.5;

/** The agent's container and account, as its Deployment has them. */
export async function readAgentPod(api, namespace) {
  const { spec: pod } = (await api.get(ref('Deployment', `${namespace}/hcp-karpenter-operator`))).spec.template;
  return { container: pod.containers[0], account: `${namespace}/${pod.serviceAccountName}` };
}

/** What a test can learn from an agent's metrics. `metrics` gives their text. */
export function observeAgent(api, namespace, metrics) {
  const metric = async (series) => {
    const line = (await metrics())
      .split('\n')
      .find((each) => each.startsWith(`${series} `) || each.startsWith(`hcp_karpenter_${series} `));
    return Number(line?.split(' ').at(-1) ?? 0);
  };
  return {
    metrics,
    metric,
    /** Waits until a reconciler has made two more whole passes, and so has seen all that was there before. */
    async passes(reconciler) {
      const series = `reconciles_total{reconciler="${reconciler}",result="success"}`;
      const before = await metric(series);
      await until(`passes of ${reconciler}`, async () => {
        await api.patch(ref('ConfigMap', `${namespace}/hcp-karpenter-operator`), {
          metadata: { annotations: { nudge: String(Date.now()) } },
        });
        return (await metric(series)) >= before + 5;
      });
    },
  };
}

/** With `inPod` the account's token is found as a pod finds it; else in a kubeconfig. A `shared` agent outlives its test. */
export async function startAgent(api, namespace, options = {}) {
  const {
    url = api.server.url,
    args = [],
    env = {},
    node = process.execPath,
    image = IMAGE,
    cwd,
    uid,
    inPod,
    shared,
  } = options;
  const { container, account } = await readAgentPod(api, namespace);
  const token = await api.token(account);
  const mounts = writeFiles({
    token,
    'ca.crt': api.server.ca,
    'web-identity': await api.token(account, ['openshift']),
  });
  const declared = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
  const identity = inPod
    ? {
        KUBECONFIG: undefined,
        POD_FILES: mounts,
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: new URL(url).port,
      }
    : { KUBECONFIG: api.kubeconfig({ token }, url) };
  const [metricsAddr, healthAddr] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const rest = [
    ...(inPod ? ['--import', POD_FILES] : []),
    image,
    ...container.args,
    '--metrics-addr',
    metricsAddr,
    '--health-addr',
    healthAddr,
    '--check-interval',
    String(CHECK_SECONDS),
    ...args,
  ];
  const webIdentity = declared.AWS_WEB_IDENTITY_TOKEN_FILE && join(mounts, 'web-identity');
  const job = start(node, rest, {
    cwd,
    uid,
    env: { ...declared, AWS_WEB_IDENTITY_TOKEN_FILE: webIdentity, ...identity, ...env },
  });
  await job.serves(() => job.stderr.includes('"started"'));
  defer(async (failed) => {
    if (failed && job.code !== 'SIGKILL')
      console.log(`The agent's log ends:\n${job.stderr.split('\n').slice(-8).join('\n')}`);
    if (!shared) await job.stop();
  });
  const metrics = async () => (await fetch(`http://${metricsAddr}/metrics`)).text();
  return Object.assign(job, {
    ...observeAgent(api, namespace, metrics),
    probe: async (path) => (await fetch(`http://${healthAddr}${path}`)).status,
    logs: () =>
      job.stderr
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  });
}
