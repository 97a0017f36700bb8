// The record of instances that a deleted cluster has left running. It lies in the HostedCluster's namespace, since the
// control plane's goes with the cluster. The ConfigMap has one key for each infraID.
import * as z from 'zod/mini';
import { parseJson, type StringMap } from '../base/json.ts';
import { oneLine } from '../base/text.ts';
import { fitName, NAMES } from './names.ts';

const leakSchema = z.object({
  format: z.literal(1),
  cluster: z.string(),
  region: z.string(),
  at: z.string(),
  /** Empty if EC2 could not be asked, and no claim was known. */
  instances: z.array(z.string()),
  message: z.string(),
});

export type Leak = z.infer<typeof leakSchema>;

/** The PrometheusRule whose alert fires until someone deletes it. */
export const leakRuleName = (infraID: string): string => fitName(`${NAMES.leaks}-${infraID.toLowerCase()}`, '', 253);

/** Each record of the ConfigMap, as a message that also says what to do. */
export function describeLeaks(
  namespace: string,
  data: StringMap = {},
): { cluster: string; message: string; remedy: string }[] {
  return Object.entries(data).flatMap(([infraID, text]) => {
    const leak = leakSchema.safeParse(parseJson(text)).data;
    if (!leak) return [];
    const remedy = `Terminate them in ${leak.region}. Then, in the namespace ${namespace}, remove the key ${infraID} from the ConfigMap ${NAMES.leaks}, and delete the PrometheusRule ${leakRuleName(infraID)}.`;
    return [
      { cluster: oneLine(leak.cluster, 320), message: oneLine(leak.message, 5000), remedy: oneLine(remedy, 1000) },
    ];
  });
}
