// A branch in memory, so that plans and diffs can be tested without Git.
import { blobId, treeId } from '../../clients/git/snapshot.ts';
import { loadFleet } from '../../inventory/fleet.ts';
import { describeChanges } from '../../delivery/plan/diff.ts';
import { planChanges } from '../../delivery/plan/changes.ts';
import { renderFleet } from '../../delivery/render/fleet.ts';

/** Offers what `Snapshot` does for reading. `files` are texts by path. */
export function branchOf(files) {
  const under = (dir) =>
    Object.entries(files).flatMap(([path, text]) =>
      path.startsWith(`${dir}/`) ? [[path.slice(dir.length + 1), text]] : [],
    );
  const entry = async (path) => {
    if (path in files) return { type: 'blob', oid: blobId(files[path]) };
    return under(path).length ? { type: 'tree', oid: treeId(under(path)) } : undefined;
  };
  const list = async (dir) => {
    const names = new Set(under(dir).map(([path]) => path.split('/')[0]));
    return new Map([...names].map((path) => [path, { path, type: `${dir}/${path}` in files ? 'blob' : 'tree' }]));
  };
  return { entry, list, text: async (path) => files[path] };
}

/** What `diff` reports for a fleet directory, against a branch with these files. */
export async function diffOf(files, dir, options) {
  const branch = branchOf(files);
  const loaded = loadFleet(dir);
  const changes = await planChanges(branch, renderFleet(loaded), { path: '', scope: () => true });
  return describeChanges(branch, changes, { rollout: loaded.rollout, ...options });
}
