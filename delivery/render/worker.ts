// The entry point of a thread that renders clusters for threads.ts.
import { workerData } from 'node:worker_threads';
import type { Cluster } from '../../inventory/cluster.ts';
import { renderCluster } from './fleet.ts';
import type { Answer, Order, WorkerData } from './threads.ts';

const { port, gitops } = workerData as WorkerData;
const crdSets: Cluster['crds'][] = [];

function answerTo({ index, cluster, crdSet, crds }: Order): Answer {
  if (crds) crdSets[crdSet] = crds;
  try {
    return { index, unit: renderCluster({ ...cluster, crds: crdSets[crdSet] ?? [] }, gitops) };
  } catch {
    return { index };
  }
}

port.on('message', (order: Order) => port.postMessage(answerTo(order)));
port.postMessage('ready' satisfies Answer);
