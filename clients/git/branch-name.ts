/** Whether Git allows this name for a branch, and it needs no quoting in a URL or a shell. */
export const isBranchName = (name: string): boolean =>
  /^\w[\w.-]*(\/\w[\w.-]*)*$/.test(name) && !/\.\.|\.lock(\/|$)|\.$/.test(name);
