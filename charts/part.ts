import { ApiObject, JsonPatch, type GroupVersionKind } from 'cdk8s';
import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { isObject, type JsonObject, type Manifest, type StringMap } from '../contract/json.ts';
import { LABELS, PRODUCT } from '../contract/names.ts';

export const MANAGED: StringMap = { [LABELS.managedBy]: PRODUCT };

/** The objects of one output file. */
export class Part extends Construct {
  /** Parts with the same `identity` have the same objects, so that a renderer need serialize them only once. */
  constructor(
    scope: Construct,
    id: string,
    readonly identity?: unknown,
  ) {
    super(scope, id);
  }
}

/** A deep copy with sorted keys, no empty ones, and quantities as their values. */
function plain(value: unknown): unknown {
  if (typeof value !== 'object') return value;
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof k8s.Quantity || value instanceof k8s.IntOrString) return value.value;
  if (!isObject(value)) return value;
  const copy: JsonObject = {};
  for (const key of Object.keys(value).sort()) {
    const each = value[key];
    if (each === undefined || each === null) continue;
    if (key === '__proto__') Object.defineProperty(copy, key, { value: plain(each), enumerable: true });
    else copy[key] = plain(each);
  }
  return copy;
}

type Constructor<Props> = new (scope: Construct, id: string, props: Props) => ApiObject;

/**
 * A subclass that renders its props as they are given, with the labels, annotations and patches that it gains. A
 * generated serializer drops the fields that its release lacks, and would take a third of a fleet's render time.
 */
export function asGiven<Props extends object>(Base: Constructor<Props>): Constructor<Props> {
  return class extends (Base as Constructor<object>) {
    readonly #props: { metadata?: object };
    readonly #patches: JsonPatch[] = [];

    constructor(scope: Construct, id: string, props: Props) {
      super(scope, id, props);
      this.#props = props;
    }

    override addJsonPatch(...patches: JsonPatch[]): void {
      this.#patches.push(...patches);
    }

    override toJson(): unknown {
      const { apiVersion, kind }: GroupVersionKind = this;
      const metadata = { ...this.#props.metadata, ...(this.metadata.toJson() as object) };
      const json = plain({ ...this.#props, apiVersion, kind, metadata });
      return this.#patches.length ? JsonPatch.apply(json, ...this.#patches) : json;
    }
  };
}

/** An object of a kind that has no generated construct here. */
export class Verbatim extends asGiven<Manifest>(ApiObject) {
  constructor(scope: Construct, manifest: Manifest) {
    super(scope, `${manifest.kind}-${manifest.metadata.name}`, manifest);
  }
}

export function manifestsOf(scope: Construct): Manifest[] {
  return scope.node
    .findAll()
    .filter((each) => ApiObject.isApiObject(each))
    .map((object) => {
      const { apiVersion, kind, metadata, ...rest } = object.toJson() as Manifest;
      return { apiVersion, kind, metadata, ...rest };
    });
}
