// Finds out when a revision of the cluster's rendered directory has been applied in full.
import { isoTime } from '../../core/base/clock.ts';
import { NAMES } from '../../core/contract/names.ts';
import { getRevision } from '../../core/contract/revision.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import type { LiveProfiles } from '../boot/profiles.ts';
import type { BundleReconciler } from '../bundle/reconciler.ts';
import { realChange } from '../classes/decide.ts';
import type { Context } from '../context.ts';
import type { DeploymentState } from '../deployments.ts';
import type { NodeClass, Pool } from '../../clients/guest/objects.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { classifyOwnership, type Tracked } from '../../clients/guest/ownership.ts';
import { healthy, unknown } from '../verdict.ts';
import { KarpenterHealth } from './karpenter.ts';

/** What a Deployment has yet to do for this revision. */
function findAwaitedInDeployment(
  name: string,
  state: DeploymentState | undefined,
  revision: string,
): string | undefined {
  if (state?.revision !== revision) return `the GitOps engine to sync the Deployment ${name}`;
  return state.rolledOut ? undefined : `the rollout of the Deployment ${name}`;
}

/** What the fleet's classes and pools have yet to do: hold their boot data, and be seen by Karpenter. */
function findAwaitedInGuest(
  profiles: LiveProfiles,
  classes: readonly NodeClass[],
  pools: readonly Pool[],
): string | undefined {
  if (profiles.problem()) return 'usable boot data';
  const hasBootData = (nodeClass: NodeClass): boolean => {
    const { userData, amis = {} } = profiles.of(nodeClass).definition.source.read();
    return !realChange({ nodeClass, userData, amis: Object.values(amis) });
  };
  const behind = classes.find((nodeClass) => !hasBootData(nodeClass));
  if (behind) return `the class ${behind.metadata.name} to get its boot data`;
  // Karpenter 1.0 writes no observedGeneration, so there it cannot be awaited.
  const unseen = [...classes, ...pools].find(
    ({ metadata, ready }) =>
      !ready || ready.status === 'Unknown' || (ready.observedGeneration ?? metadata.generation) !== metadata.generation,
  );
  return unseen && `Karpenter to look at ${unseen.metadata.name}`;
}

export class RevisionReconciler implements Reconciler {
  readonly name = 'revision';
  readonly condition = 'RevisionApplied';
  /** The revision that this process has itself seen applied, with no object of another since. */
  #proved?: string;

  constructor(
    private readonly context: Context,
    private readonly bundle: Pick<BundleReconciler, 'revision' | 'isApplied' | 'hasLeft'>,
    private readonly karpenter: Pick<KarpenterHealth, 'awaitsNewLeader'>,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { configMap, findings, profiles } = this.context;
    const revision = getRevision(configMap.get());
    if (!revision) {
      findings.note({ revision: undefined, revisionAppliedAt: undefined });
      return { verdict: healthy('NoRevision', "The cluster's objects carry no revision.") };
    }
    this.#forgetIfSuperseded();
    if (this.#proved !== revision) {
      const awaited = this.#awaited(revision);
      if (awaited) return { verdict: unknown('Applying', `Applying ${revision}: waiting for ${awaited}.`) };
      // HyperShift writes the NodePool's status after the MachineDeployment, but the two watches may deliver them otherwise.
      if (!(await profiles.refresh()) || this.#awaited(revision)) return CACHE_BEHIND;
      this.#proved = revision;
      if (findings.facts().revision !== revision)
        findings.note({
          revision,
          revisionAppliedAt: isoTime(this.context.clock.now()),
          release: this.context.config().release,
        });
    }
    return { verdict: healthy('Applied', `The revision ${revision} is applied.`) };
  }

  /** Once any object has had another revision, the cluster is no longer as the earlier one left it, even if that comes back. */
  #forgetIfSuperseded(): void {
    const { configMap, deployments, adapter, findings } = this.context;
    const { revision } = findings.facts();
    const seen = [
      getRevision(configMap.get()),
      this.bundle.revision,
      deployments.agent.get()?.revision,
      deployments.karpenter.get()?.revision,
    ];
    const isSuperseded =
      !revision ||
      seen.some((each) => each && each !== revision) ||
      adapter.bootProfiles.some(({ source }) => source.isBehind(revision));
    if (!isSuperseded) return;
    this.#proved = undefined;
    findings.note({ revision: undefined, revisionAppliedAt: undefined });
  }

  #awaited(revision: string): string | undefined {
    const { deployments, adapter, configMap, config } = this.context;
    if (config() !== configMap.get()?.config) return 'a config that the agent can use';
    return (
      findAwaitedInDeployment(NAMES.agent, deployments.agent.get(), revision) ??
      findAwaitedInDeployment(NAMES.karpenter, deployments.karpenter.get(), revision) ??
      adapter.bootProfiles.map(({ source }) => source.awaitedFor(revision)).find(Boolean) ??
      this.#awaitedInGuest(revision)
    );
  }

  #awaitedInGuest(revision: string): string | undefined {
    const { mode, teardownRecord } = this.context;
    if (mode() === 'draining') return teardownRecord.finishedInThisProcess ? undefined : 'the drain';
    if (mode() === 'detached') return undefined;
    if (mode() !== 'active') return 'the cluster to be active';
    return this.#awaitedWhileActive(revision);
  }

  #awaitedWhileActive(revision: string): string | undefined {
    const { guest, profiles } = this.context;
    if (this.karpenter.awaitsNewLeader) return 'the new Karpenter to take its Lease';
    if (!guest.served || !this.bundle.isApplied || this.bundle.revision !== revision) return 'the bundle to be applied';
    const ofFleet = <T extends Tracked>(cache: Informer<T>): T[] =>
      cache
        .all()
        .filter(
          (each) => !each.metadata.deletionTimestamp && classifyOwnership(cache.resource.kind, each) !== 'foreign',
        )
        .filter((each) => !this.bundle.hasLeft(cache.resource.kind, each));
    return findAwaitedInGuest(profiles, ofFleet(guest.classes), ofFleet(guest.pools));
  }
}
