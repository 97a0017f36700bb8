// Tells a CI workflow that an earlier `init` wrote from one that someone has edited.
import { hash } from 'node:crypto';

/** The SHA-256 of each, for a fleet directory named `fleet`. The fixtures have their texts. */
const DIGESTS = [
  '8b020959491b87199133f9c9c066922d4c4f37cd514fd506ccc14a2045a31ca4',
  '5af31686fc6d3656c403a735449da9daf46a0d96dcb6e440f8c5fdbae378b7e2',
  '8fa07bb623e00ec12d0ef01d9571c404164066dc5667e7eb16cdaf432892cbdb',
  '38e144c8639262f57ca189b6d2a736d8c3444918db0736683cc9c143c03e35b0',
  '060b7e71f3487841a6784fde480c87942137110a500153b572e8c5a97fb43f19',
  'c3bcfe1c95ad8174cf459b79d1c03b832328ac329a7c65794dbdc310717e4bb9',
];

/** `fleet` is the fleet directory, from the root of the repository. */
export const isWorkflowOfInit = (text: string, fleet: string): boolean =>
  DIGESTS.includes(
    hash(
      'sha256',
      text.replace(/(FLEET: (?:\{ value: )?)(".*")/, (all, key: string, name: string) =>
        name === JSON.stringify(fleet) ? `${key}"fleet"` : all,
      ),
    ),
  );
