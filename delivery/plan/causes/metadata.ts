import type { Manifest } from '../../../core/base/manifest.ts';
import { changeAt, changedPaths, type Effect } from './cause.ts';

/** Of the labels and annotations of a pool or class, Karpenter reads only its own, such as the hash. */
export const metadataEffects = (before: Manifest, after: Manifest): Effect[] =>
  changedPaths(before, after, ['metadata'], 2)
    .filter((path) => /(^|\.)karpenter\.(sh|k8s\.aws)\//.test(String(path[2])))
    .map((path) => ({ ...changeAt(before, after, path), fate: 'may be replaced', sameLaunches: true }));
