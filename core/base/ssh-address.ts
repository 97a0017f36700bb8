export interface SshAddress {
  readonly user?: string;
  readonly host: string;
  readonly port?: string;
  readonly path: string;
}

const AS_URL = /^(?:git\+)?ssh:\/\/(?:([^@/]+)@)?(\[[^\]]+\]|[^:/]+)(?::(\d+))?(\/.+)$/;
/** As scp writes it. A host of one letter would be a Windows drive. */
const AS_SCP = /^(?:([^@/]+)@)?(\[[^\]]+\]|[^:/]{2,}):()(?!\/\/)(.+)$/;

/** Reads `ssh://[USER@]HOST[:PORT]/PATH` or `[USER@]HOST:PATH`; undefined for anything else. */
export function parseSshAddress(text: string): SshAddress | undefined {
  const [, user, host, port, path] = AS_URL.exec(text) ?? AS_SCP.exec(text) ?? [];
  return host && path ? { user, host, port: port || undefined, path } : undefined;
}
