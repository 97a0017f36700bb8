// Ids of EC2 resources that cannot be real.
import { type Path } from '../../core/base/json.ts';
import { faultAt, warningAt, type Fault } from './fault.ts';

export const isId = (id: string, prefix: string): boolean => new RegExp(`^${prefix}-[0-9a-f]+$`).test(id);

export function idFaults(id: string | undefined, prefix: string, path: Path, fatal = true): Fault[] {
  if (id === undefined) return [];
  if (!isId(id, prefix))
    return [
      faultAt(
        'malformed-id',
        fatal,
        path,
        `This matches nothing. Write one id alone, such as ${prefix}-0a1b2c3d4e5f60718; a list needs a term for each.`,
      ),
    ];
  const digits = id.length - prefix.length - 1;
  return digits === 8 || digits === 17
    ? []
    : [
        warningAt(
          'malformed-id',
          path,
          `EC2's ids have 8 or 17 digits after ${prefix}-, and this has ${digits}. Copy it again.`,
        ),
      ];
}
