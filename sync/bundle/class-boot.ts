// Brings a class's new spec and its new boot data to the guest in one write. With two, Karpenter would replace the nodes
// that it launched in between a second time.
import { digest, omit, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { isOwnedField } from '../../core/contract/node-class.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { NODE_CLASSES } from '../../clients/kube/resources.ts';
import { realChange } from '../classes/decide.ts';
import type { Context } from '../context.ts';
import type { NodeClass } from '../../clients/guest/objects.ts';
import { isTenantsClass, isTenantsPool } from '../../clients/guest/ownership.ts';
import { poolsLaunchingFrom } from './leftovers.ts';
import type { Bundle } from './parse.ts';

/** What to add to the apply of a class. */
export interface BootAddition {
  readonly spec: JsonObject;
  readonly resourceVersion?: string;
}

const isApplied = (live: NodeClass, manifest: Manifest): boolean =>
  live.metadata.annotations?.[ANNOTATIONS.applied] === digest(manifest);

export class ClassBoot {
  constructor(private readonly context: Context) {}

  /** Whether a change from Git to this object has to wait until its boot data is that of the same revision. */
  async mustWait(manifest: Manifest, bundle: Bundle): Promise<boolean> {
    const live = this.#bootedClass(manifest);
    if (!live || isApplied(live, manifest)) return false;
    return !this.#matchesConfig(bundle) || !(await this.context.profiles.of(live).assess([live])).amis;
  }

  /** The other way round: whether a class's new boot data has to wait for the bundle, which will bring it. */
  holdsBootData(live: NodeClass, bundle: Bundle): boolean {
    if (!this.#matchesConfig(bundle)) return true;
    if (isTenantsClass(live)) return false;
    const source = bundle.manifests.find(
      ({ kind, metadata }) => kind === NODE_CLASSES.kind && metadata.name === live.metadata.name,
    );
    // A class that has left Git has left its profile too, whose token is no longer renewed. If a tenant's pool still launches
    // from it, it gets the default boot data. Otherwise it keeps what it has until it is pruned.
    if (!source) return !poolsLaunchingFrom(live.metadata.name, this.context).some(isTenantsPool);
    const manifest = this.context.adapter.complete(source);
    return !!manifest && !isApplied(live, manifest);
  }

  /** Gives `behind` if a cache turns out to be so, and undefined if the manifest can be applied as it is. */
  async additionTo(manifest: Manifest): Promise<BootAddition | 'behind' | undefined> {
    const live = this.#bootedClass(manifest);
    if (!live) return undefined;
    const change = isApplied(live, manifest) ? undefined : await this.#findChange(live);
    if (change === 'behind') return change;
    // After such a write only the bundle's field manager has the boot fields, so an apply without them would remove them.
    if (!change && live.bootOwned) return undefined;
    const held = omit(live.spec ?? {}, (field) => !isOwnedField(field));
    return { spec: { ...held, ...change }, resourceVersion: live.metadata.resourceVersion };
  }

  async #findChange(nodeClass: NodeClass): Promise<JsonObject | 'behind' | undefined> {
    const profile = this.context.profiles.of(nodeClass);
    const state = await profile.assess([nodeClass]);
    if (!state.amis || !(await profile.confirm(state))) return 'behind';
    return realChange({ nodeClass, userData: state.boot.userData, amis: state.amis })?.spec;
  }

  /** The live class, if the manifest is of a class that can have nodes. */
  #bootedClass({ kind, metadata }: Manifest): NodeClass | undefined {
    const live = kind === NODE_CLASSES.kind ? this.context.guest.classes.get(metadata.name) : undefined;
    return live?.spec?.userData ? live : undefined;
  }

  #matchesConfig({ revision }: Bundle): boolean {
    return revision === getRevision(this.context.configMap.get());
  }
}
