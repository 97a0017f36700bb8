// The brakes don't queue: a cluster that has an older build still gets the newest one's windows, freezes and higher limits.
// They are written into its files, and its revision stays, since what it runs is the same.
import {
  canonical,
  digest,
  isObject,
  mergeJson,
  parseJson,
  prettyJson,
  sameJson,
  valueAt,
} from '../../core/base/json.ts';
import type { JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { computeSeal, fileDigest } from '../../core/contract/bundle.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import { CONFIG_KEY, NAMES } from '../../core/contract/names.ts';
import type { Replacement } from '../../core/contract/windows.ts';
import { AGENT_FILE, manifestsIn, pairByName, type Sides } from '../plan/node-setup.ts';

const POOLS_FILE = 'guest/node-pools.yaml';
export const BRAKE_FILES = [AGENT_FILE, POOLS_FILE, 'kustomization.yaml'];

/** What the newest build has, and a cluster's own has not. */
export interface Brakes {
  readonly schedule?: Pick<Replacement, 'windows' | 'freezes'>;
  /** The cluster's own, and by pool. */
  readonly clusterLimits?: JsonObject;
  readonly limits: Readonly<Record<string, JsonObject>>;
}

export const digestBrakes = (brakes?: Brakes): string | undefined => brakes && digest(brakes).slice(0, 12);

function findHigher(own: unknown, newest: unknown): JsonObject | undefined {
  const higher = Object.entries(isObject(newest) ? newest : {}).filter(
    ([resource, limit]) => parseQuantity(limit) > parseQuantity(valueAt(own, [resource])),
  );
  return higher.length ? Object.fromEntries(higher) : undefined;
}

export function findBrakes({ old, now }: Sides): Brakes | undefined {
  const [own, newest] = [old, now].map(({ config }) => {
    const { windows, freezes } = config?.replacement ?? {};
    return { windows, freezes };
  });
  // A config without `replacement` is for an agent that knows no windows.
  const schedule = old.config?.replacement && !sameJson(own, newest) ? newest : undefined;
  const limits = pairByName(old.pools, now.pools).flatMap(({ name, before, after }) => {
    const higher = findHigher(before.spec?.limits, after.spec?.limits);
    return higher ? [[name, higher] as const] : [];
  });
  const clusterLimits = findHigher(old.config?.limits, now.config?.limits);
  return (schedule ?? clusterLimits ?? limits.length)
    ? { schedule, clusterLimits, limits: Object.fromEntries(limits) }
    : undefined;
}

function withSettings(manifest: Manifest, { schedule, clusterLimits }: Brakes): Manifest {
  if (manifest.kind !== 'ConfigMap' || manifest.metadata.name !== NAMES.agent) return manifest;
  const config = parseJson(valueAt(manifest, ['data', CONFIG_KEY]) as string) as AgentConfig;
  const replacement = schedule
    ? { ...config.replacement, windows: schedule.windows, freezes: schedule.freezes }
    : config.replacement;
  const limits = config.limits && { ...config.limits, ...clusterLimits };
  return mergeJson(manifest, {
    data: { [CONFIG_KEY]: prettyJson(canonical({ ...config, replacement, limits })) },
  }) as Manifest;
}

const withLimits = (pool: Manifest, { limits }: Brakes): Manifest =>
  mergeJson(pool, { spec: { limits: valueAt(limits, [pool.metadata.name]) ?? pool.spec?.limits } }) as Manifest;

/** The files that the brakes change. Both take paths from the cluster's directory. */
export function applyBrakes(files: ReadonlyMap<string, string>, brakes?: Brakes): Map<string, string> {
  const changed = new Map<string, string>();
  const rewrite = (file: string, change: (manifest: Manifest) => Manifest): string =>
    toYaml(manifestsIn(files.get(file)).map(change));
  if (brakes && (brakes.schedule ?? brakes.clusterLimits))
    changed.set(
      AGENT_FILE,
      rewrite(AGENT_FILE, (each) => withSettings(each, brakes)),
    );
  if (!brakes || !Object.keys(brakes.limits).length) return changed;
  const pools = rewrite(POOLS_FILE, (each) => withLimits(each, brakes));
  const sealOf = (text = ''): string => computeSeal([{ name: 'node-pools.yaml', digest: fileDigest(text) }]);
  const kustomization = files.get('kustomization.yaml') ?? '';
  return changed
    .set(POOLS_FILE, pools)
    .set('kustomization.yaml', kustomization.replace(sealOf(files.get(POOLS_FILE)), sealOf(pools)));
}
