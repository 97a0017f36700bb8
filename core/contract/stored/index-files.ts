// What the index of a cluster's directory left out before it recorded the edition.
import { valueAt } from '../../base/json.ts';
import type { Manifest } from '../../base/manifest.ts';

/** There were two editions then. The second gives the default class OpenShift's reservations. */
export const inferEdition = (defaultClass?: Manifest): number =>
  valueAt(defaultClass, ['spec', 'kubelet', 'kubeReserved', 'ephemeral-storage']) === '0' ? 2 : 1;
