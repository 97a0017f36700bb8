import { distance } from 'fastest-levenshtein';
import { Failure } from '../contract/failure.ts';
import { valueAt } from '../contract/json.ts';
import { readDocuments, type Document, type Origin } from './document.ts';
import { listFiles } from './files.ts';
import { hostedSource, joinSources, lentProfile } from './hosted.ts';
import { readLifecycle, readWorkload, type Pick } from './picks.ts';
import type { Problems } from './problems.ts';
import { fleetSchema, type FleetSpec, type Layer } from './settings.ts';
import type { Source } from './source.ts';
import { standaloneSource } from './standalone.ts';
import type { Workloads } from './workloads.ts';

/** The documents of a fleet directory, sorted by what they mean. */
export interface Contents extends Workloads {
  fleet?: { origin: Origin; spec?: FleetSpec };
  readonly sources: Map<string, Source>;
  readonly lifecycles: Pick<Layer>[];
  readonly profiles: Map<string, { pool: string; profile: string }>;
}

function addFleet(contents: Contents, { origin, value }: Document): void {
  if (contents.fleet)
    origin.error(['kind'], 'Fleet', `${contents.fleet.origin.file} already holds the Fleet. Merge the two.`);
  else contents.fleet = { origin, spec: origin.read(fleetSchema, value)?.spec };
}

function addSource({ sources }: Contents, source: Source | undefined): void {
  if (!source) return;
  const other = sources.get(source.id);
  if (!other) sources.set(source.id, source);
  else if ([source.kind, other.kind].sort().join() === 'HostedCluster,HostedControlPlane')
    sources.set(source.id, joinSources(other, source));
  else source.origin.error([], undefined, `${other.origin.file} already describes the cluster ${source.id}. Keep one.`);
}

function addProfile({ profiles }: Contents, document: Document): void {
  const lent = lentProfile(document);
  // The first by name, so that the choice does not hang on the order of files.
  if (lent && lent.pool <= (profiles.get(lent.id)?.pool ?? lent.pool)) profiles.set(lent.id, lent);
}

const keep = <T>(list: T[], item: T | undefined): unknown => item && list.push(item);

const READERS = new Map<string, (contents: Contents, document: Document) => unknown>([
  ['hcp-karpenter.dev Fleet', addFleet],
  ['hypershift.openshift.io HostedCluster', (to, document) => addSource(to, hostedSource(document))],
  ['hypershift.openshift.io HostedControlPlane', (to, document) => addSource(to, hostedSource(document))],
  ['hypershift.openshift.io NodePool', addProfile],
  ['config.openshift.io Infrastructure', (to, document) => addSource(to, standaloneSource(document))],
  ['karpenter.sh NodePool', (to, document) => keep(to.pools, readWorkload(document))],
  ['karpenter.k8s.aws EC2NodeClass', (to, document) => keep(to.classes, readWorkload(document))],
  ['autoscaling.openshift.io Karpenter', (to, document) => keep(to.lifecycles, readLifecycle(document))],
]);

/** Other documents are ignored, but a misspelt NodePool that was ignored would be pruned from every guest. */
function reportNearMiss({ origin, group, kind, value }: Document): void {
  const known = [...READERS.keys()].map((key) => key.split(' '));
  const typed = kind.normalize('NFKC').toLowerCase();
  const sameKind = known.filter(([its, each = '']) => distance(each.toLowerCase(), typed) <= (its === group ? 2 : 0));
  const ours = ['hcp-karpenter.dev', 'karpenter.sh', 'karpenter.k8s.aws'].includes(group);
  if (sameKind.length && (ours || !group || sameKind.some(([each]) => each === group) || kind === 'EC2NodeClass')) {
    const forms = sameKind.map(([each, name]) => `${name} of ${each}`).join(', or ');
    origin.error(
      ['apiVersion'],
      valueAt(value, ['apiVersion']),
      `This apiVersion and kind do not go together. Write ${forms}.`,
    );
  } else if (ours || sameKind.length) {
    origin.warn(
      ['kind'],
      kind,
      `A fleet has no kind of this name in ${group}, so the document is ignored. Correct or remove it.`,
    );
  }
}

export function readContents(root: string, problems: Problems): Contents {
  const contents: Contents = { sources: new Map(), classes: [], pools: [], lifecycles: [], profiles: new Map() };
  for (const file of listFiles(root, problems)) {
    for (const document of readDocuments(root, file, problems)) {
      const reader = READERS.get(`${document.group} ${document.kind}`);
      if (reader) reader(contents, document);
      else reportNearMiss(document);
    }
  }
  return contents;
}

export const noFleet = (root: string): Failure =>
  new Failure(`${root} has no fleet.yaml with a document of kind Fleet. Start one with: hcp-karpenter init ${root}`);
