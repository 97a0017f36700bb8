// Compares what the fleet now renders for a cluster with what its nodes were launched from.
import { valueAt } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { count, listSome } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { releaseIdentity } from '../../core/contract/release.ts';
import { classEffects } from '../../delivery/plan/causes/classes.ts';
import { poolEffects } from '../../delivery/plan/causes/pools.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import { NODE_POOL_LABEL } from '../../core/karpenter/names.ts';
import { unlessMissing, type KubeClient } from '../../clients/kube/client.ts';
import {
  findCondition,
  MACHINE_DEPLOYMENTS,
  MACHINE_TEMPLATES,
  within,
  type Resource,
} from '../../clients/kube/resources.ts';
import { bootPoolRelease, NodeSetup } from '../../delivery/plan/node-setup.ts';
import { renderExpected } from '../../delivery/render/fleet.ts';
import { recordedVersions } from '../../inventory/release-history.ts';
import { fieldsAtRisk } from '../../clients/guest/narrowing.ts';
import type { AutoNodeClass, AutoNodeCluster, LiveClaim } from './auto-node.ts';
import { lastingSpec } from './equivalents.ts';

export interface Review {
  /** The claims that are up to date now, and that nothing below is known to replace. */
  readonly nodesKept: number;
  readonly alreadyDrifted: readonly string[];
  /** What would replace nodes after all. */
  readonly replacements: readonly string[];
  /** What would hold the hand-over up. */
  readonly obstacles: readonly string[];
  /** What changes for new nodes alone, and what else the user should know. */
  readonly notes: readonly string[];
}

/** A cause of replacement, with the claims that it bears on. */
interface Threat {
  readonly text: string;
  readonly claims: readonly LiveClaim[];
}

const isDrifted = ({ status }: LiveClaim): boolean => findCondition(status?.conditions, 'Drifted')?.status === 'True';

/** The AMI that HyperShift names for one of our boot pools; undefined until that has been published. */
async function fetchAmi(client: KubeClient, namespace: string, pool: string): Promise<unknown> {
  const first = async (versions: readonly Resource[], name: unknown): Promise<unknown> => {
    if (typeof name !== 'string') return undefined;
    const found = await Promise.all(versions.map((each) => client.get(within(namespace, each), name)));
    return valueAt(found.find(Boolean), ['spec', 'template', 'spec']);
  };
  const machines = await first(MACHINE_DEPLOYMENTS, pool);
  return valueAt(await first(MACHINE_TEMPLATES, valueAt(machines, ['infrastructureRef', 'name'])), ['ami', 'id']);
}

class Reviewer {
  readonly #setup: NodeSetup;
  readonly #threats: Threat[] = [];
  readonly #notes: string[] = [];
  readonly #obstacles: string[] = [];

  constructor(
    private readonly live: AutoNodeCluster,
    private readonly cluster: Cluster,
  ) {
    this.#setup = new NodeSetup([...renderExpected(cluster).manifests, ...cluster.nodeClasses, ...cluster.nodePools]);
  }

  async review(): Promise<Review> {
    const { classes, claims, guest } = this.live;
    for (const each of classes) await this.#reviewClass(each);
    for (const pool of this.cluster.nodePools) this.#reviewPool(pool);
    for (const crd of this.cluster.crds) {
      const fields = await unlessMissing(fieldsAtRisk(guest, crd, []));
      if (fields?.length)
        this.#obstacles.push(
          `The CRDs of Karpenter ${this.cluster.settings.karpenter.version} would lose ${listSome(fields)}. Raise karpenter.version, or remove those fields.`,
        );
    }
    const threatened = new Set(this.#threats.flatMap((threat) => threat.claims));
    return {
      nodesKept: claims.filter((claim) => !isDrifted(claim) && !threatened.has(claim)).length,
      alreadyDrifted: claims.filter(isDrifted).map(({ metadata }) => metadata.name),
      replacements: this.#threats
        .filter((threat) => threat.claims.length)
        .map((threat) => `${count(threat.claims.length, 'node')}: ${threat.text}`),
      obstacles: this.#obstacles,
      notes: this.#notes,
    };
  }

  async #reviewClass(nodeClass: AutoNodeClass): Promise<void> {
    const { own, generated } = nodeClass;
    const { name } = own.metadata;
    const claims = this.live.claims.filter((claim) => claim.spec?.nodeClassRef?.name === name && !isDrifted(claim));
    const rendered = this.#setup.classes.get(name) ?? generated;
    const before = { ...rendered, spec: lastingSpec(nodeClass, this.live) };
    const effects = classEffects(before, rendered);
    const selectors = effects.filter(({ fate }) => fate === 'may be replaced');
    const hashed = effects.filter(({ fate }) => fate === 'replaced');
    for (const { field } of selectors)
      this.#threats.push({
        claims,
        text: `the fleet gives the class ${name} another ${field}, which its instances may not match.`,
      });
    if (hashed.length)
      this.#notes.push(
        `New nodes of the class ${name} get another ${listSome(hashed.map(({ field }) => field))}. Its running nodes stay as they are.`,
      );
    await this.#reviewAmi(name, this.#findRelease(nodeClass), claims);
  }

  /** The names by which the release of AutoNode's class may be known: its version, and its image's tag or digest. */
  #findRelease({ own: { status } }: AutoNodeClass): string[] | undefined {
    if (!status?.releaseImage) return undefined;
    const version = status.version ?? recordedVersions(this.live.hosted.object).get(status.releaseImage);
    return [...(version ? [version] : []), releaseIdentity(status.releaseImage)];
  }

  /** Until our boot pools exist, only the releases can be compared. */
  async #reviewAmi(name: string, theirs: string[] | undefined, claims: readonly LiveClaim[]): Promise<void> {
    const pools = this.#setup.findBootPools(name).map(({ manifest }) => manifest);
    const ours = pools[0] && bootPoolRelease(pools[0]);
    if (theirs && !theirs.includes(ours ?? '')) {
      this.#threats.push({
        claims,
        text: `the class ${name} boots ${theirs[0]}, and the fleet gives it ${ours}, which may have another AMI.`,
      });
      return;
    }
    const amis = await Promise.all(
      pools.map(({ metadata }) => fetchAmi(this.live.management, this.cluster.podNamespace, metadata.name)),
    );
    if (amis.includes(undefined)) return;
    const others = claims.filter(({ status }) => status?.imageID && !amis.includes(status.imageID));
    this.#threats.push({
      claims: others,
      text: `they run another AMI than the ${amis.join(' and ')} that the class ${name} gets.`,
    });
  }

  #reviewPool(rendered: Manifest): void {
    const { name, annotations } = rendered.metadata;
    const live = this.live.pools.find(({ metadata }) => metadata.name === name);
    if (!live) this.#notes.push(`The fleet also gives it the pool ${name}.`);
    else if (!annotations?.[ANNOTATIONS.adopt])
      this.#obstacles.push(
        `The tenant and the fleet both have a pool ${name}. Keep the fleet's from this cluster, with the annotation ${ANNOTATIONS.clusters}.`,
      );
    else {
      const claims = this.live.claims.filter(
        (claim) => claim.metadata.labels?.[NODE_POOL_LABEL] === name && !isDrifted(claim),
      );
      for (const { field } of poolEffects({ ...rendered, spec: live.spec }, rendered, this.#setup.architectures))
        this.#threats.push({ claims, text: `the fleet gives the pool ${name} another ${field}.` });
    }
  }
}

export const reviewAdoption = (live: AutoNodeCluster, cluster: Cluster): Promise<Review> =>
  new Reviewer(live, cluster).review();
