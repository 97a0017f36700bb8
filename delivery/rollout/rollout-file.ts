// The one file of a cluster's directory that a rollout writes into. It is rendered with an empty ConfigMap. A rollout puts
// its orders into that, and adds the objects of a probe or a drain. The revision stays, since none of it is the fleet's.
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { Failure } from '../../core/base/errors.ts';
import { readYaml, toYaml } from '../../core/base/yaml.ts';
import { DRAIN_POLICY, DRAIN_WEBHOOK, drainPolicy } from '../../core/contract/drain-policy.ts';
import type { Ledger } from '../../core/contract/ledger.ts';
import { ROLLOUT_FILE, type Orders } from '../../core/contract/orders.ts';

export function readOrders({ clusters }: Ledger, key: string): Orders | undefined {
  const { phase, tried } = clusters[key] ?? {};
  if (phase === 'draining') return { drain: 'true' };
  if (phase === 'returning') return { rollback: tried?.revision };
  return phase && tried?.urgent ? { urgent: tried.revision } : undefined;
}

/** On a standalone cluster the agent may not write policies. `access` is the text of the file that has the rendered ones. */
export function drainObjects(access = ''): Manifest[] {
  return access.includes(`name: ${DRAIN_POLICY}\n`) ? drainPolicy(true, `${DRAIN_POLICY}-rollout`) : [DRAIN_WEBHOOK];
}

/** `text` is the file as it is, with or without what a rollout has added. */
export function writeRolloutFile(text: string, orders?: Orders, objects: readonly Manifest[] = []): string {
  const [configMap] = readYaml(text) ?? [];
  if (!isManifest(configMap)) throw new Failure(`A cluster's ${ROLLOUT_FILE} on the branch is damaged. Restore it.`);
  return toYaml([{ ...configMap, data: orders }, ...objects]);
}
