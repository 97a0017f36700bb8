// Stands in for the workload controllers, the scheduler and the kubelets of a guest: it keeps pods, places them and runs them.
import { ignoring, ref } from '../rig/api.ts';
import { defer } from './cleanup.ts';
import { condition } from './controller.ts';

export const NAMESPACE = 'shop';
const isReady = (pod) => pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
const appOf = (pod) => pod.metadata.labels.app;

export class Workloads {
  /** By name: `replicas`, `breaksOn(node)` for the nodes on which its pods crash, `maxUnavailable`, and `annotations`. */
  apps = new Map();
  podsPerNode = 2;
  /** The most pods of each app that were ever not Ready at once, after it first ran. */
  mostDown = {};
  #made = 0;

  constructor(guest) {
    this.guest = guest;
  }

  async start() {
    await this.guest.apply(ref('Namespace', NAMESPACE));
    await this.guest.apply(ref('ServiceAccount', `${NAMESPACE}/default`));
    const clear = () =>
      Promise.all(['Pod', 'PodDisruptionBudget'].map((kind) => this.guest.remove(ref(kind, `${NAMESPACE}/`))));
    defer(clear);
    await clear();
  }

  pods = () => this.guest.list(ref('Pod', `${NAMESPACE}/`));

  /** The nodes that can take this many more pods. */
  freeNodes(nodes, pods) {
    const load = ({ metadata }) => pods.filter(({ spec }) => spec.nodeName === metadata.name).length;
    return nodes.filter(
      (node) =>
        !node.spec.taints?.some(({ key }) => !key.startsWith('node.kubernetes.io/')) && load(node) < this.podsPerNode,
    );
  }

  /** One pass of every controller. Gives how many pods have no node. */
  async step(nodes) {
    let pods = await this.pods();
    for (const [name, app] of this.apps) {
      const own = pods.filter((pod) => appOf(pod) === name);
      for (let i = own.length; i < app.replicas; i++) pods.push(await this.#create(name, app));
    }
    for (const pod of pods.filter(({ spec }) => !spec.nodeName)) {
      const [node] = this.freeNodes(nodes, pods);
      if (node) await this.#bind(pod, node);
    }
    pods = await this.pods();
    for (const pod of pods) await this.#run(pod, nodes).catch(ignoring(404));
    for (const [name, app] of this.apps) await this.#budget(name, app, pods);
    return pods.filter(({ spec }) => !spec.nodeName).length;
  }

  /** Whether a PodDisruptionBudget lets this pod go. A pod that is not Ready may go only while its app is within its budget. */
  mayEvict(pod, pods) {
    const { maxUnavailable = Infinity, replicas } = this.apps.get(appOf(pod)) ?? {};
    const down = replicas - pods.filter((each) => appOf(each) === appOf(pod) && isReady(each)).length;
    return (
      !pod.metadata.annotations?.['karpenter.sh/do-not-disrupt'] &&
      (isReady(pod) ? !(down >= maxUnavailable) : !(down > maxUnavailable))
    );
  }

  /** Evicts one pod of a node if its budget allows, and says whether the node was empty. */
  async drain(nodeName) {
    const pods = await this.pods();
    const own = pods.filter(({ spec }) => spec.nodeName === nodeName);
    const next = own.find((pod) => this.mayEvict(pod, pods));
    if (next) await this.guest.remove(next);
    return !own.length;
  }

  async #create(name, { annotations }) {
    const labels = { app: name };
    const spec = {
      terminationGracePeriodSeconds: 0,
      containers: [{ name: 'app', image: 'registry.example.com/app:1' }],
    };
    // The garbage collector deletes a pod whose owner does not exist.
    const { apiVersion, kind, metadata } = await this.guest.apply({
      ...ref('ReplicaSet', `${NAMESPACE}/${name}-5d8f7`, 'apps/v1'),
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    return this.guest.create({
      ...ref('Pod'),
      metadata: { name: `${name}-${++this.#made}`, namespace: NAMESPACE, labels, annotations, ownerReferences },
      spec,
    });
  }

  async #bind(pod, { metadata: { name } }) {
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name: pod.metadata.name },
      target: { kind: 'Node', name },
    };
    await this.guest
      .call('POST', `/api/v1/namespaces/${NAMESPACE}/pods/${pod.metadata.name}/binding`, binding)
      .catch(ignoring(404, 409));
    pod.spec.nodeName = name;
  }

  async #run(pod, nodes) {
    const node = nodes.find(({ metadata }) => metadata.name === pod.spec.nodeName);
    if (!node) return;
    const works = !this.apps.get(appOf(pod))?.breaksOn?.(node);
    if (pod.status.phase === 'Running' && works === isReady(pod)) return;
    const state = works ? { running: {} } : { waiting: { reason: 'CrashLoopBackOff' } };
    pod.status = {
      phase: 'Running',
      conditions: [condition('Ready', { status: works ? 'True' : 'False' })],
      containerStatuses: [{ name: 'app', image: 'app', imageID: 'app', ready: works, restartCount: 0, state }],
    };
    await this.guest.setStatus(pod, pod.status);
  }

  async #budget(name, { maxUnavailable, replicas }, pods) {
    const healthy = pods.filter((pod) => appOf(pod) === name && isReady(pod)).length;
    if (healthy === replicas || name in this.mostDown)
      this.mostDown[name] = Math.max(this.mostDown[name] ?? 0, replicas - healthy);
    if (maxUnavailable === undefined) return;
    const spec = { maxUnavailable, selector: { matchLabels: { app: name } } };
    const budget = await this.guest.apply({ ...ref('PodDisruptionBudget', `${NAMESPACE}/${name}`), spec });
    const desiredHealthy = replicas - maxUnavailable;
    const disruptionsAllowed = Math.max(0, healthy - desiredHealthy);
    await this.guest.setStatus(budget, {
      currentHealthy: healthy,
      desiredHealthy,
      expectedPods: replicas,
      disruptionsAllowed,
    });
  }
}
