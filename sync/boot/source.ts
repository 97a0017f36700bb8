import { valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Architecture } from '../../core/contract/node-class.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { secretText, type DataObject, type KubeObject } from '../../clients/kube/resources.ts';
import type { Outcome } from '../loop.ts';
import { bad, unknown, type Verdict } from '../verdict.ts';

/** EC2's limit, before base64. */
const MAX_USER_DATA_BYTES = 16_384;

export type Amis = Partial<Record<Architecture, string>>;

/** What a node boots from. With a problem, `userData` may still be there, and is then good only for its token. */
export interface BootReading {
  readonly userData?: string;
  /** When its token was issued, if it has one that expires. */
  readonly issuedAt?: string;
  readonly amis?: Amis;
  /** The version of OpenShift that it boots, if that is known. */
  readonly release?: string;
  readonly problem?: Verdict;
}

export interface BootSource {
  /** Fetches the Secret that holds the userData, if its name has changed or the last fetch is old enough. */
  poll(): Promise<Outcome>;
  read(): BootReading;
  /**
   * Brings the caches up to date from the server, and returns whether they already were. This keeps a lagging watch
   * from putting older userData on a class.
   */
  refresh(): Promise<boolean>;
  /** What has yet to happen before the boot data is that of this revision; undefined if nothing has. */
  awaitedFor(revision: string): string | undefined;
  /** Whether it is known to be from another revision, or from a spec that has changed since. */
  isBehind(revision: string): boolean;
  /** The names of its boot pools that HyperShift refuses because their minor has fallen. */
  poolsGoingBack(): string[];
}

export interface ProfileDefinition {
  readonly source: BootSource;
  /** The fleet's classes that have it. The default profile lists none. */
  readonly classes: readonly string[];
  /** The boot pool whose userData its nodes get. A standalone cluster has none. */
  readonly bootPool?: string;
  /** What its nodes' kubelet is set to, of the fields that a class's `kubelet` has. */
  readonly kubelet?: JsonObject;
}

export interface BootSecret extends KubeObject {
  text?: string;
  writtenAt?: string;
}

export const LOADING: BootReading = { problem: unknown('Waiting', 'Reading the boot data.') };
export const isAmi = (id: unknown): id is string => typeof id === 'string' && /^ami-[0-9a-z]+$/.test(id);

export const toBootSecret =
  (key: string) =>
  (secret: DataObject): BootSecret => {
    const { managedFields = [], ...metadata } = secret.metadata;
    const writes = managedFields
      .filter(({ fieldsV1 }) => valueAt(fieldsV1, ['f:data', `f:${key}`]))
      .map(({ time }) => time);
    return { metadata, text: secretText(secret, key), writtenAt: writes.sort().at(-1) ?? metadata.creationTimestamp };
  };

export function readUserData(name: string, secret: BootSecret | undefined, remedy: string): BootReading {
  if (!secret) return { problem: bad('UserDataMissing', `The userData Secret ${name} does not exist.`, remedy) };
  if (!secret.text?.trim())
    return { problem: bad('UserDataEmpty', `The userData in the Secret ${name} is empty.`, remedy) };
  const size = Buffer.byteLength(secret.text);
  if (size <= MAX_USER_DATA_BYTES) return { userData: secret.text };
  return {
    problem: bad(
      'UserDataTooLarge',
      `The userData in the Secret ${name} has ${size} bytes, and EC2 takes ${MAX_USER_DATA_BYTES}.`,
    ),
  };
}

/** Why these caches cannot be read yet, if they cannot. */
export function unreadable(...informers: Informer[]): BootReading | undefined {
  const waiting = informers.find((each) => !each.listed);
  if (!waiting) return undefined;
  return waiting.error ? requestFailed(waiting.error) : LOADING;
}

export const requestFailed = (error: string): BootReading => ({
  problem: bad('RequestFailed', error, 'Check that the rendered RBAC is synced.'),
});
