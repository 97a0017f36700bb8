/** The OpenShift version in a release image's tag. An image that is given by digest alone has none. */
export const versionInTag = (image: string): string | undefined => /:(\d+\.\d+\.\d+)[^/]*$/.exec(image)?.[1];

/** What HyperShift hashes of a release: its version, whatever the registry or architecture. Without a tag, the whole image. */
export const releaseIdentity = (image: string): string =>
  /:(\d+\.\d+\.\d+[^/@]*?)(?:-(?:multi|x86_64|aarch64))?(?:@|$)/.exec(image)?.[1] ?? image.replace(/^.*@/, '');
