// Boot data from what HyperShift makes for the boot pools.
import { valueAt } from '../../base/json.ts';
import { byText } from '../../base/text.ts';
import type { BootPool } from '../../contract/config.ts';
import { hypershift } from '../../contract/names.ts';
import type { Informer, Informers } from '../../kube/informer.ts';
import { MACHINE_DEPLOYMENTS, MACHINE_TEMPLATES, SECRETS, type KubeObject } from '../../kube/resources.ts';
import {
  isAmi,
  NamedSecret,
  refreshAll,
  toBootSecret,
  unreadable,
  userDataOf,
  type Amis,
  type BootReading,
  type BootSecret,
  type BootSource,
} from '../boot/source.ts';
import { bad, unknown } from '../verdict.ts';

const POOL_LABEL = hypershift('nodePool');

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

type WatchedPool = BootPool & { deployment: Informer<Machines> };

const remedyFor = ({ name }: BootPool): string =>
  `Check the conditions of the HyperShift NodePool ${name}. The classes keep their last good values.`;

export class HostedBoot implements BootSource {
  readonly #pools: WatchedPool[];
  readonly #templates: Informer<Machines>;
  readonly #labelled: Informer<BootSecret>;
  readonly #named: NamedSecret;
  readonly #selector: string;

  constructor(management: Informers, namespace: string, pools: readonly BootPool[]) {
    this.#pools = pools.map((pool) => ({
      ...pool,
      deployment: management.watch(MACHINE_DEPLOYMENTS, { namespace, name: pool.name, trim: toMachines }),
    }));
    this.#templates = management.watch(MACHINE_TEMPLATES, { namespace, trim: toMachines });
    this.#selector = `${POOL_LABEL} in (${pools.map(({ name }) => name).join()})`;
    this.#labelled = management.watch(SECRETS, {
      namespace,
      labelSelector: this.#selector,
      trim: toBootSecret('value'),
    });
    this.#named = new NamedSecret(management, namespace, 'value');
  }

  watchCurrentSecret(): void {
    this.#named.watch(this.#pools[0]?.deployment.get()?.secret);
  }

  read(): BootReading {
    const [first] = this.#pools;
    const named = this.#named.informer;
    const deployments = this.#pools.map(({ deployment }) => deployment);
    const waiting = unreadable(...deployments, this.#templates, this.#labelled, ...(named ? [named] : []));
    if (waiting || !first) return { ...waiting };
    const secret = named ? named.get() : this.#newest(first);
    const reading = { ...this.#userData(first, secret), issuedAt: secret?.writtenAt };
    return reading.problem ? reading : { ...reading, ...this.#amis(secret) };
  }

  async refresh(): Promise<boolean> {
    const answers = await Promise.all([
      this.#pools[0]?.deployment.refresh(),
      this.#named.informer?.refresh() ?? refreshAll(this.#labelled, this.#selector),
    ]);
    return answers.every(Boolean);
  }

  #userData(pool: WatchedPool, secret?: BootSecret): BootReading {
    const name = pool.deployment.get()?.secret ?? secret?.metadata.name;
    if (name) return userDataOf(name, secret, remedyFor(pool));
    const message = `HyperShift has not made userData for the NodePool ${pool.name} yet.`;
    return { problem: bad('UserDataMissing', message, remedyFor(pool)) };
  }

  #amis(secret?: BootSecret): BootReading {
    const amis: Amis = {};
    for (const pool of this.#pools) {
      const ami = this.#amiOf(pool, secret);
      if (!isAmi(ami)) {
        const message = `HyperShift names no ${pool.architecture} AMI for the NodePool ${pool.name}.`;
        return { problem: bad('AMIMissing', message, remedyFor(pool)) };
      }
      amis[pool.architecture] = ami;
    }
    // HyperShift upgrades the boot pools one after the other. Wait for all of them: the nodes of the second architecture
    // would otherwise be replaced twice, first for the new userData and then for their own new AMI.
    const versions = new Set(this.#pools.flatMap(({ deployment }) => deployment.get()?.version ?? []));
    if (versions.size <= 1) return { amis };
    return {
      problem: unknown(
        'ReleasesDiffer',
        `Waiting for the NodePools to agree on one release: ${[...versions].join(', ')}.`,
      ),
    };
  }

  #newest({ name }: BootPool): BootSecret | undefined {
    const age = ({ metadata }: BootSecret): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const own = this.#labelled
      .all()
      .filter(({ metadata }) => metadata.labels?.[POOL_LABEL] === name && !metadata.name.startsWith('token-'));
    return own.sort((a, b) => byText(age(a), age(b))).at(-1);
  }

  #amiOf(pool: WatchedPool, first?: BootSecret): string | undefined {
    const machines = pool.deployment.get();
    if (machines?.secret) return this.#templates.get(machines.template)?.ami;
    return (
      this.#newest(pool)?.metadata.labels?.[hypershift('ami')] ??
      first?.metadata.labels?.[hypershift(`ami-${pool.architecture}`)]
    );
  }
}
