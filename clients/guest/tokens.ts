import { parseJson, valueAt } from '../../core/base/json.ts';
import { GUEST_ACCOUNT } from '../../core/contract/names.ts';
import type { KubeClient } from '../kube/client.ts';
import { toApiPath, SERVICE_ACCOUNTS, within } from '../kube/resources.ts';

/** Renewed at half of this, so Karpenter rides out two hours without an agent. */
const LIFETIME_SECONDS = 4 * 3600;

/** A token for Karpenter's account. Without an audience it is for the API server. */
export async function mintToken(
  guest: KubeClient,
  audience?: string,
  account: { namespace: string; name: string } = GUEST_ACCOUNT,
  expirationSeconds = LIFETIME_SECONDS,
): Promise<string> {
  const path = toApiPath(within(account.namespace, SERVICE_ACCOUNTS), account.name, 'token');
  const body = {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'TokenRequest',
    spec: { audiences: audience ? [audience] : [], expirationSeconds },
  };
  return (await guest.request<{ status: { token: string } }>({ method: 'POST', path, body })).status.token;
}

/** Times in milliseconds; 0 for a token that cannot be read. */
export function readTokenClaims(token = ''): { renewAt: number; expiresAt: number; accountUid: unknown } {
  const claims = parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
  const [issued = 0, expires = 0] = ['iat', 'exp'].map((key) => Number(valueAt(claims, [key])) * 1000 || 0);
  return {
    renewAt: (issued + expires) / 2,
    expiresAt: expires,
    accountUid: valueAt(claims, ['kubernetes.io', 'serviceaccount', 'uid']),
  };
}
