import { explainCluster, type ExplainedItem, type Explanation } from '../inventory/explain.ts';
import { resolveFleet } from '../inventory/resolve.ts';
import { print, printJson, table } from './output.ts';

const formatPlace = ({ file, line }: { file?: string; line?: number }): string =>
  file ? `${file}:${line}` : 'built in';

function itemTable(title: string, items: readonly ExplainedItem[]): string[] {
  const rows = items.map((each) => [
    `${each.kind} ${each.name}`,
    each.reaches ? 'yes' : 'no',
    formatPlace(each),
    each.why,
  ]);
  return items.length ? [table([[title, 'REACHES', 'FROM', 'WHY'], ...rows])] : [];
}

function format({
  cluster,
  file,
  skipped,
  releases,
  launches = {},
  mostMonthlyCost: cost,
  settings,
  objects,
  patches,
}: Explanation): string {
  const pools = Object.entries(launches).map(([name, types]) => [name, types, cost?.pools[name] ?? '']);
  const rows = settings.map((each) => [
    each.setting,
    typeof each.value === 'string' ? each.value : JSON.stringify(each.value),
    formatPlace(each),
  ]);
  return [
    skipped ? `${cluster}, from ${file}, is skipped: ${skipped}.` : `${cluster}, from ${file}`,
    ...(releases ? [table([['CLASS', 'BOOTS'], ...Object.entries(releases)])] : []),
    ...(pools.length ? [table([['POOL', 'CAN LAUNCH', 'AT MOST, A MONTH'], ...pools])] : []),
    ...(cost
      ? [
          `The most that the whole cluster can cost in a month: ${cost.cluster}. Costs are estimates, from ${cost.estimatedFrom}.`,
        ]
      : []),
    table([['SETTING', 'VALUE', 'FROM'], ...rows]),
    ...itemTable('OBJECT', objects),
    ...itemTable('PATCH OF', patches),
  ].join('\n\n');
}

export async function run(directory: string, cluster: string, options: { json?: boolean }): Promise<number> {
  const resolved = resolveFleet(directory);
  // Only patches need the charts, which take longer to load than all the rest takes to run.
  const findTargets = resolved.fleet.patches?.length
    ? (await import('../delivery/render/fleet.ts')).patchTargets
    : () => new Map<string, string[]>();
  const explanation = explainCluster(resolved, cluster, findTargets);
  if (options.json) printJson(explanation);
  else print(format(explanation));
  return 0;
}
