// Constructs that render their props unchanged. The serializers that cdk8s generates drop every field that the
// generator's schema lacked, such as those of a newer Karpenter, and cost a third of a large fleet's render time.
import {
  ApiObject,
  App,
  ImplicitTokenResolver,
  JsonPatch,
  Lazy,
  LazyResolver,
  NumberStringUnionResolver,
  ResolutionContext,
  type IResolver,
} from 'cdk8s';
import { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import { isConstant, isObject, mapSorted, omit, valueAt, type StringMap } from '../core/base/json.ts';
import type { Manifest } from '../core/base/manifest.ts';
import { LABELS, PRODUCT } from '../core/contract/names.ts';
import { sharesContent } from './manifest-file.ts';

export const MANAGED: StringMap = { [LABELS.managedBy]: PRODUCT };

/** For a ConfigMap whose text may hold `${…}`, which Flux must not expand. */
export const NO_SUBSTITUTION: StringMap = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };

/**
 * A copy with sorted keys, in which the app's resolvers have replaced tokens and `Lazy` values. cdk8s's own `resolve`
 * would do, but it loses a user's key named `__proto__` and stops at one named `constructor`.
 */
function resolved(owner: ApiObject, resolvers: readonly IResolver[], root: unknown, shareConstants: boolean): unknown {
  const hasOwnResolvers = !resolvers.every(
    (each) => each instanceof LazyResolver || each instanceof ImplicitTokenResolver,
  );
  const path: string[] = [];
  const isFinal = (value: unknown): boolean =>
    typeof value === 'object' ? shareConstants && isConstant(value) : !hasOwnResolvers;

  function resolveToken(value: unknown): ResolutionContext | undefined {
    if (!hasOwnResolvers && !isToken(value)) return undefined;
    const context = new ResolutionContext(owner, [...path], value);
    for (const resolver of resolvers) {
      resolver.resolve(context);
      if (context.replaced) return context;
    }
    return undefined;
  }

  function child(item: unknown, key: string | number): unknown {
    path.push(String(key));
    const result = copy(item);
    path.pop();
    return result;
  }

  function copy(value: unknown): unknown {
    if (value === undefined || value === null || isFinal(value)) return value;
    if (value instanceof k8s.Quantity || value instanceof k8s.IntOrString) return copy(value.value);
    const replacement = resolveToken(value);
    if (replacement) return copy(replacement.replacedValue);
    if (Array.isArray(value)) return value.map(child);
    return isObject(value) ? mapSorted(value, child) : value;
  }

  return copy(root);
}

/** All that cdk8s's built-in resolvers replace. */
const isToken = (value: unknown): boolean =>
  typeof value === 'object' &&
  (value instanceof Lazy || typeof (value as { resolve?: unknown }).resolve === 'function');

type Described = { metadata?: Partial<Manifest['metadata']> };

/** cdk8s stops with an error at a label or annotation of this name, so those go around it. */
const AWKWARD_KEY = 'constructor';
const KEYED_FIELDS = ['labels', 'annotations'] as const;

const findAwkwardFields = ({ metadata }: Described): (typeof KEYED_FIELDS)[number][] =>
  KEYED_FIELDS.filter((field) => valueAt(metadata, [field, AWKWARD_KEY]) !== undefined);

function metadataForCdk8s(props: Described): Described['metadata'] {
  const metadata = { ...props.metadata };
  for (const field of findAwkwardFields(props))
    metadata[field] = omit(metadata[field] ?? {}, (key) => key === AWKWARD_KEY);
  return metadata;
}

function wholeMetadata(props: Described, fromCdk8s: Manifest['metadata']): Manifest['metadata'] {
  const metadata = { ...props.metadata, ...fromCdk8s };
  for (const field of findAwkwardFields(props)) metadata[field] = { ...props.metadata?.[field], ...fromCdk8s[field] };
  return metadata;
}

export type ApiObjectClass<Props, Instance> = new (scope: Construct, id: string, props: Props) => Instance;

/** A subclass of a generated construct that keeps its types, metadata, patches and resolvers, but not its serializer. */
export function withoutSerializer<Props extends object, Instance extends ApiObject>(
  Base: ApiObjectClass<Props, Instance>,
): ApiObjectClass<Props, Instance> {
  class Unserialized extends (Base as unknown as ApiObjectClass<object, ApiObject>) {
    readonly #props: Described;
    readonly #patches: JsonPatch[] = [];

    constructor(scope: Construct, id: string, props: Props) {
      super(scope, id, { ...props, metadata: metadataForCdk8s(props) });
      this.#props = props;
    }

    override addJsonPatch(...patches: JsonPatch[]): void {
      this.#patches.push(...patches);
    }

    override toJson(): unknown {
      const metadata = wholeMetadata(this.#props, this.metadata.toJson() as Manifest['metadata']);
      const whole = { ...this.#props, apiVersion: this.apiVersion, kind: this.kind, metadata };
      // The resolver for number-or-string unions only prepares values for a generated serializer.
      const resolvers = App.of(this).resolvers.filter((each) => !(each instanceof NumberStringUnionResolver));
      const json = resolved(this, resolvers, whole, sharesContent(this) && !this.#patches.length);
      return this.#patches.length ? JsonPatch.apply(json, ...this.#patches) : json;
    }
  }
  return Unserialized as unknown as ApiObjectClass<Props, Instance>;
}

export const PlainConfigMap = withoutSerializer(k8s.KubeConfigMap);

/** An object of a kind for which neither cdk8s-plus nor imports/ has a construct. */
export class Verbatim extends withoutSerializer<Manifest, ApiObject>(ApiObject) {
  constructor(scope: Construct, manifest: Manifest) {
    super(scope, `${manifest.kind}-${manifest.metadata.name}`, manifest);
  }
}

export const objectsUnder = (scope: Construct): ApiObject[] =>
  scope.node.findAll().filter((each) => ApiObject.isApiObject(each));

/** The manifests of every object in a scope, in the order in which they were added. */
export function collectManifests(scope: Construct): Manifest[] {
  return objectsUnder(scope).map((object) => {
    const { apiVersion, kind, metadata, ...rest } = object.toJson() as Manifest;
    return { apiVersion, kind, metadata, ...rest };
  });
}

function addEntries(object: ApiObject, field: (typeof KEYED_FIELDS)[number], given: StringMap = {}): void {
  const own = (object.metadata.toJson() as Manifest['metadata'])[field] ?? {};
  if (Object.hasOwn(given, AWKWARD_KEY))
    return object.addJsonPatch(JsonPatch.add(`/metadata/${field}`, { ...given, ...own }));
  for (const [key, value] of Object.entries(omit(given, (each) => Object.hasOwn(own, each))))
    object.metadata[field === 'labels' ? 'addLabel' : 'addAnnotation'](key, value);
}

/** Gives every object of a chart the labels and annotations of the user's settings. An object's own win. */
export function addUserMetadata(scope: Construct, given: Pick<Manifest['metadata'], 'labels' | 'annotations'>): void {
  for (const field of KEYED_FIELDS.filter((each) => given[each]))
    for (const object of objectsUnder(scope)) addEntries(object, field, given[field]);
}
