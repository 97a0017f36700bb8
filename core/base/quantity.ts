const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** A Kubernetes quantity such as `500m` or `1.5Gi` as a number; NaN if it is none. */
export function parseQuantity(value: unknown): number {
  if (typeof value !== 'string') return typeof value === 'number' ? value : NaN;
  const [, digits, suffix = ''] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$/.exec(value) ?? [];
  if (suffix.endsWith('i')) return Number(digits) * 1024 ** (BINARY_SUFFIXES.indexOf(suffix) + 1);
  const exponent = DECIMAL_SUFFIXES.indexOf(suffix) - DECIMAL_SUFFIXES.indexOf('');
  return exponent < 0 ? Number(digits) / 1000 ** -exponent : Number(digits) * 1000 ** exponent;
}
