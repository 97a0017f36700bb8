// What one build does to a cluster that has another, as far as any decision depends on it.
import { digest, valueAt } from '../../core/base/json.ts';
import type { Trials } from '../../core/contract/ledger.ts';
import { shortHash } from '../../core/contract/names.ts';
import { ROLLOUT_FILE } from '../../core/contract/orders.ts';
import { INDEX_FILE, type ClusterEntry } from '../../core/contract/tree.ts';
import type { Replacement } from '../../core/contract/windows.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import type { RenderedBranch } from '../plan/branch.ts';
import { planNodes, type ClusterPlan } from '../plan/cluster-plan.ts';
import { withoutDigests } from '../plan/diff.ts';
import { FieldFinder, type ChangedFields } from '../plan/fields.ts';
import { findNodeRemovals } from '../plan/guards.ts';
import { anonymous } from '../plan/impacts.ts';
import { bootPoolRelease, type NodeSetup } from '../plan/node-setup.ts';
import { describeTrial, probeCandidates } from '../plan/trials.ts';
import { applyBrakes, BRAKE_FILES, findBrakes, type Brakes } from './brakes.ts';
import { dirOf } from './versions.ts';

export interface Change extends ChangedFields {
  /** What the cluster has after it. */
  readonly revision?: string;
  readonly state: ClusterEntry['state'];
  readonly replacement?: Replacement;
  /** A digest of all that its nodes are launched from, and whether that differs from before. */
  readonly setup?: string;
  readonly changesSetup?: boolean;
  /** Set if it replaces or removes nodes, or may. Changes with the same mark do the same to nodes. */
  readonly nodeMark?: string;
  /** Why nodes are removed, if they are. That needs consent. */
  readonly removal?: string;
  /** Each is one probe: the trials that share a boot profile. */
  readonly probes: readonly Trials[];
  readonly brakes?: Brakes;
  /** False if nothing differs but the brakes and our own bookkeeping. */
  readonly needsGate: boolean;
}

function digestSetup(setup: NodeSetup): string {
  const boot = [...setup.classes.keys()].map((name) => {
    const { pool, kubelet, delivered = [] } = setup.getBootInputs(name) ?? {};
    const configs = [kubelet, ...[...delivered].map(([, each]) => each)].map((each) => valueAt(each, ['data']));
    return [setup.classes.get(name)?.spec, pool && bootPoolRelease(pool), configs];
  });
  const { platform, replacement } = setup.config ?? {};
  const templates = [...setup.pools.values()].map(({ spec }) => spec?.template);
  return digest([boot, templates, platform, replacement?.notBefore]).slice(0, 16);
}

function markCauses({ causes, change, sides }: ClusterPlan): string | undefined {
  const text = anonymous(JSON.stringify(causes.map(({ object, field, to }) => [object, field, to])), change);
  // Only a whole value is taken for the cluster's own name, since a mark that is wrongly the same lets batches grow.
  return causes.length ? shortHash(text.replaceAll(JSON.stringify(sides?.now.config?.infraID ?? ''), '')) : undefined;
}

async function needsGate(tree: Snapshot, { change, causes }: ClusterPlan, brakes?: Brakes): Promise<boolean> {
  const { dir } = change;
  const edits = change.edits
    .map(([path, text]) => [path.slice(dir.length + 1), text] as const)
    .filter(([file]) => file !== INDEX_FILE && file !== ROLLOUT_FILE);
  if (causes.length || edits.some(([file]) => !BRAKE_FILES.includes(file))) return true;
  const own = new Map<string, string>();
  for (const file of BRAKE_FILES) own.set(file, (await tree.text(`${dir}/${file}`)) ?? '');
  const braked = applyBrakes(own, brakes);
  return edits.some(([file, text]) => withoutDigests(braked.get(file) ?? own.get(file)) !== withoutDigests(text));
}

export class ChangeFinder {
  readonly #fields = new FieldFinder();

  /** `tree` is the one that the plan was made against. */
  async describe(tree: Snapshot, plan: ClusterPlan): Promise<Change> {
    const { change, sides } = plan;
    const brakes = sides && findBrakes(sides);
    const [oldSetup, setup] = sides ? [sides.old, sides.now].map(digestSetup) : [];
    return {
      ...(await this.#fields.describe(tree, plan)),
      revision: change.revisions?.after,
      state: change.after?.state ?? 'active',
      replacement: sides?.now.config?.replacement,
      setup,
      changesSetup: setup !== oldSetup,
      nodeMark: markCauses(plan),
      removal: findNodeRemovals([plan])[0]?.cause,
      probes: probeCandidates(plan).map(({ trials }) =>
        trials.map(({ trial, change: itsDigest }) => ({ label: describeTrial(trial), digest: itsDigest })),
      ),
      brakes,
      needsGate: await needsGate(tree, plan, brakes),
    };
  }

  async compare(key: string, from: RenderedBranch, to: RenderedBranch): Promise<Change> {
    return this.describe(from.tree, await planCluster(key, from, to));
  }
}

/** The plan that gives a cluster in one tree the files that it has in another. It has no edits if they are the same. */
export async function planCluster(key: string, from: RenderedBranch, to: RenderedBranch): Promise<ClusterPlan> {
  const unit = await to.read(dirOf(key));
  const [planned] = unit ? await from.write(unit) : [];
  const same = { dir: from.at(dirOf(key)), action: 'changed', before: unit?.cluster, after: unit?.cluster } as const;
  const change = planned ?? { ...same, revisions: { before: unit?.revision, after: unit?.revision }, edits: [] };
  const [plan] = await planNodes(from.tree, [{ ...change, subject: unit?.cluster?.id ?? key, pruned: [] }]);
  return plan as ClusterPlan;
}
