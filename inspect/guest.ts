import { Failure } from '../core/base/errors.ts';
import { kubeconfigSecret } from '../core/contract/names.ts';
import { KubeClient } from '../clients/kube/client.ts';
import { fromSecret } from '../clients/kube/kubeconfig.ts';
import { SECRETS, secretText, within, type DataObject } from '../clients/kube/resources.ts';

/** A hosted cluster's guest, by a kubeconfig from its control plane namespace. */
export async function connectToGuest(
  management: KubeClient,
  podNamespace: string,
  infraID: string,
): Promise<KubeClient> {
  // Prefer admin-kubeconfig: the address in the other one resolves only inside the control plane's namespace.
  for (const [name, key] of [
    ['admin-kubeconfig', 'kubeconfig'],
    [kubeconfigSecret(infraID), 'value'],
  ] as const) {
    const text = secretText(await management.get<DataObject>(within(podNamespace, SECRETS), name), key);
    if (!text) continue;
    return new KubeClient(fromSecret(`The Secret ${name}`, () => text));
  }
  throw new Failure(`${podNamespace} has no kubeconfig for the guest.`);
}
