import type { Path, StringMap } from '../core/base/json.ts';
import type { ClusterFacts } from './cluster.ts';
import type { Origin } from './document.ts';
import type { PlacedLayer } from './layers.ts';

export interface Located {
  readonly value: unknown;
  readonly origin: Origin;
  readonly path: Path;
}

/** A cluster's document, read as far as is needed to tell whether it takes part. */
export interface Source {
  readonly id: string;
  readonly kind: string;
  readonly labels: StringMap;
  readonly origin: Origin;
  /** Why it cannot have Karpenter, whatever its settings. */
  readonly unfit?: string;
  readonly needsLifecycleObject?: boolean;
  readonly roleAnnotation?: Located;
  readonly autoNodeRole?: Located;
  readonly autoNode?: boolean;
  readonly infraIDPath: Path;
  readonly infraID: unknown;
  /** Settings from the cluster's own object that the fleet's defaults override. */
  readonly under?: readonly PlacedLayer[];
  /** Settings from the cluster's own object that override the fleet's defaults. */
  readonly over?: readonly PlacedLayer[];
  /** The management cluster that its own document names. */
  readonly recordedOn?: string;
  /** Reads the rest, and reports what is wrong with it. Clusters that are skipped are never read this far. */
  facts(): ClusterFacts | undefined;
}

export const located = (origin: Origin, path: Path, value: unknown): Located | undefined =>
  value === undefined ? undefined : { origin, path, value };

export const notOnAws = (platform: unknown): string | undefined =>
  typeof platform === 'string' && platform !== 'AWS' ? `its platform is ${platform}, not AWS` : undefined;

export const tagMap = (tags: readonly { key: string; value: string }[]): StringMap =>
  Object.fromEntries(tags.map(({ key, value }) => [key, value]));
