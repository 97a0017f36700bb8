// What neither a patch nor a library's callback may change, because the guards or the agent depend on it.
import { formatPath, sameJson, valueAt, type Path } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { isReservedKey, NAMES } from '../../core/contract/names.ts';
import { OWNED_FIELDS } from '../../core/contract/node-class.ts';

interface Protected {
  readonly path: Path;
  readonly remedy: string;
}

const protect = (remedy: string, ...paths: Path[]): Protected[] => paths.map((path) => ({ path, remedy }));
const keysAt = (manifests: readonly unknown[], at: Path): string[] =>
  manifests.flatMap((each) => Object.keys(valueAt(each, at) ?? {}));

function ofAnyObject(before: Manifest, after: unknown): Protected[] {
  const ours = (map: string): Path[] =>
    keysAt([before, after], ['metadata', map])
      .filter(isReservedKey)
      .map((key) => ['metadata', map, key]);
  const selected = keysAt([before], ['spec', 'selector', 'matchLabels']).map((key) => [
    'spec',
    'template',
    'metadata',
    'labels',
    key,
  ]);
  return [
    ...protect(
      'An object keeps its kind and name, and cannot be removed.',
      ['apiVersion'],
      ['kind'],
      ['metadata', 'name'],
      ['metadata', 'namespace'],
    ),
    ...protect('A selector is immutable, and so are the labels that it picks.', ['spec', 'selector'], ...selected),
    ...protect('hcp-karpenter finds its objects by this.', ...ours('labels'), ...ours('annotations')),
  ];
}

function ofKind({ kind, metadata: { name } }: Manifest): Protected[] {
  if (kind === 'EC2NodeClass')
    return protect('The agent sets this, from the boot data.', ...OWNED_FIELDS.map((field) => ['spec', field]));
  if (kind === 'ConfigMap' && name === NAMES.agent)
    return protect("This is the agent's config. Change the settings instead.", ['data'], ['binaryData'], ['immutable']);
  if (kind === 'Deployment' && name === NAMES.karpenter)
    return protect('The agent scales Karpenter when it stands down. Set karpenter.replicas instead.', [
      'spec',
      'replicas',
    ]);
  return [];
}

/** The variable under which Karpenter knows its instances. Under another name it would lose them, or terminate another cluster's. */
function clusterNameIn(manifest: unknown): unknown {
  const named = (list: unknown, name: string): unknown =>
    Array.isArray(list) ? list.findLast((each) => valueAt(each, ['name']) === name) : undefined;
  const container = named(valueAt(manifest, ['spec', 'template', 'spec', 'containers']), 'karpenter');
  return named(valueAt(container, ['env']), 'CLUSTER_NAME');
}

/** Why this change to an object is refused, if it is. It completes a sentence that begins with who made it. */
export function forbiddenChange(before: Manifest, after: unknown): string | undefined {
  const title = `${before.kind} ${before.metadata.name}`;
  const changed = [...ofAnyObject(before, after), ...ofKind(before)].find(
    ({ path }) => !sameJson(valueAt(before, path), valueAt(after, path)),
  );
  if (changed) return `changes ${formatPath(changed.path)} of ${title}. ${changed.remedy}`;
  if (sameJson(clusterNameIn(before), clusterNameIn(after))) return undefined;
  return `changes CLUSTER_NAME in ${title}, by which Karpenter knows its instances. Leave it, and its container's name, as they are.`;
}
