import { dump } from 'js-yaml';

// Argo CD silently drops a file that holds this text anywhere.
const ARGO_SKIP = '+argocd:skip-file-rendering';
const OPTIONS = { lineWidth: -1, noRefs: true, quoteStyle: 'double' } as const;

function toDocument(value: unknown): string {
  const text = dump(value, OPTIONS);
  if (!text.includes(ARGO_SKIP)) return text;
  return JSON.stringify(value, null, 2).replaceAll(ARGO_SKIP, `\\u002b${ARGO_SKIP.slice(1)}`) + '\n';
}

/** The one YAML writer: no folding, no aliases, and quotes on all that YAML 1.1 or 1.2 would read as another type. */
export const toYaml = (documents: readonly unknown[]): string => documents.map(toDocument).join('---\n');
