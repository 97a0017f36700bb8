// Keeps the Secret that Karpenter mounts: a kubeconfig for its guest account, and its token for AWS.
import { ACCESS_KEYS, GUEST_ACCOUNT, NAMES, WEB_IDENTITY_AUDIENCE } from '../../contract/names.ts';
import { toYaml } from '../../contract/yaml.ts';
import type { Informer } from '../../kube/informer.ts';
import type { Connection } from '../../kube/kubeconfig.ts';
import { secretText, SERVICE_ACCOUNTS, type DataObject } from '../../kube/resources.ts';
import { resting, type Context } from '../context.ts';
import { good, unknown, type Outcome, type Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { claimsOf, mintToken } from './tokens.ts';

/** A guest whose clock or tokens are odd must not make the agent renew without pause. */
const MIN_TOKEN_AGE_MS = 60_000;

/** The token is a file beside it, which client-go reads again as it changes. */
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

export class AccessReconciler implements Reconciler {
  readonly name = 'access';
  readonly condition = 'AccessCurrent';
  readonly #account: Informer;
  #minted?: { at: number; tokens: string; accountUid?: string };
  #kubeconfig?: { key: string; text: string };

  constructor(
    private readonly context: Context,
    private readonly secret: Informer<DataObject>,
  ) {
    this.#account = context.guest.informers.watch(SERVICE_ACCOUNTS, GUEST_ACCOUNT);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, reporter, log } = this.context;
    const rest = resting(this.context, 'active', 'paused', 'teardown');
    if (rest) return rest;
    const [held, accountUid] = [this.secret.get(), this.#account.get()?.metadata.uid];
    // The first Secret lets Karpenter's pod start, so it waits for the CRDs.
    if (!this.secret.current || !accountUid || !(held ?? guest.served))
      return { verdict: unknown('WaitingForBundle', "Waiting for Karpenter's account and CRDs in the guest.") };
    const kubeconfig = await this.#wantedKubeconfig();
    const tokens = [ACCESS_KEYS.guestToken, ACCESS_KEYS.webIdentity].map((key) => secretText(held, key));
    const recent =
      this.#minted?.tokens === tokens.join() && this.#minted.accountUid === accountUid
        ? this.#minted.at + MIN_TOKEN_AGE_MS
        : 0;
    const renewAt = Math.max(
      recent,
      Math.min(...tokens.map(claimsOf).map((claims) => (claims.accountUid === accountUid ? claims.renewAt : 0))),
    );
    const verdict = good('Current', `The Secret ${NAMES.access} is current.`);
    if (renewAt > Date.now() && secretText(held, ACCESS_KEYS.kubeconfig) === kubeconfig)
      return { verdict, retryInMs: renewAt - Date.now() };
    const { client } = guest.informers;
    const [guestToken, webIdentity] = await Promise.all([mintToken(client), mintToken(client, WEB_IDENTITY_AUDIENCE)]);
    if (resting(this.context, 'active', 'paused', 'teardown')) return { retryInMs: 0 };
    const texts = {
      [ACCESS_KEYS.kubeconfig]: kubeconfig,
      [ACCESS_KEYS.guestToken]: guestToken,
      [ACCESS_KEYS.webIdentity]: webIdentity,
    };
    const object = {
      metadata: reporter.ownedMetadata(NAMES.access),
      data: Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')])),
    };
    this.secret.remember(await this.secret.client.apply(this.secret.resource, object));
    this.#minted = { at: Date.now(), tokens: [guestToken, webIdentity].join(), accountUid };
    metrics.accessRenewals.inc();
    log.info("renewed Karpenter's access");
    return { verdict, retryInMs: MIN_TOKEN_AGE_MS };
  }

  async #wantedKubeconfig(): Promise<string> {
    const connection = await this.context.guest.informers.client.connect();
    const { ca, servername, rejectUnauthorized } = connection.options;
    const key = [connection.server, ca, servername, rejectUnauthorized].join();
    if (this.#kubeconfig?.key !== key) this.#kubeconfig = { key, text: kubeconfigFor(connection) };
    return this.#kubeconfig.text;
  }
}
