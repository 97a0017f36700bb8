// Tells a guest's tenant what release its nodes have, what is coming and when, and how to defer it.
import { HOUR_MS, isoTime } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import { sameJson, type StringMap } from '../core/base/json.ts';
import { ANNOTATIONS, LABELS, NAMES, PRODUCT } from '../core/contract/names.ts';
import type { ReplacementProgress } from '../core/contract/replacement.ts';
import { nextOpening } from '../core/contract/windows.ts';
import { DO_NOT_DISRUPT } from '../core/karpenter/names.ts';
import { CONFIG_MAPS, within, type DataObject } from '../clients/kube/resources.ts';
import { reasonToSkip, type Context } from './context.ts';
import { tellTenant } from './events.ts';
import type { Outcome, Reconciler } from './loop.ts';

const NAMESPACE = 'kube-public';
const NOTICES = within(NAMESPACE, CONFIG_MAPS);

const HOW_TO_DEFER = `To keep a node from being replaced, run: kubectl annotate node NAME ${ANNOTATIONS.defer}=true. Or annotate one of its pods ${DO_NOT_DISRUPT}=true, or give the pods a PodDisruptionBudget. None of these stops a node's expiry, nor an interruption by EC2.`;

const REASONS: Record<ReplacementProgress['state'], string> = {
  Replacing: 'NodesBeingReplaced',
  Waiting: 'NodeReplacementPlanned',
  Blocked: 'NodeReplacementBlocked',
  Stalled: 'NodeReplacementStalled',
  Regressed: 'NodeReplacementStopped',
  Finished: 'NodesCurrent',
};

export class TenantNotice implements Reconciler {
  readonly name = 'tenant-notice';
  #told?: StringMap;
  /** The next opening is worked out again only once it has come, or the settings have changed. */
  #opening?: { settings: object; at: number };

  constructor(private readonly context: Context) {}

  async reconcile(): Promise<Outcome> {
    const { guest, log } = this.context;
    if (reasonToSkip(this.context, 'pinNodes')) return {};
    const data = this.#compose();
    const retry = { retryInMs: this.context.guard.hasTimes ? HOUR_MS / 60 : undefined };
    if (sameJson(data, this.#told)) return retry;
    const { client } = guest.informers;
    const live = await client.get<DataObject>(NOTICES, NAMES.notice);
    if (live && live.metadata.labels?.[LABELS.managedBy] !== PRODUCT)
      log.warn({ name: NAMES.notice }, "the notice's name is taken");
    else if (!sameJson(live?.data, data)) await this.#write(data, live);
    this.#told = data;
    return retry;
  }

  async #write(data: StringMap, live?: DataObject): Promise<void> {
    const { guest, findings, log } = this.context;
    const metadata = { name: NAMES.notice, namespace: NAMESPACE, labels: { [LABELS.managedBy]: PRODUCT } };
    const notice = { metadata, data };
    await guest.informers.client
      .apply(NOTICES, notice)
      .catch((error: unknown) => log.warn({ detail: describeError(error) }, 'cannot tell the tenant'));
    const { replacement } = findings.facts();
    if (!replacement || !live || live.data?.state === data.state) return;
    const type = replacement.reason ? 'Warning' : 'Normal';
    await tellTenant(
      this.context,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata },
      { type, reason: REASONS[replacement.state], message: replacement.message },
    );
  }

  #nextWindow(): string {
    const { guard, clock } = this.context;
    const { settings } = guard;
    const now = clock.now();
    if (this.#opening?.settings !== settings || this.#opening.at <= now - HOUR_MS / 60)
      this.#opening = { settings, at: nextOpening(settings, now) };
    if (this.#opening.at <= now) return 'now';
    return Number.isFinite(this.#opening.at) ? isoTime(this.#opening.at) : 'not within a year';
  }

  #compose(): StringMap {
    const { replacement } = this.context.findings.facts();
    const { release = "that of the cluster's workers" } = this.context.config();
    const always = { nextWindow: this.#nextWindow(), howToDefer: HOW_TO_DEFER };
    if (!replacement || replacement.state === 'Finished')
      return { release, coming: 'Nothing.', state: 'Current', ...always };
    const { state, message, fromRelease = release } = replacement;
    const coming = `The nodes are replaced with nodes of the release ${release}.`;
    return { release: fromRelease, coming, state, ...(state !== 'Replacing' && { detail: message }), ...always };
  }
}
