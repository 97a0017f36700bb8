import type { HostedConfig } from '../../contract/config.ts';
import { Failure } from '../../contract/failure.ts';
import {
  ACCESS_KEYS,
  BOOT_USER,
  FINALIZER,
  kubeconfigSecret,
  NAMES,
  WEB_IDENTITY_AUDIENCE,
} from '../../contract/names.ts';
import { KubeClient, unlessMissing } from '../../kube/client.ts';
import { Informers, type Informer } from '../../kube/informer.ts';
import { fromFiles, fromText } from '../../kube/kubeconfig.ts';
import {
  CAPI_CLUSTERS,
  CONTROL_PLANES,
  CRDS,
  POLICY_KINDS,
  RBAC_KINDS,
  SECRETS,
  secretText,
  SERVICE_ACCOUNTS,
  type DataObject,
} from '../../kube/resources.ts';
import type { Base, Platform } from '../context.ts';
import { AccessReconciler } from './access.ts';
import { HostedBoot } from './boot.ts';
import { toControlPlane } from './control-plane.ts';
import { SubnetReconciler } from './subnets.ts';
import { claimsOf, mintToken } from './tokens.ts';

/** The guest, by the Secret that HyperShift rotates. A new kubeconfig restarts every watch. */
function connectGuest({ management, namespace, targetKubeconfig, config }: Base): Informers {
  if (targetKubeconfig) return new Informers(new KubeClient(fromFiles([targetKubeconfig])), management.hooks);
  const name = kubeconfigSecret(config().infraID);
  let last: string | undefined;
  const secret: Informer<DataObject> = management.watch<DataObject>(SECRETS, {
    namespace,
    name,
    trim({ metadata, data }) {
      if (secret.listed && data?.value !== last) setImmediate(() => guest.each((informer) => informer.relist()));
      last = data?.value;
      return { metadata: { ...metadata, managedFields: undefined }, data };
    },
  });
  const connector = fromText(`The Secret ${name}`, () => {
    const text = secretText(secret.get(), 'value');
    if (!text)
      throw new Failure(secret.error ?? `HyperShift has not written the guest's kubeconfig to the Secret ${name} yet.`);
    return text;
  });
  const guest = new Informers(new KubeClient(() => secret.tried.then(connector)), management.hooks);
  return guest;
}

export function hostedPlatform(base: Base, { hostedControlPlane, credentials, nodePools }: HostedConfig): Platform {
  const { management, namespace, reporter } = base;
  const guest = connectGuest(base);
  const controlPlane = management.watch(CONTROL_PLANES, { namespace, name: hostedControlPlane, trim: toControlPlane });
  const capi = management.watch(CAPI_CLUSTERS, { namespace, metadataOnly: true });
  const access = management.watch<DataObject>(SECRETS, { namespace, name: NAMES.access });
  return {
    guest,
    boot: new HostedBoot(management, namespace, nodePools),
    bootHeaders: { 'impersonate-user': BOOT_USER, 'impersonate-group': 'system:masters' },
    bundleKinds: [CRDS, SERVICE_ACCOUNTS, ...RBAC_KINDS, ...POLICY_KINDS],
    complete: (manifest) => manifest,

    // Karpenter's own token also serves when the guest is gone, which is when a teardown needs EC2 most.
    async webIdentityToken() {
      const held = secretText(access.get(), ACCESS_KEYS.webIdentity);
      return held && claimsOf(held).expiresAt > Date.now() + 60_000
        ? held
        : mintToken(guest.client, WEB_IDENTITY_AUDIENCE);
    },

    lifecycle() {
      const parts = [controlPlane.get(), capi.get(base.config().infraID) ?? capi.all()[0]];
      // One of the two may be gone before the other is marked.
      const begun = parts.includes(undefined) && reporter.facts.teardown?.cause === 'deletion';
      return {
        known: controlPlane.listed && capi.listed,
        deleting: begun || parts.some((part) => part?.metadata.deletionTimestamp),
        pausedUntil: controlPlane.get()?.pausedUntil ?? 0,
      };
    },

    async hold(on) {
      const metadata = controlPlane.get()?.metadata;
      if (!metadata || on === !!metadata.finalizers?.includes(FINALIZER)) return;
      const finalizers = [
        ...(metadata.finalizers ?? []).filter((each) => each !== FINALIZER),
        ...(on ? [FINALIZER] : []),
      ];
      const patched = await unlessMissing(
        management.client.merge(controlPlane.resource, metadata, { metadata: { finalizers } }),
      );
      if (patched) controlPlane.remember(patched);
    },

    karpenterHasAccess: () => credentials !== 'agent' || !!access.get(),

    async withholdAccess() {
      const held = access.get();
      if (held) await management.client.delete(access.resource, held.metadata);
    },

    reconcilers: (context) => [
      ...(credentials === 'agent' ? [new AccessReconciler(context, access)] : []),
      new SubnetReconciler(context, controlPlane),
    ],
  };
}
