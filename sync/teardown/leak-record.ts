// Records leaked instances where that outlasts the cluster's namespace, with an alert that needs no running agent.
import { isoTime } from '../../core/base/clock.ts';
import { describeError } from '../../core/base/errors.ts';
import { prettyJson } from '../../core/base/json.ts';
import { leakRuleName, type Leak } from '../../core/contract/leaks.ts';
import { LABELS, NAMES, PRODUCT } from '../../core/contract/names.ts';
import { CONFIG_MAPS, PROMETHEUS_RULES, within } from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import type { Verdict } from '../verdict.ts';

function alertRule({ cluster, region }: Leak, infraID: string): object {
  const rule = {
    alert: 'HcpKarpenterInstancesLeaked',
    expr: 'vector(1)',
    labels: { severity: 'critical', hosted_cluster: cluster, infra_id: infraID },
    annotations: {
      summary: `The deleted cluster ${cluster} may have left EC2 instances running in ${region}.`,
      description: `The ConfigMap ${NAMES.leaks} beside this rule names them. Terminate them, and delete this rule.`,
    },
  };
  return { groups: [{ name: PRODUCT, rules: [rule] }] };
}

/** A failure is only logged: nothing may hold a deletion up for good. */
export async function recordLeak(
  { config, management: { client }, clock, log }: Context,
  instances: string[],
  { message }: Verdict,
): Promise<void> {
  const { cluster, infraID, region, monitoring } = config();
  const [namespace] = cluster.split('/');
  const leak: Leak = { format: 1, cluster, region, at: isoTime(clock.now()), instances, message };
  const labels = { [LABELS.managedBy]: PRODUCT };
  const record = { metadata: { name: NAMES.leaks, labels }, data: { [infraID]: prettyJson(leak) } };
  const rule = { metadata: { name: leakRuleName(infraID), labels }, spec: alertRule(leak, infraID) };
  const writes = [
    // Each cluster is a field manager of its own, so that it leaves the keys of the others alone.
    client.apply(within(namespace, CONFIG_MAPS), record, { manager: `${PRODUCT}-${infraID}` }),
    ...(monitoring ? [client.apply(within(namespace, PROMETHEUS_RULES), rule)] : []),
  ];
  await Promise.all(
    writes.map((write) =>
      write.catch((error: unknown) => log.error({ detail: describeError(error) }, 'cannot record a leak')),
    ),
  );
}
