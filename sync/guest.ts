// The guest's objects, cut down to what the agent reads. A tenant writes them, so every field may be missing.
import { valueAt, type JsonObject, type StringMap } from '../base/json.ts';
import { PRODUCT } from '../contract/names.ts';
import { OWNED_FIELDS } from '../contract/node-class.ts';
import { HASH, HASH_VERSION, NODE_POOL_LABEL, TERMINATION } from '../karpenter/names.ts';
import type { Informer, Informers } from '../kube/informer.ts';
import { NODE_CLAIMS, NODE_CLASSES, NODE_POOLS, NODES, type KubeObject } from '../kube/resources.ts';

/** The field manager of the three owned fields. The bundle has another, so that applying it leaves them alone. */
export const BOOT_MANAGER = `${PRODUCT}-boot`;

export interface RawClass extends KubeObject {
  spec?: JsonObject;
  status?: {
    conditions?: { type: string; status: string; message?: string; observedGeneration?: number }[];
    subnets?: { id: string }[];
  };
}

export interface NodeClass extends KubeObject {
  spec?: JsonObject;
  observedGeneration?: number;
  subnets: string[];
  /**
   * Whether the agent is a field manager of all three owned fields. If only a tenant's tool manages one, the API server
   * removes it when that tool leaves it out.
   */
  bootOwned: boolean;
  /** Whether the agent has ever applied it from a bundle. */
  fromBundle: boolean;
}

export interface RawClaim extends KubeObject {
  spec?: { nodeClassRef?: { name?: string } };
  status?: { providerID?: string; nodeName?: string; capacity?: { cpu?: string | number } };
}

export interface Claim extends KubeObject {
  nodeClass?: string;
  hash?: string;
  version?: string;
  terminating: boolean;
  instance?: string;
  node?: string;
  cpus: number;
}

export interface GuestNode extends KubeObject {
  managed: boolean;
}

export function toNodeClass({ metadata: { managedFields = [], ...metadata }, spec, status }: RawClass): NodeClass {
  const ours = managedFields.filter(({ manager }) => manager === BOOT_MANAGER);
  return {
    metadata,
    spec,
    observedGeneration: status?.conditions?.find(({ type }) => type === 'Ready')?.observedGeneration,
    subnets: status?.subnets?.map(({ id }) => id) ?? [],
    bootOwned: OWNED_FIELDS.every((field) => ours.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:spec', `f:${field}`]))),
    fromBundle: managedFields.some(({ manager }) => manager === PRODUCT),
  };
}

const instanceOf = (providerID = ''): string | undefined => /^aws:\/\/.*\/(i-[0-9a-f]{8,17})$/.exec(providerID)?.[1];

/** A quantity that is absurd counts as none. */
function cpusOf(quantity: string | number = 0): number {
  const text = String(quantity);
  const cpus = text.endsWith('m') ? parseFloat(text) / 1000 : Number(text);
  return cpus > 0 && cpus < 1e6 ? cpus : 0;
}

export function toClaim({ metadata, spec, status }: RawClaim): Claim {
  const { name, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  const annotations: StringMap = metadata.annotations ?? {};
  return {
    metadata: { name, uid, resourceVersion, creationTimestamp, deletionTimestamp },
    nodeClass: spec?.nodeClassRef?.name,
    hash: annotations[HASH],
    version: annotations[HASH_VERSION],
    terminating: TERMINATION in annotations,
    instance: instanceOf(status?.providerID),
    node: status?.nodeName || undefined,
    cpus: cpusOf(status?.capacity?.cpu),
  };
}

export class GuestCache {
  readonly classes: Informer<NodeClass>;
  readonly claims: Informer<Claim>;
  readonly pools: Informer;
  readonly nodes: Informer<GuestNode>;

  constructor(readonly informers: Informers) {
    this.classes = informers.watch(NODE_CLASSES, { trim: toNodeClass });
    this.claims = informers.watch(NODE_CLAIMS, { trim: toClaim });
    this.pools = informers.watch(NODE_POOLS);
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
