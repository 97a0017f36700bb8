// The changes that a guest's API server will not make.
import { getCapabilities, DEFAULT_VERSION } from '../../core/karpenter/releases.ts';
import { classTitle, poolTitle } from './causes/all.ts';
import { isStatic } from './causes/pools.ts';
import { pairByName, type Sides } from './node-setup.ts';
import type { Rejection } from './report.ts';

export function findRejections({ old, now }: Sides): Rejection[] {
  const ofPools = pairByName(old.pools, now.pools)
    .filter(({ before, after }) => isStatic(before) !== isStatic(after))
    .map(({ name, after }) => ({
      object: poolTitle(name),
      reason: `A pool cannot become ${isStatic(after) ? 'static' : 'dynamic'}: spec.replicas cannot be added or removed. Give the new pool another name.`,
    }));
  const version = now.config?.karpenterVersion ?? DEFAULT_VERSION;
  const ofClasses = pairByName(old.classes, now.classes)
    .filter(
      ({ before, after }) => !getCapabilities(version).schema.mutableRole && before.spec?.role !== after.spec?.role,
    )
    .map(({ name }) => ({
      object: classTitle(name),
      reason: `In Karpenter ${version} spec.role cannot change. Give the new class another name.`,
    }));
  return [...ofPools, ...ofClasses];
}
