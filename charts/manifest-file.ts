import { Construct } from 'constructs';

/** Groups the objects that a rendered directory keeps in one file, `<id>.yaml`. */
export class ManifestFile extends Construct {
  /**
   * @param contentKey Files with the same key hold the same objects, so that a renderer need build their manifests
   * only once for a whole fleet.
   */
  constructor(
    scope: Construct,
    id: string,
    readonly contentKey?: unknown,
  ) {
    super(scope, id);
  }
}
