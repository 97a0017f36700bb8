// The CI workflows that `init` writes.
import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { GITHUB_CLOCK, githubWorkflow } from './workflows/github.ts';
import { gitlabWorkflow } from './workflows/gitlab.ts';
import { CLOCK } from './workflows/scripts.ts';

/** CI systems look for workflows at the root of the repository. */
function repositoryRoot(directory: string): string {
  for (let dir = directory; dir !== dirname(dir); dir = dirname(dir)) if (existsSync(join(dir, '.git'))) return dir;
  return directory;
}

export interface Workflow {
  readonly system: 'github' | 'gitlab';
  readonly path: string;
  readonly text: string;
  /** The fleet directory, from the root of the repository. */
  readonly fleet: string;
}

/** `directory` is the absolute path of a fleet directory. */
export function workflowsFor(directory: string): { root: string; workflows: Workflow[] } {
  const root = repositoryRoot(directory);
  const fleet = relative(root, directory) || '.';
  const workflows: Workflow[] = [
    { system: 'github', fleet, path: join(root, '.github/workflows/hcp-karpenter.yml'), text: githubWorkflow(fleet) },
    { system: 'github', fleet, path: join(root, `.github/workflows/${CLOCK}.yml`), text: GITHUB_CLOCK },
    { system: 'gitlab', fleet, path: join(root, '.gitlab-ci.yml'), text: gitlabWorkflow(fleet) },
  ];
  return { root, workflows };
}
