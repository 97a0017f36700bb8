// Deletes the boot pools that neither HyperShift nor the GitOps engine will deal with.
//
// A pool that has left Git stays under Argo CD, which prunes no object that has an owner. By then the rendered Role no
// longer names it, and a right to all NodePools would reach other clusters' workers. So the agent copies its right to
// the present pools into a Role of its own, as Kubernetes lets anyone do with a right that they hold. That Role is also
// its record of which pools it has had.
import { sameJson } from '../../core/base/json.ts';
import { bootPoolNames, type HostedConfig } from '../../core/contract/config.ts';
import { formerPoolsRole } from '../../core/contract/names.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { allow, type PolicyRule } from '../../core/karpenter/rbac.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { BOOT_POOLS, ROLES, within, type KubeObject, type Resource } from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { toBootPoolState, type RawBootPool } from './boot-pool.ts';

interface Role extends KubeObject {
  rules?: PolicyRule[];
}

export class BootPoolKeeper implements Reconciler {
  readonly name = 'boot-pools';
  readonly #role: Informer<Role>;
  readonly #pools: Resource;

  constructor(
    private readonly context: Context,
    private readonly platform: HostedConfig,
  ) {
    const [namespace] = context.config().cluster.split('/');
    this.#pools = within(namespace, BOOT_POOLS);
    this.#role = context.management.watch<Role>(ROLES, {
      namespace,
      name: formerPoolsRole(platform.hostedControlPlane),
    });
  }

  async reconcile(): Promise<Outcome> {
    if (!this.context.may('bootPools')) return {};
    await this.#replaceThoseGoingBack();
    const role = this.#role.get();
    if (role) await this.#removeFormer(role);
    return {};
  }

  /** HyperShift refuses a NodePool a lower minor than it has had, and then renews no userData. The engine makes a new one. */
  async #replaceThoseGoingBack(): Promise<void> {
    const { adapter, log } = this.context;
    for (const name of adapter.bootProfiles.flatMap(({ source }) => source.poolsGoingBack())) {
      if (await this.#deleteIf(name, (live) => toBootPoolState(live).goesBack))
        log.info({ nodePool: name }, 'deleted a boot pool that has to go back a minor');
    }
  }

  async #removeFormer(role: Role): Promise<void> {
    const { configMap, findings, management, log } = this.context;
    const present = bootPoolNames(this.platform);
    const recorded = role.rules?.[0]?.resourceNames ?? [];
    let former = recorded.filter((name) => !present.includes(name));
    // Until the revision is applied in full, a class may still have the boot data of a former pool.
    if (findings.facts().revision === getRevision(configMap.get())) {
      for (const name of former) {
        if (await this.#deleteIf(name, () => true))
          log.info({ nodePool: name }, 'deleted a boot pool that has left Git');
      }
      former = [];
    }
    const names = [...present, ...former].sort();
    if (sameJson(names, recorded)) return;
    const rules = [allow('hypershift.openshift.io', [BOOT_POOLS.plural], ['get', 'delete'], names)];
    this.#role.remember(await management.client.merge(this.#role.resource, role.metadata, { rules }));
  }

  /** Asks the server first. A NodePool that has nodes is no boot pool, whatever its name. */
  async #deleteIf(name: string, isDue: (live: RawBootPool) => boolean): Promise<boolean> {
    const { client } = this.context.management;
    const live = await client.get<RawBootPool>(this.#pools, name);
    if (!live || live.spec?.replicas !== 0 || live.metadata.deletionTimestamp || !isDue(live)) return false;
    await client.delete(this.#pools, live.metadata);
    return true;
  }
}
