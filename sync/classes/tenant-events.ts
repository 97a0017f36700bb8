// Tells a tenant, by an Event on their class, when it does not describe the nodes that it gets.
import { SECOND_MS } from '../../core/base/clock.ts';
import { listSome } from '../../core/base/text.ts';
import { ANNOTATIONS, fitName, shortHash } from '../../core/contract/names.ts';
import { kubeletDisagreements } from '../../core/karpenter/kubelet.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { EVENTS, NODE_CLASSES, toApiPath, within } from '../../clients/kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import { eventFields } from '../events.ts';
import type { NodeClass } from '../../clients/guest/objects.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { isProbeObject, isTenantsClass } from '../../clients/guest/ownership.ts';

/** Events about a cluster-scoped object are kept in this namespace. */
const EVENT_NAMESPACE = 'default';
const BATCH = 20;

interface Notice {
  readonly nodeClass: NodeClass;
  readonly reason: string;
  readonly message: string;
}

/** The same notice always has the same name, so that neither a restart nor a second agent repeats it. */
const nameEvent = ({ nodeClass: { metadata }, message }: Notice): string =>
  fitName(metadata.name, `.${shortHash(`${metadata.uid} ${message}`)}`, 253);

export class TenantClassEvents implements Reconciler {
  readonly name = 'class-events';
  #told = new Set<string>();

  constructor(private readonly context: Context) {}

  async reconcile(): Promise<Outcome> {
    const { guest, clock } = this.context;
    if (reasonToSkip(this.context, 'bootData')) return {};
    const notices = guest.classes
      .all()
      .filter((each) => isTenantsClass(each) && !isProbeObject(each))
      .flatMap((each) => this.#listNotices(each));
    this.#told = new Set(notices.map(nameEvent).filter((name) => this.#told.has(name)));
    const due = notices.filter((notice) => !this.#told.has(nameEvent(notice)));
    for (const notice of due.slice(0, BATCH)) {
      const { name, uid } = notice.nodeClass.metadata;
      const involvedObject = { apiVersion: NODE_CLASSES.apiVersion, kind: NODE_CLASSES.kind, name, uid };
      const body = {
        metadata: { name: nameEvent(notice) },
        involvedObject,
        ...eventFields('Warning', notice.reason, notice.message, clock.now()),
      };
      await guest.informers.client
        .request({ method: 'POST', path: toApiPath(within(EVENT_NAMESPACE, EVENTS)), body })
        .catch((error: unknown) => {
          if (!hasStatus(error, 409)) throw error;
        });
      this.#told.add(nameEvent(notice));
    }
    return due.length > BATCH ? { retryInMs: SECOND_MS } : {};
  }

  #listNotices(nodeClass: NodeClass): Notice[] {
    const { profiles, guest } = this.context;
    const notices: Notice[] = [];
    const named = nodeClass.metadata.annotations?.[ANNOTATIONS.boot];
    const model = named ? guest.classes.get(named) : undefined;
    const profile = profiles.of(nodeClass);
    if (named && profile === profiles.default && (!model || isTenantsClass(model))) {
      const message = `${ANNOTATIONS.boot} names no class of the platform's, so this class gets the default boot data.`;
      notices.push({ nodeClass, reason: 'UnknownBootProfile', message });
    }
    const untrue = kubeletDisagreements(nodeClass.spec?.kubelet, profile.definition.kubelet);
    if (untrue.length) {
      const message = `${listSome(untrue)} is not what this class's nodes boot with, so Karpenter misjudges them. Correct it, or name a platform class that has it in the annotation ${ANNOTATIONS.boot}.`;
      notices.push({ nodeClass, reason: 'KubeletDisagrees', message });
    }
    return notices;
  }
}
