import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** A folder may import only from the rows above its own. */
const LAYERS = [
  ['core/base'],
  ['core/contract', 'core/karpenter'],
  ['core/ec2'],
  ['clients/kube', 'clients/aws', 'clients/git'],
  ['clients/guest'],
  ['inventory'],
  ['imports'],
  ['charts'],
  ['sync'],
  ['delivery/render'],
  ['delivery/observe'],
  ['delivery/plan'],
  ['delivery/builds'],
  ['delivery/publish'],
  ['delivery/rollout'],
  ['inspect'],
  ['cli'],
];

/** What a folder may not import although it stands above. */
const ALSO_FORBIDDEN = {
  // It knows nothing of fleets.
  'clients/git': ['core/contract', 'core/karpenter'],
  // They do no I/O.
  charts: ['clients'],
  // The agent has to stay small.
  sync: ['core/ec2', 'clients/git', 'inventory', 'imports', 'charts'],
  // What they share with the agent lies in core/ and clients/.
  inspect: ['sync'],
};

/** The folders that may use each heavy package. */
const PACKAGES = {
  'cdk8s|constructs': ['charts', 'delivery/render'],
  'isomorphic-git': ['clients/git'],
  '@kubernetes/client-node': ['clients/kube'],
};

/** How a file of one folder spells another after its `../`: a sibling goes without the parent that the two share. */
function spellingFrom(folder, other) {
  const [parent] = folder.split('/');
  return other.startsWith(`${parent}/`) ? other.slice(parent.length + 1) : other;
}

function directionsOf(folder, row) {
  const below = LAYERS.slice(row)
    .flat()
    .filter((other) => other !== folder);
  const folders = [...below, ...(ALSO_FORBIDDEN[folder] ?? [])].map((other) => ({
    regex: `^(\\.\\./)+${spellingFrom(folder, other)}/`,
    message: `${folder}/ may not depend on ${other}/.`,
  }));
  const packages = Object.entries(PACKAGES)
    .filter(([, users]) => !users.includes(folder))
    .map(([names, users]) => ({ regex: `^(${names})`, message: `Only ${users.join(' and ')} may use this.` }));
  const builtIns = folder === 'charts' ? [{ regex: '^node:', message: 'Charts do no I/O.' }] : [];
  const patterns = [...folders, ...packages, ...builtIns];
  return { files: [`${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

const directions = LAYERS.flatMap((folders, row) => folders.map((folder) => directionsOf(folder, row)));

const TUPLE_ASSIGNMENT = {
  selector: [
    'VariableDeclarator[id.type="ArrayPattern"][init.type="ArrayExpression"]',
    'AssignmentExpression[left.type="ArrayPattern"][right.type="ArrayExpression"]',
  ].join(),
  message: 'Give each variable a statement of its own.',
};

const WHOLE_ZOD = {
  selector: 'ImportDeclaration[source.value=/^zod/][importKind="value"] > ImportSpecifier[imported.name="z"]',
  message: 'Write `import * as z`. With `{ z }` the bundle keeps all of zod, and every command loads its 60 languages.',
};

export default ts.config(
  { ignores: ['lib', 'dist', 'imports', 'core/ec2/*table.ts', '.cdk8s.out', '.compiled', 'coverage'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    ignores: ['test/**', 'tools/bench/**'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      complexity: ['error', 10],
      'max-depth': ['error', 3],
      'max-params': ['error', 4],
      'no-nested-ternary': 'error',
      'no-restricted-syntax': ['error', TUPLE_ASSIGNMENT, WHOLE_ZOD],
      'max-lines': ['error', 450],
    },
  },
  directions,
);
