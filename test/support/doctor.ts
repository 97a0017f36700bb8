// A cluster for which every link of the chain holds, and what `doctor` says of it.
import { newVpc, privateTags } from './aws.ts';
import { cliJson } from './fleet.ts';

/** Gives the cluster the subnet and the security group that its default class selects, unless it has them. */
export async function provideNetwork(cluster) {
  cluster.vpc ??= await newVpc();
  cluster.subnet ??= await cluster.vpc.subnet(privateTags(cluster.infraID));
  cluster.group ??= await cluster.vpc.group(`${cluster.infraID}-default-sg`);
}

export const doctorArgs = (cluster) => ['doctor', cluster.fleetDir, '--kubeconfig', cluster.management.kubeconfig()];

export async function runDoctor(cluster, env) {
  const { code, clusters } = await cliJson(doctorArgs(cluster), { env });
  const having = (result) => clusters[0].links.filter((each) => each.result === result);
  const names = (result) => having(result).map(({ link }) => link);
  return { code, failed: having('fail'), warned: names('warn'), unchecked: names('unchecked'), passed: names('pass') };
}

/** The row of `status` for this cluster, and the exit code. */
export async function runStatus(cluster, ...flags) {
  const args = ['status', '--kubeconfig', cluster.management.kubeconfig(), '-l', cluster.id, ...flags];
  const { code, clusters } = await cliJson(args);
  return { code, ...clusters[0] };
}
