import { AUTO_NODE_POLICY, isAutoNodeOwner } from '../core/contract/auto-node.ts';
import { toGuestNode, type GuestNode } from '../clients/guest/nodes.ts';
import type { Informer, Informers } from '../clients/kube/informer.ts';
import { NODE_CLAIMS, NODE_CLASSES, NODE_POOLS, NODES, POLICIES } from '../clients/kube/resources.ts';
import { toClaim, toNodeClass, toPool, type Claim, type NodeClass, type Pool } from '../clients/guest/objects.ts';

/** The caches of the guest's objects that several reconcilers read. */
export class GuestCache {
  readonly classes: Informer<NodeClass>;
  readonly claims: Informer<Claim>;
  readonly pools: Informer<Pool>;
  readonly nodes: Informer<GuestNode>;

  /** Absent on a standalone cluster, which has no AutoNode. */
  readonly autoNodePolicy?: Informer;

  constructor(
    readonly informers: Informers,
    hosted: boolean,
  ) {
    if (hosted) this.autoNodePolicy = informers.watch(POLICIES, { name: AUTO_NODE_POLICY, metadataOnly: true });
    this.classes = informers.watch(NODE_CLASSES, { trim: toNodeClass });
    this.claims = informers.watch(NODE_CLAIMS, { trim: toClaim });
    this.pools = informers.watch(NODE_POOLS, { trim: toPool });
    this.nodes = informers.watch(NODES, { metadataOnly: true, trim: toGuestNode });
  }

  get #karpenter(): Informer[] {
    return [this.classes, this.claims, this.pools];
  }

  get #all(): Informer[] {
    return [this.nodes, ...this.#karpenter, ...(this.autoNodePolicy ? [this.autoNodePolicy] : [])];
  }

  /** Whether AutoNode's policy is there, or a class that one of its objects owns. */
  get hasAutoNodeLeftovers(): boolean {
    if (!this.autoNodePolicy) return false;
    return (
      !!this.autoNodePolicy.get() ||
      this.classes.all().some(({ metadata }) => metadata.ownerReferences?.some(isAutoNodeOwner))
    );
  }

  get current(): boolean {
    return this.#all.every((each) => each.current);
  }

  /** Whether the guest serves Karpenter's three kinds. Until it does, an empty cache does not prove that there are none. */
  get served(): boolean {
    return this.current && this.#karpenter.every((each) => each.served);
  }

  get error(): string | undefined {
    return this.#all.find((each) => each.error)?.error;
  }

  counts(): { nodes: number; nodeClaims: number; vcpus: number } {
    const running = this.claims.all().filter(({ node }) => node && this.nodes.get(node));
    return {
      nodes: this.nodes.all().filter(({ managed }) => managed).length,
      nodeClaims: this.claims.size,
      vcpus: running.reduce((sum, { cpus }) => sum + cpus, 0),
    };
  }
}
