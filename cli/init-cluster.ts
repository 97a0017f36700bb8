// `init --cluster`: imports one cluster, and opts it in.
import { Failure } from '../core/base/errors.ts';
import { isObject, mergeJson, valueAt } from '../core/base/json.ts';
import { ANNOTATIONS } from '../core/contract/names.ts';
import { Roster } from '../core/contract/roster.ts';
import { NONE } from '../core/contract/selector.ts';
import type { ContextOptions } from '../delivery/observe/management-clusters.ts';
import { askAll } from '../inspect/import/ask.ts';
import { importClusters, type Imported } from '../inspect/import/import.ts';
import type { LiveCluster } from '../inspect/import/live-clusters.ts';
import { storedFleet } from '../inspect/import/stored-clusters.ts';

/** The cluster, with a role in the account that its other roles are in. The role need not exist yet. */
export async function findCluster(name: string, options: ContextOptions): Promise<LiveCluster> {
  const [{ live = [] } = {}] = await askAll(undefined, options);
  const cluster = new Roster(live, 'The management cluster').find(name);
  const { object } = cluster;
  if (valueAt(object, ['spec', 'autoNode', 'provisionerConfig']))
    throw new Failure(
      `${cluster.id} runs AutoNode. Run init without --cluster, and then adopt, which keeps its nodes.`,
    );
  const roles = valueAt(object, ['spec', 'platform', 'aws', 'rolesRef']);
  const accounts = new Set(
    Object.values(isObject(roles) ? roles : {}).flatMap(
      (arn) => /^arn:[\w-]+:iam::\d{12}:/.exec(String(arn))?.[0] ?? [],
    ),
  );
  if (accounts.size !== 1)
    throw new Failure(
      `The roles in spec.platform.aws.rolesRef of ${cluster.id} name no single account. Run init without --cluster, then import, and set karpenter.roleARN.`,
    );
  const role = `${[...accounts].join()}role/${String(valueAt(object, ['spec', 'infraID']))}-karpenter`;
  const annotations = { [ANNOTATIONS.roleARN]: role, ...object.metadata.annotations };
  return { ...cluster, object: mergeJson(object, { metadata: { annotations } }) as LiveCluster['object'] };
}

export const importCluster = (dir: string, cluster: LiveCluster): Imported[] =>
  importClusters(dir, storedFleet(dir).clusters, [{ live: [cluster] }], {
    inScope: ({ id }) => id === cluster.id,
    replaceInfraId: NONE,
  });
