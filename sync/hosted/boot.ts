// Boot data from what HyperShift makes for the boot pools.
import { valueAt } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import type { BootPool, HostedConfig } from '../../core/contract/config.ts';
import { BOOT_POOL_LABEL, hypershift } from '../../core/contract/names.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import {
  BOOT_POOLS,
  MACHINE_DEPLOYMENTS,
  MACHINE_TEMPLATES,
  SECRETS,
  within,
  type DataObject,
  type KubeObject,
} from '../../clients/kube/resources.ts';
import { getBootSecret, PolledSecret } from '../boot/polled-secret.ts';
import {
  isAmi,
  toBootSecret,
  unreadable,
  readUserData,
  type Amis,
  type BootReading,
  type BootSecret,
  type BootSource,
  type ProfileDefinition,
} from '../boot/source.ts';
import type { ClusterAdapter, SessionBase } from '../context.ts';
import type { Outcome } from '../loop.ts';
import { bad, unknown, type Verdict } from '../verdict.ts';
import { toBootPoolState, type BootPoolState } from './boot-pool.ts';

interface Machines extends KubeObject {
  secret?: string;
  template?: string;
  version?: string;
  ami?: string;
}

/** Serves a MachineDeployment of either version, and an AWSMachineTemplate. */
function toMachines(raw: KubeObject): Machines {
  const at = (...path: string[]): string | undefined =>
    valueAt(raw, ['spec', 'template', 'spec', ...path]) as string | undefined;
  const { name, namespace, resourceVersion } = raw.metadata;
  return {
    metadata: { name, namespace, resourceVersion },
    secret: at('bootstrap', 'dataSecretName'),
    template: at('infrastructureRef', 'name'),
    version: at('version'),
    ami: at('ami', 'id'),
  };
}

interface WatchedPool extends BootPool {
  readonly deployment: Informer<Machines>;
  /** The NodePool itself. */
  readonly object: Informer<BootPoolState>;
}

const remedyFor = ({ name }: BootPool): string =>
  `Check the conditions of the HyperShift NodePool ${name}. The classes keep their last good values.`;

/** Stands for the name of the userData Secret while no MachineDeployment gives one. */
const UNNAMED = '';

function poolProblem(pool: WatchedPool): Verdict | undefined {
  const state = pool.object.get();
  if (!state)
    return bad(
      'NodePoolMissing',
      `The HyperShift NodePool ${pool.name} does not exist, so nothing renews its userData.`,
    );
  if (state.goesBack || state.metadata.deletionTimestamp)
    return unknown(
      'ReplacingNodePool',
      `The HyperShift NodePool ${pool.name} is being deleted, so that the GitOps engine makes it anew.`,
    );
  if (!state.refusal)
    return state.payloadPending
      ? unknown('PayloadPending', `HyperShift has not yet built the ignition payload of the NodePool ${pool.name}.`)
      : undefined;
  return bad(
    'NodePoolRefused',
    `HyperShift has stopped at the NodePool ${pool.name}, and no longer renews its userData. ${state.refusal}`,
  );
}

class HostedBoot implements BootSource {
  readonly #pools: WatchedPool[];
  readonly #secret: PolledSecret;

