import { valueAt, type StringMap } from './json.ts';

/** A label selector as Kubernetes objects hold it. An empty one picks everything. */
export interface LabelSelector {
  readonly matchLabels?: StringMap;
  readonly matchExpressions?: readonly {
    readonly key: string;
    readonly operator: string;
    readonly values?: readonly unknown[];
  }[];
}

export function matchesLabels(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: StringMap = {},
): boolean {
  const hasLabels = Object.entries(matchLabels).every(([key, value]) => valueAt(labels, [key]) === value);
  return (
    hasLabels &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = valueAt(labels, [key]);
      if (operator === 'Exists') return value !== undefined;
      if (operator === 'DoesNotExist') return value === undefined;
      return values.includes(value) === (operator === 'In');
    })
  );
}
