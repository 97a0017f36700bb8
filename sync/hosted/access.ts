// Keeps the Secret that Karpenter mounts: a kubeconfig for its guest account, and its token for AWS.
import { Schedule } from '../../core/base/clock.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { ACCESS_KEYS, GUEST_ACCOUNT, NAMES, WEB_IDENTITY_AUDIENCE } from '../../core/contract/names.ts';
import { hasStatus, KubeClient } from '../../clients/kube/client.ts';
import type { Connection } from '../../clients/kube/connection.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { secretText, SERVICE_ACCOUNTS, type DataObject } from '../../clients/kube/resources.ts';
import { ownedMetadata } from '../config-map.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { bad, healthy, unknown } from '../verdict.ts';
import { readTokenClaims, mintToken } from '../../clients/guest/tokens.ts';

/** Tokens are kept at least this long, even if a wrong clock in the guest makes them look old as soon as they arrive. */
const MIN_TOKEN_AGE_MS = 60_000;

/** The kubeconfig names a token file rather than holding the token, because client-go rereads a token file. */
function kubeconfigFor({ server, options }: Connection): string {
  const ca =
    typeof options.ca === 'string' || Buffer.isBuffer(options.ca)
      ? Buffer.from(options.ca).toString('base64')
      : undefined;
  const cluster = {
    server,
    ...(ca && { 'certificate-authority-data': ca }),
    ...(options.servername && { 'tls-server-name': options.servername }),
    ...(options.rejectUnauthorized === false && { 'insecure-skip-tls-verify': true }),
  };
  return toYaml([
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'guest', cluster }],
      users: [{ name: 'karpenter', user: { tokenFile: ACCESS_KEYS.guestToken } }],
      contexts: [
        { name: 'guest', context: { cluster: 'guest', user: 'karpenter', namespace: GUEST_ACCOUNT.namespace } },
      ],
      'current-context': 'guest',
    },
  ]);
}

const CURRENT = healthy('Current', `The Secret ${NAMES.access} is current.`);

/** A guest that refuses even new tokens gets further ones at this interval. */
const REMINT_MS = 15_000;
const REJECTED = bad('TokensRejected', 'The guest refuses the tokens that it has just issued for Karpenter.');

export class AccessReconciler implements Reconciler {
  readonly name = 'access';
  readonly condition = 'AccessCurrent';
  readonly #account: Informer;
  readonly #proofs: Schedule;
  /** The guest, as Karpenter reaches it: with the token under test, and without the agent's own certificate. */
  readonly #asKarpenter: KubeClient;
  #provedToken?: string;
  #minted?: { at: number; tokens: string; accountUid?: string };

  constructor(
    private readonly context: Context,
    private readonly secret: Informer<DataObject>,
  ) {
    this.#account = context.guest.informers.watch(SERVICE_ACCOUNTS, GUEST_ACCOUNT);
    this.#proofs = new Schedule(context.clock, context.checkIntervalMs);
    this.#asKarpenter = new KubeClient(async () => {
      const { server, options } = await context.guest.informers.client.connect();
      const { ca, servername, rejectUnauthorized, agent } = options;
      return { server, options: { ca, servername, rejectUnauthorized, agent } };
    });
  }

  async reconcile(): Promise<Outcome> {
    const { guest } = this.context;
    const skip = reasonToSkip(this.context, 'access');
    if (skip) {
      // The guest may come back with another signing key.
      this.#proofs.makeDue();
      return { verdict: skip };
    }
    const held = this.secret.get();
    const accountUid = this.#account.get()?.metadata.uid;
    // Karpenter's pod starts as soon as this Secret exists, so do not create it before Karpenter's CRDs are served.
    if (!this.secret.current || !accountUid || !(held ?? guest.served))
      return { verdict: unknown('WaitingForBundle', "Waiting for Karpenter's account and CRDs in the guest.") };
    const kubeconfig = kubeconfigFor(await guest.informers.client.connect());
    return this.#maintain(held, kubeconfig, accountUid);
  }

  async #maintain(held: DataObject | undefined, kubeconfig: string, accountUid: string): Promise<Outcome> {
    const now = this.context.clock.now();
    const remainingMs = this.#renewalTime(held, accountUid) - now;
    if (remainingMs <= 0 || secretText(held, ACCESS_KEYS.kubeconfig) !== kubeconfig)
      return this.#renew(kubeconfig, accountUid);
    const token = secretText(held, ACCESS_KEYS.guestToken) ?? '';
    if (await this.#guestAccepts(token))
      return { verdict: CURRENT, retryInMs: Math.min(remainingMs, this.#proofs.remainingMs()) };
    const minted = this.#minted;
    const justMinted = minted?.tokens.startsWith(token) && now - minted.at < REMINT_MS;
    return justMinted ? { verdict: REJECTED, retryInMs: REMINT_MS } : this.#renew(kubeconfig, accountUid);
  }

  /**
   * Tries the token out. One that looks valid is refused once the guest's signing key has rotated. The token for AWS
   * cannot be tried here, but the same key signed it, and the two are renewed together.
   */
  async #guestAccepts(token: string): Promise<boolean> {
    if (token === this.#provedToken && !this.#proofs.isDue()) return true;
    try {
      await this.#asKarpenter.request({ path: '/api', headers: { authorization: `Bearer ${token.trim()}` } });
    } catch (error) {
      this.#provedToken = undefined;
      if (hasStatus(error, 401)) return false;
      // 403 means that the guest knows who is asking.
      if (!hasStatus(error, 403)) throw error;
    }
    this.#provedToken = token;
    this.#proofs.markDone();
    return true;
  }

  /** At half the life of the older token; or at once, if a token belongs to an earlier account of the same name. */
  #renewalTime(held: DataObject | undefined, accountUid: string): number {
    const tokens = [ACCESS_KEYS.guestToken, ACCESS_KEYS.webIdentity].map((key) => secretText(held, key));
    const times = tokens.map(readTokenClaims).map((claims) => (claims.accountUid === accountUid ? claims.renewAt : 0));
    const minted = this.#minted;
    const keepUntil =
      minted?.tokens === tokens.join() && minted.accountUid === accountUid ? minted.at + MIN_TOKEN_AGE_MS : 0;
    return Math.max(keepUntil, Math.min(...times));
  }

  async #renew(kubeconfig: string, accountUid: string): Promise<Outcome> {
    const { guest, clock, log } = this.context;
    const { client } = guest.informers;
    const [guestToken, webIdentity] = await Promise.all([mintToken(client), mintToken(client, WEB_IDENTITY_AUDIENCE)]);
    if (reasonToSkip(this.context, 'access')) return { retryInMs: 0 };
    const texts = {
      [ACCESS_KEYS.kubeconfig]: kubeconfig,
      [ACCESS_KEYS.guestToken]: guestToken,
      [ACCESS_KEYS.webIdentity]: webIdentity,
    };
    const object = {
      metadata: ownedMetadata(this.context, NAMES.access),
      data: Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')])),
    };
    const contest = { subject: `Secret/${NAMES.access}`, content: [kubeconfig, accountUid] };
    this.secret.remember(
      await this.context.writeGuard.write(contest, () => this.secret.client.apply(this.secret.resource, object)),
    );
    this.#minted = { at: clock.now(), tokens: [guestToken, webIdentity].join(), accountUid };
    metrics.accessRenewals.inc();
    log.info("renewed Karpenter's access");
    // The next pass tries the new token out, and gives the verdict.
    return { retryInMs: 0 };
  }
}
