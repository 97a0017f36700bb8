import { ApiObject, type ApiObjectProps } from 'cdk8s';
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

/** An object that is rendered as it is given. Generated constructs drop the fields that their release lacks. */
export class Verbatim extends ApiObject {
  readonly #manifest: Manifest;

  constructor(scope: Construct, manifest: Manifest) {
    const { apiVersion, kind, metadata } = manifest;
    super(scope, `${kind}-${metadata.name}`, { apiVersion, kind, metadata } satisfies ApiObjectProps);
    this.#manifest = manifest;
  }

  override toJson(): Manifest {
    return overlay(this, this.#manifest);
  }
}

/** The manifest, with the labels and annotations that the construct and its chart have gained. */
export function overlay(object: ApiObject, manifest: Manifest): Manifest {
  return canonical({ ...manifest, metadata: { ...manifest.metadata, ...(object.metadata.toJson() as object) } });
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
