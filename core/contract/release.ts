/** The OpenShift version in a release image's tag. An image that is given by digest alone has none. */
export const versionInTag = (image: string): string | undefined => /:(\d+\.\d+\.\d+)[^/]*$/.exec(image)?.[1];

/** What HyperShift hashes of a release: its version, whatever the registry or architecture. Without a tag, the whole image. */
export const releaseIdentity = (image: string): string =>
  /:(\d+\.\d+\.\d+[^/@]*?)(?:-(?:multi|x86_64|aarch64))?(?:@|$)/.exec(image)?.[1] ?? image.replace(/^.*@/, '');

/** A version's minor as one of OpenShift 4. HyperShift counts 5.0 as 4.23, 5.1 as 4.24, and so on. */
export function openShiftMinor(version: string): number {
  const [major, minor = NaN] = version.split('.').map((part) => parseInt(part));
  return major === 5 ? minor + 23 : minor;
}

export function isNewerRelease(version: string, other: string): boolean {
  const parsePatchNumber = (text: string): number => parseInt(text.split('.')[2] ?? '');
  return (openShiftMinor(version) - openShiftMinor(other) || parsePatchNumber(version) - parsePatchNumber(other)) > 0;
}
