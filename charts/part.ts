import { ApiObject, JsonPatch, type GroupVersionKind } from 'cdk8s';
import { k8s } from 'cdk8s-plus-28';
import { Construct } from 'constructs';
import { canonical, type Manifest, type StringMap } from '../contract/json.ts';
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

const unwrap = (instance: object): unknown =>
  instance instanceof k8s.Quantity || instance instanceof k8s.IntOrString ? instance.value : instance;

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
      const json = canonical({ ...this.#props, apiVersion, kind, metadata }, unwrap);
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
