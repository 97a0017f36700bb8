// As much of a file system as isomorphic-git needs for a bare repository. It leaves nothing on disk, however the process ends.
import type { PromiseFsClient } from 'isomorphic-git';
import { basename, dirname } from 'node:path/posix';

const missing = (path: string): Promise<never> =>
  Promise.reject(Object.assign(new Error(`${path} does not exist`), { code: 'ENOENT' }));

/** `root` is the one directory that exists before it holds a file. */
export function memoryFs(root: string, files: Map<string, Uint8Array>): PromiseFsClient {
  const stat = (path: string): Promise<object> => {
    const isFile = files.has(path);
    if (!isFile && path !== root) return missing(path);
    return Promise.resolve({ isFile: () => isFile, isDirectory: () => !isFile, isSymbolicLink: () => false });
  };
  const nothing = (): Promise<void> => Promise.resolve();
  return {
    promises: {
      readFile: (path: string) => Promise.resolve(files.get(path) ?? missing(path)),
      writeFile: (path: string, bytes: Uint8Array) => Promise.resolve(void files.set(path, bytes)),
      unlink: (path: string) => Promise.resolve(void files.delete(path)),
      readdir: (dir: string) =>
        Promise.resolve([...files.keys()].filter((path) => dirname(path) === dir).map((path) => basename(path))),
      stat,
      lstat: stat,
      mkdir: nothing,
      rmdir: nothing,
      readlink: missing,
      symlink: nothing,
    },
  };
}
