import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The folders that each folder may import from. `cli` may import all. */
const MAY_IMPORT = {
  contract: [],
  karpenter: [],
  net: ['contract'],
  kube: ['contract', 'net'],
  aws: ['contract', 'net', 'karpenter'],
  inventory: ['contract', 'karpenter'],
  charts: ['contract', 'imports', 'karpenter'],
  render: ['contract', 'charts'],
  publish: ['contract', 'net'],
  sync: ['contract', 'kube', 'aws'],
  inspect: ['contract', 'kube', 'aws', 'sync', 'inventory'],
};
const TYPES_ONLY = { charts: ['inventory'], render: ['inventory'] };
const PACKAGES = {
  'cdk8s|constructs': ['charts', 'render'],
  'isomorphic-git': ['publish'],
  '@kubernetes/client-node': ['kube'],
};

const directions = Object.entries(MAY_IMPORT).map(([folder, allowed]) => {
  const others = [...Object.keys(MAY_IMPORT), 'cli', 'imports'].filter(
    (each) => each !== folder && !allowed.includes(each),
  );
  const patterns = [
    ...others.map((other) => ({
      regex: `^(\\.\\./)+${other}/`,
      allowTypeImports: TYPES_ONLY[folder]?.includes(other) ?? false,
      message: `${folder}/ may not depend on ${other}/.`,
    })),
    ...Object.entries(PACKAGES)
      .filter(([, users]) => !users.includes(folder))
      .map(([names, users]) => ({ regex: `^(${names})`, message: `Only ${users.join(' and ')} may use this.` })),
    ...(folder === 'charts' ? [{ regex: '^node:', message: 'Charts do no I/O.' }] : []),
  ];
  return { files: [`${folder}/**`], rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
});

export default ts.config(
  { ignores: ['lib', 'dist', 'imports', '.cdk8s.out'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    ignores: ['test/**', 'bench/**'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      'max-depth': ['error', 4],
      'max-lines': ['error', 450],
    },
  },
  directions,
);