  constructor(
    private readonly base: SessionBase,
    pools: readonly BootPool[],
    private readonly templates: Informer<Machines>,
  ) {
    const { management, namespace } = base;
    const [hostedClusterNamespace] = base.config().cluster.split('/');
    this.#pools = pools.map((pool) => ({
      ...pool,
      deployment: management.watch(MACHINE_DEPLOYMENTS, { namespace, name: pool.name, trim: toMachines }),
      object: management.watch(BOOT_POOLS, {
        namespace: hostedClusterNamespace,
        name: pool.name,
        trim: toBootPoolState,
      }),
    }));
    this.#secret = new PolledSecret(base, (name) =>
      name === UNNAMED ? this.#findByLabel() : getBootSecret(management.client, namespace, name, 'value'),
    );
  }

  get #secretName(): string {
    return this.#pools[0]?.deployment.get()?.secret ?? UNNAMED;
  }

  get #caches(): Informer[] {
    return this.#pools.flatMap(({ deployment, object }) => [deployment, object]);
  }

  async poll(): Promise<Outcome> {
    return this.#pools[0]?.deployment.listed ? this.#secret.poll(this.#secretName) : {};
  }

  read(): BootReading {
    const [first] = this.#pools;
    const { secret, unreadable: noSecret } = this.#secret.read(this.#secretName);
    const waiting = unreadable(...this.#caches, this.templates) ?? noSecret;
    if (waiting || !first) return { ...waiting };
    const reading = { ...this.#userData(first, secret), issuedAt: secret?.writtenAt };
    const problem = this.#pools.map(poolProblem).find(Boolean) ?? reading.problem;
    return problem ? { ...reading, problem } : { ...reading, ...this.#amis(secret) };
  }

  async refresh(): Promise<boolean> {
    return (
      await Promise.all([...this.#caches.map((each) => each.refresh()), this.#secret.refresh(this.#secretName)])
    ).every(Boolean);
  }

  awaitedFor(revision: string): string | undefined {
    for (const { name, object } of this.#pools) {
      const state = object.get();
      if (state?.revision !== revision) return `the GitOps engine to sync the HyperShift NodePool ${name}`;
      if (!state.observed) return `HyperShift to act on the NodePool ${name}`;
    }
    return undefined;
  }

  isBehind(revision: string): boolean {
    return this.#pools.some(({ object }) => {
      const state = object.get();
      return !!state && (state.revision !== revision || state.outdated);
    });
  }

  poolsGoingBack(): string[] {
    const states = this.#pools.flatMap(({ object }) => object.get() ?? []);
    return states
      .filter(({ goesBack, metadata }) => goesBack && !metadata.deletionTimestamp)
      .map(({ metadata }) => metadata.name);
  }

  #userData(pool: WatchedPool, secret?: BootSecret): BootReading {
    const name = pool.deployment.get()?.secret ?? secret?.metadata.name;
    if (name) return readUserData(name, secret, remedyFor(pool));
    const message = `HyperShift has not made userData for the NodePool ${pool.name} yet.`;
    return { problem: bad('UserDataMissing', message, remedyFor(pool)) };
  }

  #amis(secret?: BootSecret): BootReading {
    const amis: Amis = {};
    for (const pool of this.#pools) {
      const ami = this.#findAmi(pool, secret);
      if (!isAmi(ami)) {
        const message = `HyperShift names no ${pool.architecture} AMI for the NodePool ${pool.name}.`;
        return { problem: bad('AMIMissing', message, remedyFor(pool)) };
      }
      amis[pool.architecture] = ami;
    }
    // HyperShift upgrades the boot pools one after the other. Wait for all of them: the nodes of the second architecture
    // would otherwise be replaced twice, first for the new userData and then for their own new AMI.
    const versions = new Set(this.#pools.flatMap(({ deployment }) => deployment.get()?.version ?? []));
    if (versions.size <= 1) return { amis, release: [...versions][0] };
    return {
      problem: unknown(
        'ReleasesDiffer',
        `Waiting for the NodePools to agree on one release: ${[...versions].join(', ')}.`,
      ),
    };
  }

  /** The newest Secret with the first pool's label. The rendered Role does not allow this list, but a user's may. */
  async #findByLabel(): Promise<BootSecret | undefined> {
    const { management, namespace } = this.base;
    const labelSelector = `${BOOT_POOL_LABEL}=${this.#pools[0]?.name}`;
    const labelled = await management.client
      .list<DataObject>(within(namespace, SECRETS), { labelSelector })
      .catch((error: unknown) => {
        if (hasStatus(error, 403)) return [];
        throw error;
      });
    const age = ({ metadata }: DataObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const newest = labelled
      .filter(({ metadata }) => !metadata.name.startsWith('token-'))
      .sort((a, b) => byText(age(a), age(b)))
      .at(-1);
    return newest && toBootSecret('value')(newest);
  }

  #findAmi(pool: WatchedPool, secret?: BootSecret): string | undefined {
    const machines = pool.deployment.get();
    if (machines?.secret) return this.templates.get(machines.template)?.ami;
    const labels = secret?.metadata.labels ?? {};
    const own = pool === this.#pools[0] ? labels[hypershift('ami')] : undefined;
    return own ?? labels[hypershift(`ami-${pool.architecture}`)];
  }
}

const watchTemplates = ({ management, namespace }: SessionBase): Informer<Machines> =>
  management.watch(MACHINE_TEMPLATES, { namespace, trim: toMachines });

export const candidateBoot = (base: SessionBase, pools: readonly BootPool[]): BootSource =>
  new HostedBoot(base, pools, watchTemplates(base));

export function hostedProfiles(base: SessionBase, platform: HostedConfig): ClusterAdapter['bootProfiles'] {
  const templates = watchTemplates(base);
  const define = (
    { nodePools, kubelet }: Pick<HostedConfig, 'nodePools' | 'kubelet'>,
    classes: string[],
  ): ProfileDefinition => ({
    source: new HostedBoot(base, nodePools, templates),
    classes,
    kubelet,
    bootPool: nodePools[0]?.name,
  });
  return [define(platform, []), ...(platform.profiles ?? []).map((profile) => define(profile, profile.classes))];
}
