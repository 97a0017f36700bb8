// Keeps the Secret that Karpenter mounts: a kubeconfig for its guest account, and its token for AWS.
import { toYaml } from '../../base/yaml.ts';
import { ACCESS_KEYS, GUEST_ACCOUNT, NAMES, WEB_IDENTITY_AUDIENCE } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import type { Connection } from '../../kube/kubeconfig.ts';
import { secretText, SERVICE_ACCOUNTS, type DataObject } from '../../kube/resources.ts';
import { ownedMetadata } from '../config-map.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { good, unknown } from '../verdict.ts';
import { claimsOf, mintToken } from './tokens.ts';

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

const CURRENT = good('Current', `The Secret ${NAMES.access} is current.`);

export class AccessReconciler implements Reconciler {
  readonly name = 'access';
  readonly condition = 'AccessCurrent';
  readonly #account: Informer;
  #minted?: { at: number; tokens: string; accountUid?: string };

  constructor(
    private readonly context: Context,
    private readonly secret: Informer<DataObject>,
  ) {
    this.#account = context.guest.informers.watch(SERVICE_ACCOUNTS, GUEST_ACCOUNT);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, clock } = this.context;
    const skip = reasonToSkip(this.context, 'access');
    if (skip) return { verdict: skip };
    const held = this.secret.get();
    const accountUid = this.#account.get()?.metadata.uid;
    // Karpenter's pod starts as soon as this Secret exists, so do not create it before Karpenter's CRDs are served.
    if (!this.secret.current || !accountUid || !(held ?? guest.served))
      return { verdict: unknown('WaitingForBundle', "Waiting for Karpenter's account and CRDs in the guest.") };
    const kubeconfig = kubeconfigFor(await guest.informers.client.connect());
    const remainingMs = this.#renewalTime(held, accountUid) - clock.now();
    if (remainingMs > 0 && secretText(held, ACCESS_KEYS.kubeconfig) === kubeconfig)
      return { verdict: CURRENT, retryInMs: remainingMs };
    return this.#renew(kubeconfig, accountUid);
  }

  /** At half the life of the older token; or at once, if a token belongs to an earlier account of the same name. */
  #renewalTime(held: DataObject | undefined, accountUid: string): number {
    const tokens = [ACCESS_KEYS.guestToken, ACCESS_KEYS.webIdentity].map((key) => secretText(held, key));
    const times = tokens.map(claimsOf).map((claims) => (claims.accountUid === accountUid ? claims.renewAt : 0));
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
    this.secret.remember(await this.secret.client.apply(this.secret.resource, object));
    this.#minted = { at: clock.now(), tokens: [guestToken, webIdentity].join(), accountUid };
    metrics.accessRenewals.inc();
    log.info("renewed Karpenter's access");
    return { verdict: CURRENT, retryInMs: MIN_TOKEN_AGE_MS };
  }
}
