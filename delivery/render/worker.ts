// The entry point of a thread that renders clusters for threads.ts.
import { workerData } from 'node:worker_threads';
import type { Unit } from '../../core/contract/tree.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import { renderCluster } from './fleet.ts';
import type { Answer, Order, SentUnit, WorkerData } from './threads.ts';

const { port } = workerData as WorkerData;
const crdSets: Cluster['crds'][] = [];
let lastTexts: string[] = [];

function withoutRepeats(unit: Unit): SentUnit {
  const files = [...unit.files].map(
    ([path, text], place) => [path, text === lastTexts[place] ? undefined : text] as const,
  );
  lastTexts = [...unit.files.values()];
  return { ...unit, files };
}

function answerTo({ index, cluster, gitops, crdSet, crds }: Order): Answer {
  if (crds) crdSets[crdSet] = crds;
  try {
    return { index, unit: withoutRepeats(renderCluster({ ...cluster, crds: crdSets[crdSet] ?? [] }, gitops)) };
  } catch {
    return { index };
  }
}

port.on('message', (order: Order) => port.postMessage(answerTo(order)));
port.postMessage('ready' satisfies Answer);
