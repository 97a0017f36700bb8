// Text that a template engine or a person was meant to fill in.
import { isObject, type Path } from '../../core/base/json.ts';
import { faultAt, type Fault } from './fault.ts';

const PLACEHOLDER =
  /\$\{[^}]*\}|\$\([A-Za-z_]\w*\)|\$[A-Z][A-Z0-9_]+|\{\{[^}]*\}\}|<[A-Za-z][\w .-]*>|^(?:REPLACE|CHANGE)[_-]?ME$/i;

/** Under these, any text works, though hardly as was meant. */
const isFreeText = ([top, ...rest]: Path): boolean => top === 'tags' || rest.includes('annotations');

/** What guides write for a reader to fill in. In small letters, most of these could be real names. */
const FOR_A_READER =
  /\b(?:YOUR|MY|INSERT|ENTER)[_-][A-Z][A-Z_-]+\b|\b(?:EKS[_-])?CLUSTER[_-](?:NAME|ID)\b|\bINFRA_?ID\b|__[A-Z][A-Z_]+__|%[A-Z][A-Z_]+%|^(?:TODO|TBD|FIXME)$|^your[_-][\w-]+$|-x{8,}$/;

function checkText(text: string, path: Path): Fault[] {
  const found = (PLACEHOLDER.exec(text) ?? FOR_A_READER.exec(text))?.[0];
  if (!found) return [];
  return [
    faultAt(
      'placeholder',
      !isFreeText(path),
      path,
      `Nothing fills in ${found}: only \${CLUSTER_NAME} is replaced. Write the value itself.`,
    ),
  ];
}

export function placeholderFaults(value: unknown, path: Path = []): Fault[] {
  if (typeof value === 'string') return checkText(value, path);
  if (Array.isArray(value)) return value.flatMap((item, i) => placeholderFaults(item, [...path, i]));
  return Object.entries(isObject(value) ? value : {}).flatMap(([key, inner]) => [
    ...checkText(key, [...path, key]),
    ...placeholderFaults(inner, [...path, key]),
  ]);
}
