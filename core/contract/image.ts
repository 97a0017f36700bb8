// The parts of a container image's reference.

export interface ImageReference {
  readonly repository: string;
  readonly tag?: string;
  readonly digest?: string;
}

export function parseImage(image: string): ImageReference {
  const [, repository = image, tag, digest] = /^(.+?)(?::([^:/@]+))?(?:@(.+))?$/.exec(image) ?? [];
  return { repository, tag, digest };
}

/** Where both have a digest, that alone decides what is pulled. */
export function isSameImage(a: string, b: string): boolean {
  const { digest } = parseImage(a);
  return a === b || (!!digest && digest === parseImage(b).digest);
}

/** The release of Karpenter that an image's tag names, if it names one. */
export const karpenterVersionInTag = (image: string): string | undefined =>
  /^v?(1\.\d+\.\d+)/.exec(parseImage(image).tag ?? '')?.[1];
