import { canonical } from '../../core/base/json.ts';
import type { StandaloneConfig } from '../../core/contract/config.ts';
import { MACHINE_API_NAMESPACE } from '../../core/contract/names.ts';
import { PLACEMENT_FIELDS } from '../../core/contract/node-class.ts';
import { refreshAll } from '../../clients/kube/informer.ts';
import { MACHINE_SETS, NODE_CLASSES } from '../../clients/kube/resources.ts';
import { getBootSecret, PolledSecret } from '../boot/polled-secret.ts';
import { unreadable, readUserData, type BootSource } from '../boot/source.ts';
import type { Candidate, SessionBase } from '../context.ts';
import { toMachineSet, workerSettings, type WorkerSettings } from './machine-sets.ts';

/** Boot data and placement from the worker MachineSets. */
export function workerBoot(base: SessionBase, config: StandaloneConfig): Candidate {
  const { management } = base;
  const sets = management.watch(MACHINE_SETS, { namespace: MACHINE_API_NAMESPACE, trim: toMachineSet });
  const userData = new PolledSecret(base, (name) =>
    getBootSecret(management.client, MACHINE_API_NAMESPACE, name, 'userData'),
  );
  const settings = (): WorkerSettings | undefined => {
    const found = workerSettings(sets.all(), config);
    return 'status' in found ? undefined : found;
  };
  const source: BootSource = {
    async poll() {
      const name = settings()?.secret;
      return name ? userData.poll(name) : {};
    },
    read() {
      const found = workerSettings(sets.all(), config);
      if ('status' in found) return unreadable(sets) ?? { problem: found };
      const fetched = userData.read(found.secret);
      const remedy = `Check the Secret in ${MACHINE_API_NAMESPACE}.`;
      return fetched.unreadable ?? { ...readUserData(found.secret, fetched.secret, remedy), amis: found.amis };
    },
    async refresh() {
      const name = settings()?.secret;
      return (await Promise.all([refreshAll(sets), !name || userData.refresh(name)])).every(Boolean);
    },
    awaitedFor: () => undefined,
    isBehind: () => false,
    poolsGoingBack: () => [],
  };
  return {
    source,
    complete(manifest) {
      const { kind, spec = {} } = manifest;
      if (kind !== NODE_CLASSES.kind) return manifest;
      const missing = PLACEMENT_FIELDS.filter((field) => !spec[field] && !(field === 'instanceProfile' && spec.role));
      const placement = missing.length ? settings()?.placement : {};
      return (
        placement && {
          ...manifest,
          spec: canonical({ ...spec, ...Object.fromEntries(missing.map((field) => [field, placement[field]])) }),
        }
      );
    },
  };
}
