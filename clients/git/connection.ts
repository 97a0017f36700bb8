// What every way to a repository has in common.
import type { Transport } from '../../core/base/http.ts';

export interface RemoteOptions extends Transport {
  readonly repo: string;
  readonly token?: string;
  readonly username?: string;
  /** For how long a failure that may pass is tried again. */
  readonly retrySeconds?: number;
}

/** Without a request, the service's list of refs. */
export type Call = (service: 'upload-pack' | 'receive-pack', request?: Buffer) => Promise<Buffer>;

export interface Remote extends Transport {
  /** Its URL or path, with no credential in it. */
  readonly name: string;
  readonly token?: string;
  /** Its address on the web, by which its forge is found. Absent for a local path. */
  readonly web?: string;
  readonly patienceMs: number;
  readonly call: Call;
}
