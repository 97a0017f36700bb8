// The agent's reconcilers in the test's own process, with the Deployment's account. This saves starting a process, so it suits
// every test that needs no kill, no probe, no log and nothing of the pod's environment.
import { pino } from 'pino';
import { KubeClient } from '../../clients/kube/client.ts';
import { fromFiles } from '../../clients/kube/kubeconfig.ts';
import { Agent } from '../../sync/agent.ts';
import { registry } from '../../sync/metrics.ts';
import { CHECK_SECONDS, observeAgent, readAgentPod } from './agent.ts';
import { defer } from './cleanup.ts';
import { synced } from './hosted.ts';

/** Only one cluster's reconcilers can run at a time, since the metrics belong to the process. They end with the test. */
export async function startReconcilers(cluster) {
  const { management, namespace } = cluster;
  if (!cluster.surroundings) await cluster.surround();
  const { account } = await readAgentPod(management, namespace);
  const token = await management.token(account);
  const lines = [];
  registry.resetMetrics();
  const agent = new Agent(
    new KubeClient(fromFiles([management.kubeconfig({ token })])),
    { namespace, watchTimeout: 300, checkInterval: CHECK_SECONDS },
    pino({ base: undefined }, { write: (line) => lines.push(line) }),
  );
  defer(async (failed) => {
    if (failed) console.log(`The agent's log ends:\n${lines.slice(-8).join('')}`);
    await agent.stop();
  });
  cluster.agent = { ...observeAgent(management, namespace, () => registry.metrics()), stop: () => agent.stop() };
}

/** A synced cluster whose reconcilers have made it Ready. */
export async function reconciled(options) {
  const cluster = await synced(options);
  await startReconcilers(cluster);
  await cluster.ready();
  return cluster;
}
