// The one file of a cluster's directory that a rollout writes into. It is rendered with an empty ConfigMap. A rollout puts
// its orders into that, and adds the objects of a probe or a drain. The revision stays, since none of it is the fleet's.
import { isManifest, type Manifest } from '../../../core/base/manifest.ts';
import { Failure } from '../../../core/base/errors.ts';
import { readYaml, toYaml } from '../../../core/base/yaml.ts';
import { DRAIN_POLICY, DRAIN_WEBHOOK, drainPolicy } from '../../../core/contract/drain-policy.ts';
import { lastStop, type LedgerEntry } from '../../../core/contract/ledger.ts';
import { ROLLOUT_FILE, type Orders } from '../../../core/contract/orders.ts';

export function readOrders(entry?: LedgerEntry): Orders | undefined {
  if (!entry) return undefined;
  const { phase } = entry.progress;
  if (phase === 'draining') return { drain: 'true' };
  if (phase === 'returning') return { rollback: lastStop(entry).revision };
  const { build, revision } = lastStop(entry);
  return entry.wish?.isUrgent && entry.wish.build <= build && phase !== 'settled' ? { urgent: revision } : undefined;
}

/** On a standalone cluster the agent may not write policies. `access` is the text of the file that has the rendered ones. */
export function drainObjects(access = ''): Manifest[] {
  return access.includes(`name: ${DRAIN_POLICY}\n`) ? drainPolicy(true, `${DRAIN_POLICY}-rollout`) : [DRAIN_WEBHOOK];
}

/** The objects that a rollout has added to the file. */
export const readAddedObjects = (text = ''): Manifest[] => (readYaml(text) ?? []).slice(1).filter(isManifest);

/** `text` is the file as it is, with or without what a rollout has added. */
export function writeRolloutFile(text: string, orders?: Orders, objects: readonly Manifest[] = []): string {
  const [configMap] = readYaml(text) ?? [];
  if (!isManifest(configMap)) throw new Failure(`A cluster's ${ROLLOUT_FILE} on the branch is damaged. Restore it.`);
  return toYaml([{ ...configMap, data: orders }, ...objects]);
}
