// The cluster's boot profiles as they are now, and which class has which.
import type { Clock } from '../../core/base/clock.ts';
import { sameJson } from '../../core/base/json.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { Ec2 } from '../../clients/aws/ec2.ts';
import type { NodeClass } from '../../clients/guest/objects.ts';
import { isTenantsClass } from '../../clients/guest/ownership.ts';
import { Informer, Informers } from '../../clients/kube/informer.ts';
import type { ConfigObject } from '../config-map.ts';
import { GuestCache } from '../guest-cache.ts';
import type { Write } from '../mode/modes.ts';
import { gravest, type Verdict } from '../verdict.ts';
import { ImageCheck } from './images.ts';
import type { BootReading, ProfileDefinition } from './source.ts';

export interface ProfileState {
  readonly profile: LiveProfile;
  readonly boot: BootReading;
  /** The condition BootDataValid, as far as this profile goes. */
  readonly verdict: Verdict;
  /** The AMIs to put on its classes; undefined while nothing but the token may change. */
  readonly amis?: string[];
}

interface ProfileContext {
  readonly adapter: { readonly bootProfiles: readonly [ProfileDefinition, ...ProfileDefinition[]] };
  readonly guest: GuestCache;
  readonly ec2: Ec2;
  readonly clock: Clock;
  readonly management: Informers;
  readonly configMap: Informer<ConfigObject>;
  readonly config: () => AgentConfig;
  readonly may: (write: Write) => boolean;
}

export class LiveProfile {
  readonly #images: ImageCheck;

  constructor(
    readonly definition: ProfileDefinition,
    private readonly context: ProfileContext,
  ) {
    this.#images = new ImageCheck(context.ec2, context.clock, context.management.hooks.onChange);
  }

  /** Before these classes switch to other AMIs, waits briefly for EC2 to say whether those exist. */
  async assess(classes: readonly NodeClass[]): Promise<ProfileState> {
    const boot = this.definition.source.read();
    if (boot.problem) return { profile: this, boot, verdict: boot.problem };
    const ids = Object.values(boot.amis ?? {});
    const terms = ids.map((id) => ({ id }));
    this.#images.ask(boot.amis ?? {});
    if (classes.some(({ spec }) => !sameJson(spec?.amiSelectorTerms, terms))) await this.#images.waitBriefly();
    const verdict = this.#images.verdict();
    const usable = verdict.status === 'True' && this.context.may('bootData') && this.#isInStep();
    return { profile: this, boot, verdict, amis: usable ? ids : undefined };
  }

  /** Asks the server whether a state is still the newest, so that a lagging watch cannot cause a wrong write. */
  async confirm({ boot, amis }: ProfileState): Promise<boolean> {
    const { source } = this.definition;
    return (await source.refresh()) && sameJson(source.read(), boot) && (!amis || this.#isInStep());
  }

  /**
   * Whether the boot data and the config are from one revision. A sync delivers them one after the other, and in
   * between a class could get boot data that is meant for another, or only half of its change.
   */
  #isInStep(): boolean {
    const { configMap, config } = this.context;
    const revision = getRevision(configMap.get());
    return config() === configMap.get()?.config && !(revision && this.definition.source.isBehind(revision));
  }
}

export class LiveProfiles {
  readonly default: LiveProfile;
  /** With the default one first. */
  readonly all: readonly LiveProfile[];

  constructor(private readonly context: ProfileContext) {
    const [first, ...others] = context.adapter.bootProfiles;
    this.default = new LiveProfile(first, context);
    this.all = [this.default, ...others.map((definition) => new LiveProfile(definition, context))];
  }

  /** A tenant's class only chooses among the fleet's profiles: nothing of it reaches the management cluster. */
  of(nodeClass: NodeClass): LiveProfile {
    const { name, annotations } = nodeClass.metadata;
    const fleetClass = isTenantsClass(nodeClass) ? annotations?.[ANNOTATIONS.boot] : name;
    return this.all.find(({ definition }) => definition.classes.includes(fleetClass ?? '')) ?? this.default;
  }

  /** Whether every profile's boot data was as the caches had it. */
  async refresh(): Promise<boolean> {
    return (await Promise.all(this.all.map(({ definition }) => definition.source.refresh()))).every(Boolean);
  }

  /** The first problem that any profile's boot data has. */
  problem(): Verdict | undefined {
    return gravest(this.all.flatMap(({ definition }) => definition.source.read().problem ?? []));
  }

  /** The state of each profile, with the classes that have it. */
  async assess(classes: readonly NodeClass[]): Promise<(ProfileState & { classes: NodeClass[] })[]> {
    return Promise.all(
      this.all.map(async (profile) => {
        const own = classes.filter((each) => this.of(each) === profile);
        return { ...(await profile.assess(own)), classes: own };
      }),
    );
  }
}
