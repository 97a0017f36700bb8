import { Failure, describeError } from '../core/base/errors.ts';
import { valueAt } from '../core/base/json.ts';
import { inParallel } from '../core/base/parallel.ts';
import { count, listSome } from '../core/base/text.ts';
import { Roster } from '../core/contract/roster.ts';
import { readAutoNode } from '../inspect/adopt/auto-node.ts';
import { reviewAdoption, type Review } from '../inspect/adopt/review.ts';
import { writeAdoptions, type Adoptee, type Written } from '../inspect/adopt/write.ts';
import { askAll } from '../inspect/import/ask.ts';
import { storedFleet } from '../inspect/import/stored-clusters.ts';
import type { ContextOptions } from '../delivery/observe/management-clusters.ts';
import { print, printJson } from './output.ts';

interface Options extends ContextOptions {
  readonly cluster?: string[];
  readonly selector?: string[];
  readonly pools?: boolean;
  readonly roleArn?: string;
  readonly targetKubeconfig?: string;
  readonly json?: boolean;
}

interface Adopted extends Review {
  readonly cluster: string;
  readonly files: readonly string[];
  readonly steps: readonly string[];
}

function stepsFor(directory: string, { name, cluster, live }: Written): string[] {
  const patch = `kubectl -n ${cluster.namespace} patch hostedcluster ${cluster.name} --type merge -p '{"spec":{"autoNode":null}}'`;
  const turnOff = valueAt(live.hosted.object, ['spec', 'autoNode'])
    ? [`Once status shows BuiltInKarpenter, run this again to compare the AMIs. Then turn AutoNode off: ${patch}`]
    : [];
  return [
    `Check that ${cluster.roleARN} allows all of: hcp-karpenter aws iam ${directory} --cluster ${name}`,
    `Commit, and run: hcp-karpenter publish ${directory} --only ${name}`,
    ...turnOff,
    `Wait for the hand-over: hcp-karpenter status -l ${cluster.id} --wait 900`,
  ];
}

function format({ cluster, files, nodesKept, alreadyDrifted, replacements, obstacles, notes, steps }: Adopted): string {
  const drifted = alreadyDrifted.length
    ? [`Drifted already, and so replaced in any case: ${listSome(alreadyDrifted)}.`]
    : [];
  const lines = [
    `Wrote ${files.join(', ')}.`,
    `${count(nodesKept, 'node')} will be kept.`,
    ...drifted,
    ...replacements.map((text) => `Would replace ${text}`),
    ...obstacles.map((text) => `In the way: ${text}`),
    ...notes,
    ...steps.map((text, i) => `${i + 1}. ${text}`),
  ];
  return [cluster, ...lines].join('\n  ');
}

async function findAdoptees(directory: string, options: Options): Promise<Adoptee[]> {
  const { cluster, selector, targetKubeconfig } = options;
  const answers = await askAll(storedFleet(directory).contexts, options);
  const failed = answers.find(({ error }) => error);
  if (failed)
    throw new Failure(
      `${failed.name} cannot be asked. ${failed.error} To leave it out, name another with --management-cluster.`,
    );
  const all = answers.flatMap(({ name: managementCluster, client, live = [] }) =>
    live.flatMap((hosted) =>
      client ? [{ id: hosted.id, labels: hosted.labels, hosted, client, managementCluster }] : [],
    ),
  );
  const picked = all.filter(
    new Roster(all, 'The management cluster').select(cluster ? '--cluster' : '-l', cluster ?? selector),
  );
  if (picked.length > 1 && (targetKubeconfig ?? options.roleArn))
    throw new Failure("--target-kubeconfig and --role-arn are one cluster's. Name it with --cluster.");
  return inParallel(picked, 4, async ({ hosted, client, managementCluster }) => ({
    managementCluster,
    live: await readAutoNode(hosted, client, targetKubeconfig).catch((error: unknown) => {
      throw new Failure(`Cannot adopt ${hosted.id}, so nothing is written. ${describeError(error)}`, { cause: error });
    }),
  }));
}

export async function run(directory: string, options: Options): Promise<number> {
  if (!options.cluster === !options.selector) throw new Failure('Name one cluster with --cluster, or several with -l.');
  const written = writeAdoptions(directory, await findAdoptees(directory, options), options);
  const clusters = await inParallel(written, 4, async (each): Promise<Adopted> => ({
    cluster: each.name,
    files: each.files,
    ...(await reviewAdoption(each.live, each.cluster)),
    steps: stepsFor(directory, each),
  }));
  if (options.json) printJson({ clusters });
  else print(clusters.map(format).join('\n\n'));
  return clusters.some(({ replacements, obstacles }) => replacements.length || obstacles.length) ? 1 : 0;
}
