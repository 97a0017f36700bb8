import { readFile } from 'node:fs/promises';
import type { StandaloneConfig } from '../../core/contract/config.ts';
import { WEB_IDENTITY_DIR } from '../../core/contract/names.ts';
import { Informers } from '../../clients/kube/informer.ts';
import type { ClusterAdapter, SessionBase } from '../context.ts';
import { workerBoot } from './boot.ts';

/** The cluster is its own guest. Nothing here can hold its deletion back, and its pods have their own identities. */
export function standaloneAdapter(base: SessionBase, config: StandaloneConfig): ClusterAdapter {
  const { management, namespace } = base;
  const { source, complete } = workerBoot(base, config);
  return {
    guestInformers: new Informers(management.client, management.hooks),
    leaseNamespace: namespace,
    isGuestAdmin: false,
    bundleKinds: [],
    bootProfiles: [{ source, classes: [] }],

    complete,
    candidate: (wanted, informers) =>
      wanted.type === 'standalone' ? workerBoot({ ...base, management: informers }, wanted) : undefined,
    removeCandidate: () => Promise.resolve(),
    removeBootPools: () => Promise.resolve(),
    webIdentityToken: () => readFile(process.env.AWS_WEB_IDENTITY_TOKEN_FILE ?? `${WEB_IDENTITY_DIR}/token`, 'utf8'),
    lifecycle: () => ({ known: true, deleting: false, pausedUntil: 0 }),
    setFinalizer: () => Promise.resolve(),
    showsOwnership: () => true,
    karpenterHasAccess: () => true,
    withdrawAccess: () => Promise.resolve(),
    reconcilers: () => [],
  };
}
