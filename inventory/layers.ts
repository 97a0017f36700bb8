import { formatPath, valueAt, type Path } from '../core/base/json.ts';
import { errorAt, warningAt, type Fault } from './checks/fault.ts';
import { type CheckId, type WarningId } from './checks/ids.ts';
import type { Patch } from './cluster.ts';
import type { Origin } from './document.ts';
import type { FilePlace } from './problems.ts';
import { mergeLayers, type Layer } from './settings.ts';

export interface PlacedLayer {
  readonly settings: Layer;
  readonly origin?: Origin;
  /** Where the settings are in their document. */
  readonly path?: Path;
  /** Instead of `path`, for a document that spells a setting in a way of its own. */
  readonly locateSetting?: (setting: Path) => Path;
}

const pathIn = ({ path = [], locateSetting }: PlacedLayer, setting: Path): Path =>
  locateSetting?.(setting) ?? [...path, ...setting];

/** The patches of a list in the Fleet, each with its place. */
export const placePatches = (patches: Layer['patches'] = [], origin: Origin, at: Path): Patch[] =>
  patches.map((patch, i) => ({ ...patch, place: origin.findPlace([...at, 'patches', i]) }));

/** The settings of one cluster, lowest first, with the place that each came from. */
export class Layers {
  /** Without `patches` and `allow`, which accumulate. */
  readonly merged: Layer;

  constructor(
    private readonly layers: readonly PlacedLayer[],
    private readonly fleet: Origin,
  ) {
    this.merged = layers.reduce<Layer>(
      (under, { settings }) => mergeLayers(under, { ...settings, patches: undefined, allow: undefined }),
      {},
    );
  }

  /** The checks that any of the layers waives. */
  get waived(): string[] {
    return this.layers.flatMap(({ settings }) => settings.allow ?? []);
  }

  /** Those of the Fleet's patches that these layers hold. */
  patchesAmong(byLayer: ReadonlyMap<string, readonly Patch[]>): Patch[] {
    return this.layers.flatMap(
      ({ settings, path }) => (settings.patches && path && byLayer.get(formatPath(path))) ?? [],
    );
  }

  /** Where a setting was decided; undefined for a built-in default. */
  findPlace(setting: Path): FilePlace | undefined {
    const layer = this.#deciding(setting);
    return layer?.origin?.findPlace(pathIn(layer, setting));
  }

  /** Whether a setting has its built-in default. */
  isDefaulted(setting: Path): boolean {
    return !this.#deciding(setting)?.origin;
  }

  /** Reports against the layer that set the value, or against the defaults if none did. */
  report(fault: Fault): void {
    const layer = this.#deciding(fault.path);
    const path = layer?.origin ? pathIn(layer, fault.path) : ['spec', 'defaults', ...fault.path];
    (layer?.origin ?? this.fleet).report({ ...fault, path }, valueAt(this.merged, fault.path));
  }

  error(check: CheckId, setting: Path, message: string): void {
    this.report(errorAt(check, setting, message));
  }

  warn(check: WarningId, setting: Path, message: string): void {
    this.report(warningAt(check, setting, message));
  }

  #deciding(setting: Path): PlacedLayer | undefined {
    return this.layers.findLast(({ settings }) => valueAt(settings, setting) !== undefined);
  }
}
