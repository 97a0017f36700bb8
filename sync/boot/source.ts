import { valueAt } from '../../base/json.ts';
import type { Architecture } from '../../contract/node-class.ts';
import type { Informer, Informers } from '../../kube/informer.ts';
import { SECRETS, secretText, type DataObject, type KubeObject } from '../../kube/resources.ts';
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
  readonly problem?: Verdict;
}

export interface BootSource {
  /** Starts watching the Secret that holds the userData now. Call it before `read`. */
  watchCurrentSecret(): void;
  read(): BootReading;
  /**
   * Brings the caches up to date from the server, and returns whether they already were. This keeps a lagging watch
   * from putting older userData on a class.
   */
  refresh(): Promise<boolean>;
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

export function userDataOf(name: string, secret: BootSecret | undefined, remedy: string): BootReading {
  if (!secret) return { problem: bad('UserDataMissing', `The userData Secret ${name} does not exist.`, remedy) };
  if (!secret.text?.trim())
    return { problem: bad('UserDataEmpty', `The userData in the Secret ${name} is empty.`, remedy) };
  const size = Buffer.byteLength(secret.text);
  if (size <= MAX_USER_DATA_BYTES) return { userData: secret.text };
  return {
    problem: bad(
      'UserDataTooLarge',
      `The userData in the Secret ${name} has ${size} bytes, and EC2 takes ${MAX_USER_DATA_BYTES}.`,
      'Shorten the CA bundle or the noProxy list in it.',
    ),
  };
}

/** Watches the one Secret that another object names, so that no other Secret's content reaches the agent. */
export class NamedSecret {
  #current?: { name: string; informer: Informer<BootSecret> };

  constructor(
    private readonly informers: Informers,
    private readonly namespace: string,
    private readonly key: string,
  ) {}

  /** Undefined while no name is being watched. */
  get informer(): Informer<BootSecret> | undefined {
    return this.#current?.informer;
  }

  watch(name: string | undefined): void {
    if (this.#current?.name === name) return;
    if (this.#current) this.informers.drop(this.#current.informer);
    const query = { namespace: this.namespace, name, trim: toBootSecret(this.key) };
    this.#current = name ? { name, informer: this.informers.watch(SECRETS, query) } : undefined;
  }
}

/** Why these caches cannot be read yet, if they cannot. */
export function unreadable(...informers: Informer[]): BootReading | undefined {
  const waiting = informers.find((each) => !each.listed);
  if (!waiting) return undefined;
  return waiting.error
    ? { problem: bad('RequestFailed', waiting.error, 'Check that the rendered RBAC is synced.') }
    : LOADING;
}

/** Brings a whole cache up to date from the server, and returns whether it already was. */
export async function refreshAll(informer: Informer, labelSelector?: string): Promise<boolean> {
  const stamp = (items: KubeObject[]): string =>
    items
      .map(({ metadata }) => metadata.resourceVersion)
      .sort()
      .join();
  const cached = stamp(informer.all());
  const live = stamp(await informer.client.list(informer.resource, { labelSelector }));
  if (live !== stamp(informer.all())) informer.relist();
  return live === cached;
}
