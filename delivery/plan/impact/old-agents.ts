// The agent of 0.1.0 lists Secrets, which the present Role of a hosted cluster does not allow. So its image has to change
// with that Role. An image's name does not tell its release, and so this can only warn.
import { parseJson, valueAt } from '../../../core/base/json.ts';
import { readYaml } from '../../../core/base/yaml.ts';
import { INDEX_FILE } from '../../../core/contract/tree.ts';
import type { Snapshot } from '../../../clients/git/snapshot.ts';
import type { UnitChange } from '../changes.ts';
import { AGENT_FILE } from './node-setup.ts';

function agentImageIn(text = ''): unknown {
  const deployment = readYaml(text)?.find((each) => valueAt(each, ['kind']) === 'Deployment');
  return valueAt(deployment, ['spec', 'template', 'spec', 'containers', 0, 'image']);
}

async function keepsOldImage(tree: Pick<Snapshot, 'text'>, { action, before, edits }: UnitChange): Promise<boolean> {
  const [path, text] = edits.find(([each]) => each.endsWith(`/${AGENT_FILE}`)) ?? [];
  if (action !== 'changed' || before?.type !== 'hosted' || !path) return false;
  const index = parseJson(await tree.text(path.slice(0, -AGENT_FILE.length) + INDEX_FILE));
  // Only 0.1.0 wrote a cluster's index without a revision.
  if (valueAt(index, ['revision'])) return false;
  return agentImageIn(await tree.text(path)) === agentImageIn(text);
}

/** The hosted clusters that 0.1.0 rendered, and that these changes leave with the same image of the agent. */
export async function agentsNotUpgraded(
  tree: Pick<Snapshot, 'text'>,
  changes: readonly UnitChange[],
): Promise<string[]> {
  const subjects: string[] = [];
  for (const change of changes) if (await keepsOldImage(tree, change)) subjects.push(change.subject);
  return subjects;
}
