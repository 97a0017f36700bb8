// Whether the management cluster has what the fleet directory renders.
import { sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { pluralizeKind, type Manifest } from '../../core/base/manifest.ts';
import { listSome } from '../../core/base/text.ts';
import { NAMES } from '../../core/contract/names.ts';
import type { KubeObject, Resource } from '../../clients/kube/resources.ts';
import { contains } from '../../clients/guest/compare.ts';
import type { Observed } from '../../delivery/observe/rows.ts';
import { fail, pass, type Link } from './link.ts';
import { strayBootPools } from './stray-boot-pools.ts';

function readContainers(deployment: unknown): unknown {
  const containers = valueAt(deployment, ['spec', 'template', 'spec', 'containers']) as JsonObject[];
  return containers.map(({ image, env, args }) => ({
    image,
    args,
    env: (env as JsonObject[] | undefined)?.map(({ name, value = '' }) => [name, value]),
  }));
}

/** Compares the parts that a release changes. The API server adds defaults to the rest. */
function isUpToDate(live: KubeObject, wanted: Manifest): boolean {
  if (wanted.kind === 'Deployment') return sameJson(readContainers(live), readContainers(wanted));
  if (wanted.kind === 'NodePool') return contains(live, { spec: wanted.spec });
  return !wanted.data || sameJson(valueAt(live, ['data']), wanted.data);
}

function toResource({ apiVersion, kind, metadata }: Manifest): Resource {
  return { apiVersion, kind, namespace: metadata.namespace, plural: pluralizeKind(kind) };
}

/** Whether the cluster has all of another revision, as one does that a rollout has not reached. */
const hasOtherRevision = ({ syncedRevision, status }: Observed, revision: string): boolean =>
  !!syncedRevision && syncedRevision !== revision && status?.revision === syncedRevision;

export const synced: Link = async (snapshot, expected) => {
  if (!expected) return { result: 'unchecked', detail: 'Without a fleet directory there is nothing to compare with.' };
  const { manifests, bundle } = expected;
  const { management, cluster } = snapshot;
  const metadata = { name: NAMES.bundle, namespace: cluster.podNamespace };
  const stale: string[] = [];
  for (const wanted of [...manifests, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: bundle }]) {
    const live = await management.get(toResource(wanted), wanted.metadata.name);
    const title = `${wanted.kind} ${wanted.metadata.name}`;
    if (!live) stale.push(`${title} is missing`);
    else if (!isUpToDate(live, wanted)) stale.push(`${title} differs`);
  }
  if (stale.length && hasOtherRevision(await snapshot.observed(), expected.revision))
    return {
      result: 'warn',
      detail: `It has an earlier revision than the fleet directory renders: ${listSome(stale)}.`,
      remedy: 'Run status --fleet, which says where the rollout is.',
    };
  if (stale.length)
    return fail(
      `${listSome(stale)}.`,
      "Run rollout, which says what it waits for. If the branch is up to date, look at the cluster's Application or Kustomization.",
    );
  const strays = await strayBootPools(snapshot, manifests);
  if (!strays.length) return pass('The management cluster has what the fleet directory renders.');
  return {
    result: 'warn',
    detail: `These boot pools have left the fleet and are still there: ${listSome(strays)}.`,
    remedy: `They have no nodes. Delete them: kubectl -n ${cluster.namespace} delete nodepools.hypershift.openshift.io ${strays.join(' ')}`,
  };
};
