import { valueAt, type Path } from '../base/json.ts';
import type { Selectable } from '../contract/selector.ts';
import type { Origin } from './document.ts';
import { mergeLayers, type FleetSpec, type Layer } from './settings.ts';

export interface PlacedLayer {
  readonly settings: Layer;
  readonly origin?: Origin;
  readonly path?: Path;
}

/** The settings of one cluster, lowest first, with the place that each came from. */
export class Layers {
  readonly merged: Layer;

  constructor(
    private readonly layers: readonly PlacedLayer[],
    private readonly fleet: Origin,
  ) {
    this.merged = layers.reduce<Layer>((under, { settings }) => mergeLayers(under, settings), {});
  }

  /** Reports against the layer that set the value, or against the defaults if none did. */
  report(severity: 'error' | 'warn', setting: Path, message: string): void {
    const layer = this.layers.findLast(({ settings, origin }) => origin && valueAt(settings, setting) !== undefined);
    const { origin = this.fleet, path = ['spec', 'defaults'] } = layer ?? {};
    origin[severity]([...path, ...setting], valueAt(this.merged, setting), message);
  }
}

export function matches({ name, labels = {} }: FleetSpec['overrides'][number]['match'], cluster: Selectable): boolean {
  const named = name === undefined || name === cluster.id || cluster.id.endsWith(`/${name}`);
  return named && Object.entries(labels).every(([key, value]) => valueAt(cluster.labels, [key]) === value);
}
