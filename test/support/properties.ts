// Seeded property tests, and text that YAML gets wrong easily.
import fc from 'fast-check';

export const checkProperty = (numRuns, ...property) =>
  fc.assert(fc.property(...property), { seed: Number(process.env.SEED ?? 1), numRuns });
const TRICKY = [
  'on',
  'no',
  '0640',
  '0o17',
  '1e3',
  '1_000',
  '1:30',
  '2026-1-5',
  '09_2026',
  '0X1F',
  '=',
  '<<',
  '~',
  '2026-01-01',
  '---',
  '${a}',
  '+argocd:skip-file-rendering',
  'a\n---\nb',
  '\u001b[2J',
  '\u2028',
  '\u0085',
  '\u007f',
  '__proto__',
  ' a ',
  '#',
];
export const anyText = fc.oneof(
  fc.constantFrom(...TRICKY),
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...TRICKY, '\n', ' ', '"', "'", '\\'), maxLength: 4 }),
);
