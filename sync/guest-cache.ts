import { NODE_POOL_LABEL } from '../karpenter/names.ts';
import type { Informer, Informers } from '../kube/informer.ts';
import { NODE_CLAIMS, NODE_CLASSES, NODE_POOLS, NODES, type KubeObject } from '../kube/resources.ts';
import {
  toClaim,
  toNodeClass,
  toPool,
  type Claim,
  type GuestNode,
  type NodeClass,
  type Pool,
} from './guest-objects.ts';

/** The caches of the guest's objects that several reconcilers read. */
export class GuestCache {
  readonly classes: Informer<NodeClass>;
  readonly claims: Informer<Claim>;
  readonly pools: Informer<Pool>;
  readonly nodes: Informer<GuestNode>;

  constructor(readonly informers: Informers) {
    this.classes = informers.watch(NODE_CLASSES, { trim: toNodeClass });
    this.claims = informers.watch(NODE_CLAIMS, { trim: toClaim });
    this.pools = informers.watch(NODE_POOLS, { trim: toPool });
    this.nodes = informers.watch(NODES, {
      metadataOnly: true,
      trim: ({ metadata: { name, resourceVersion, labels = {} } }: KubeObject) => ({
        metadata: { name, resourceVersion },
        managed: NODE_POOL_LABEL in labels,
      }),
    });
  }

  get #karpenter(): Informer[] {
    return [this.classes, this.claims, this.pools];
  }

  get current(): boolean {
    return [this.nodes, ...this.#karpenter].every((each) => each.current);
  }

  /** Whether the guest serves Karpenter's three kinds. Until it does, an empty cache does not prove that there are none. */
  get served(): boolean {
    return this.current && this.#karpenter.every((each) => each.served);
  }

  get error(): string | undefined {
    return [this.nodes, ...this.#karpenter].find((each) => each.error)?.error;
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
