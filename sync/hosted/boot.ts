// Boot data from what HyperShift makes for our zero-replica NodePools.
import type { HostedConfig } from '../../contract/config.ts';
import { byText, valueAt } from '../../contract/json.ts';
import { hypershift } from '../../contract/names.ts';
import type { Informer, Informers } from '../../kube/informer.ts';
import { MACHINE_DEPLOYMENTS, MACHINE_TEMPLATES, SECRETS, type KubeObject } from '../../kube/resources.ts';
import {
  confirmAll,
  isAmi,
  NamedSecret,
  toBootSecret,
  unreadable,
  userDataOf,
  type Amis,
  type BootReading,
  type BootSecret,
  type BootSource,
} from '../boot/source.ts';
import { bad, unknown } from '../loop.ts';

const POOL_LABEL = hypershift('nodePool');
type Pool = HostedConfig['nodePools'][number];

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

export class HostedBoot implements BootSource {
  readonly #pools: (Pool & { deployment: Informer<Machines> })[];
  readonly #templates: Informer<Machines>;
  readonly #labelled: Informer<BootSecret>;
  readonly #named: NamedSecret;
  readonly #selector: string;

  constructor(management: Informers, namespace: string, pools: readonly Pool[]) {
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

  read(): BootReading {
    const [first] = this.#pools;
    const waiting = unreadable(...this.#pools.map(({ deployment }) => deployment), this.#templates, this.#labelled);
    if (waiting || !first) return waiting ?? {};
    const remedy = `Check the conditions of the HyperShift NodePool ${first.name}. The classes keep their last good values.`;
    const name = first.deployment.get()?.secret;
    const named = name ? this.#named.follow(name) : undefined;
    const secret = named ? named.get() : this.#newest(first);
    if (!named && !secret)
      return {
        problem: bad('UserDataMissing', `HyperShift has not made userData for the NodePool ${first.name} yet.`, remedy),
      };
    const reading = (named && unreadable(named)) ?? {
      ...userDataOf(name ?? secret?.metadata.name ?? '', secret, remedy),
      issuedAt: secret?.writtenAt,
    };
    if (reading.problem) return reading;
    const amis: Amis = {};
    for (const pool of this.#pools) {
      const ami = this.#amiOf(pool, secret);
      if (!isAmi(ami))
        return {
          ...reading,
          problem: bad(
            'AMIMissing',
            `HyperShift names no ${pool.architecture} AMI for the NodePool ${pool.name}.`,
            remedy.replace(first.name, pool.name),
          ),
        };
      amis[pool.architecture] = ami;
    }
    // HyperShift moves one NodePool after the other. Following each would replace the other architecture's nodes twice.
    const versions = new Set(this.#pools.flatMap(({ deployment }) => deployment.get()?.version ?? []));
    return versions.size > 1
      ? {
          ...reading,
          problem: unknown(
            'ReleasesDiffer',
            `Waiting for the NodePools to agree on one release: ${[...versions].join(', ')}.`,
          ),
        }
      : { ...reading, amis };
  }

  async confirm(): Promise<boolean> {
    const deployment = this.#pools[0]?.deployment;
    const name = deployment?.get()?.secret;
    const answers = await Promise.all([
      deployment?.confirm(),
      name ? this.#named.follow(name).confirm() : confirmAll(this.#labelled, this.#selector),
    ]);
    return answers.every(Boolean);
  }

  #newest({ name }: Pool): BootSecret | undefined {
    const age = ({ metadata }: BootSecret): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const own = this.#labelled
      .all()
      .filter(({ metadata }) => metadata.labels?.[POOL_LABEL] === name && !metadata.name.startsWith('token-'));
    return own.sort((a, b) => byText(age(a), age(b))).at(-1);
  }

  #amiOf(pool: Pool & { deployment: Informer<Machines> }, first?: BootSecret): string | undefined {
    const machines = pool.deployment.get();
    if (machines?.secret) return this.#templates.get(machines.template)?.ami;
    return (
      this.#newest(pool)?.metadata.labels?.[hypershift('ami')] ??
      first?.metadata.labels?.[hypershift(`ami-${pool.architecture}`)]
    );
  }
}
