import { MINUTE_MS } from '../../core/base/clock.ts';
import { Failure } from '../../core/base/errors.ts';
import { bootPoolNames, type HostedConfig } from '../../core/contract/config.ts';
import {
  ACCESS_KEYS,
  BOOT_USER,
  FINALIZER,
  GUEST_ACCOUNT,
  kubeconfigSecret,
  LABELS,
  NAMES,
  WEB_IDENTITY_AUDIENCE,
} from '../../core/contract/names.ts';
import { ARCHITECTURES } from '../../core/contract/node-class.ts';
import { probePoolName } from '../../core/contract/probe.ts';
import { KubeClient, unlessMissing } from '../../clients/kube/client.ts';
import { Informers, type Informer } from '../../clients/kube/informer.ts';
import { fromFiles, fromSecret } from '../../clients/kube/kubeconfig.ts';
import {
  BOOT_POOLS,
  CAPI_CLUSTERS,
  CONTROL_PLANES,
  CRDS,
  POLICY_KINDS,
  RBAC_KINDS,
  SECRETS,
  secretText,
  SERVICE_ACCOUNTS,
  within,
  type DataObject,
} from '../../clients/kube/resources.ts';
import type { ClusterAdapter, SessionBase } from '../context.ts';
import { AccessReconciler } from './access.ts';
import { BootPoolKeeper } from './boot-pool-keeper.ts';
import { candidateBoot, hostedProfiles } from './boot.ts';
import type { RawBootPool } from './boot-pool.ts';
import { toControlPlane } from './control-plane.ts';
import { NodeLabeller } from './node-labels.ts';
import { SubnetReconciler } from './subnets.ts';
import { readTokenClaims, mintToken } from '../../clients/guest/tokens.ts';

/** The guest, by the Secret that HyperShift rotates. A new kubeconfig restarts every watch. */
function connectGuest({ management, namespace, targetKubeconfig, config }: SessionBase): Informers {
  if (targetKubeconfig) return new Informers(new KubeClient(fromFiles([targetKubeconfig])), management.hooks);
  const name = kubeconfigSecret(config().infraID);
  let lastKubeconfig: string | undefined;
  const secret: Informer<DataObject> = management.watch<DataObject>(SECRETS, {
    namespace,
    name,
    onChange() {
      const kubeconfig = secret.get()?.data?.value;
      if (kubeconfig !== lastKubeconfig) for (const informer of guest.all()) informer.relist();
      lastKubeconfig = kubeconfig;
    },
  });
  const connector = fromSecret(`The Secret ${name}`, () => {
    const text = secretText(secret.get(), 'value');
    if (!text)
      throw new Failure(secret.error ?? `HyperShift has not written the guest's kubeconfig to the Secret ${name} yet.`);
    return text;
  });
  const guest = new Informers(new KubeClient(() => secret.tried.then(connector)), management.hooks);
  return guest;
}

export function hostedAdapter(base: SessionBase, platform: HostedConfig): ClusterAdapter {
  const { hostedControlPlane, credentials } = platform;
  const { management, namespace, teardownRecord, clock, writeGuard } = base;
  const guestInformers = connectGuest(base);
  const controlPlane = management.watch(CONTROL_PLANES, { namespace, name: hostedControlPlane, trim: toControlPlane });
  const capi = management.watch(CAPI_CLUSTERS, { namespace, metadataOnly: true });
  const pools = within(base.config().cluster.split('/')[0], BOOT_POOLS);
  const access = management.watch<DataObject>(SECRETS, { namespace, name: NAMES.access });
  return {
    guestInformers,
    bootProfiles: hostedProfiles(base, platform),
    leaseNamespace: GUEST_ACCOUNT.namespace,
    isGuestAdmin: true,
    bootHeaders: { 'impersonate-user': BOOT_USER, 'impersonate-group': 'system:masters' },
    bundleKinds: [CRDS, SERVICE_ACCOUNTS, ...RBAC_KINDS, ...POLICY_KINDS],
    complete: (manifest) => manifest,

    candidate: (wanted, informers) =>
      wanted.type === 'hosted'
        ? {
            source: candidateBoot({ ...base, management: informers }, wanted.nodePools),
            complete: (manifest) => manifest,
          }
        : undefined,

    async removeCandidate(probeId) {
      for (const architecture of ARCHITECTURES) {
        const pool = await management.client.get<RawBootPool>(pools, probePoolName(hostedControlPlane, architecture));
        if (pool?.spec?.nodeLabels?.[LABELS.probe] === probeId) await management.client.delete(pools, pool.metadata);
      }
    },

    async removeBootPools() {
      await Promise.all(bootPoolNames(platform).map((name) => management.client.delete(pools, { name })));
    },

    // Prefer the token in Karpenter's Secret to minting one: it still works when the guest is gone, and a teardown then
    // needs EC2 to find leaked instances.
    async webIdentityToken() {
      const held = secretText(access.get(), ACCESS_KEYS.webIdentity);
      return held && readTokenClaims(held).expiresAt > clock.now() + MINUTE_MS
        ? held
        : mintToken(guestInformers.client, WEB_IDENTITY_AUDIENCE);
    },

    lifecycle() {
      const objects = [controlPlane.get(), capi.get(base.config().infraID) ?? capi.all()[0]];
      // HyperShift deletes the Cluster API Cluster first and the HostedControlPlane after it. In between, the first is
      // gone and the second has no deletionTimestamp yet, so only the record shows that a deletion has begun.
      const begun = objects.includes(undefined) && teardownRecord.get()?.cause === 'deletion';
      return {
        known: controlPlane.listed && capi.listed && access.listed,
        deleting: begun || objects.some((object) => object?.metadata.deletionTimestamp),
        pausedUntil: controlPlane.get()?.pausedUntil ?? 0,
      };
    },

    async setFinalizer(present) {
      const metadata = controlPlane.get()?.metadata;
      if (!metadata || present === !!metadata.finalizers?.includes(FINALIZER)) return;
      const finalizers = [
        ...(metadata.finalizers ?? []).filter((each) => each !== FINALIZER),
        ...(present ? [FINALIZER] : []),
      ];
      const patched = await writeGuard.write(
        { subject: 'the finalizers of the HostedControlPlane', content: present },
        () => unlessMissing(management.client.merge(controlPlane.resource, metadata, { metadata: { finalizers } })),
      );
      if (patched) controlPlane.remember(patched);
    },

    showsOwnership: () => !!access.get() || !!controlPlane.get()?.metadata.finalizers?.includes(FINALIZER),

    karpenterHasAccess: () => credentials !== 'agent' || !!access.get(),

    async withdrawAccess() {
      const held = access.get();
      if (held) await management.client.delete(access.resource, held.metadata);
    },

    reconcilers: (context) => [
      ...(credentials === 'agent' ? [new AccessReconciler(context, access)] : []),
      new SubnetReconciler(context, controlPlane),
      new BootPoolKeeper(context, platform),
      new NodeLabeller(context),
    ],
  };
}
