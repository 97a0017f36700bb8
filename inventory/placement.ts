// The layers of settings that each cluster of a fleet directory gets, and with them its management cluster.
import { groupBy } from '../core/base/collections.ts';
import type { Path } from '../core/base/json.ts';
import { oncePerObject } from '../core/base/once.ts';
import { qualifiedName } from '../core/contract/cluster-names.ts';
import { ANNOTATIONS } from '../core/contract/names.ts';
import { Roster } from '../core/contract/roster.ts';
import type { Selectable } from '../core/contract/selector.ts';
import { selectionFault } from './checks/fault.ts';
import type { FleetDocuments } from './classify.ts';
import type { Match } from './cluster.ts';
import type { Origin } from './document.ts';
import type { PlacedLayer } from './layers.ts';
import { matchConditions, matches, listNames } from './match.ts';
import { SelectorIndex } from './selector-index.ts';
import { BUILT_IN, type FleetSpec } from './settings.ts';
import type { Source } from './source.ts';
import { targeting } from './targeting.ts';

export interface FleetContext {
  readonly documents: FleetDocuments;
  /** The Fleet document, and its spec. */
  readonly origin?: Origin;
  readonly spec: FleetSpec;
}

export interface PlacedSource extends Selectable {
  readonly source: Source;
  readonly managementCluster: string;
  /** Lowest first. */
  readonly layers: readonly PlacedLayer[];
  readonly hasLifecycleObject: boolean;
  /** The indexes of the overrides that match it. */
  readonly overrides: readonly number[];
}

const indexOfOverrides = oncePerObject(
  ({ overrides }: FleetSpec) => new SelectorIndex(overrides.map(({ match }) => matchConditions(match))),
);

/** An override sees the management cluster that the layers before it have given. */
export function placeSource(source: Source, { documents, origin, spec }: FleetContext): PlacedSource {
  const lent = documents.profiles.get(source.id);
  const layers: PlacedLayer[] = [
    { settings: BUILT_IN },
    ...(lent ? [lent.layer] : []),
    ...(source.under ?? []),
    { settings: spec.defaults, origin, path: ['spec', 'defaults'] },
    ...(source.over ?? []),
  ];
  const soFar = (): Selectable & { managementCluster: string } => ({
    id: source.id,
    labels: source.labels,
    managementCluster: layers.findLast(({ settings }) => settings.managementCluster)?.settings.managementCluster ?? '',
  });
  const lifecycles = source.unfit ? [] : targeting(documents.lifecycles, soFar());
  layers.push(
    ...lifecycles.map((each) => ({
      settings: each.content,
      origin: each.origin,
      locateSetting: (setting: Path) => ['spec', ...setting.slice(1)],
    })),
  );
  const overrides: number[] = [];
  for (const i of indexOfOverrides(spec).candidatesFor(soFar())) {
    const override = spec.overrides[i];
    if (!override || !matches(override.match, soFar())) continue;
    overrides.push(i);
    layers.push({ settings: override.settings, origin, path: ['spec', 'overrides', i, 'settings'] });
  }
  return { ...soFar(), source, layers, overrides, hasLifecycleObject: lifecycles.length > 0 };
}

/** Two management clusters may each have a cluster of one name, but not one of them two. */
export function withoutRepeats(all: readonly PlacedSource[]): PlacedSource[] {
  return [...groupBy(all, qualifiedName).values()].map(([first, ...repeats]) => {
    for (const { source } of repeats.filter((each) => !each.source.unfit || !first.source.unfit))
      source.origin.error(
        'duplicate',
        [],
        undefined,
        `${first.source.origin.file} already describes the cluster ${source.id}. Keep one. If they are on two management clusters, name each one's in the annotation ${ANNOTATIONS.managementCluster}.`,
      );
    return first;
  });
}

/** The matches of a Fleet's rings, each with its place. */
const ringMatches = ({ rollout }: FleetSpec): { match: Match; path: Path }[] =>
  (rollout?.rings ?? []).map(({ match }, i) => ({ match, path: ['spec', 'rollout', 'rings', i, 'match'] }));

const matchesIn = (spec: FleetSpec): { match: Match; path: Path }[] => [
  ...spec.overrides.map(({ match }, i) => ({ match, path: ['spec', 'overrides', i, 'match'] })),
  ...ringMatches(spec),
];

/** Reports each name in the fleet that means no cluster, or several. */
export function checkNames(all: readonly PlacedSource[], { documents, origin, spec }: FleetContext): void {
  const roster = new Roster(all, 'The fleet');
  for (const { match, path } of matchesIn(spec)) {
    const faults = [
      ...(listNames(match) ?? []).map((name) => roster.checkName(name)),
      roster.checkSelector(match.selector),
    ];
    for (const fault of faults) if (fault) origin?.report(selectionFault(path, fault));
  }
  for (const each of [
    ...documents.classes,
    ...documents.pools,
    ...documents.gated,
    ...documents.configMaps,
    ...documents.lifecycles,
  ])
    each.checkNames(roster);
}
