// A kubelet names its node `<host>.<domain>`. The domain is EC2's own, unless the VPC's DHCP options give another.
import type { Ec2, Instance } from '../aws/ec2.ts';
import { groupBy } from '../../core/base/collections.ts';
import { describeError } from '../../core/base/errors.ts';

export interface NamedInstance extends Instance {
  /** Those of its VPC. They are asked for only if a request has another name than EC2's. */
  readonly domains?: readonly string[];
  readonly domainsError?: string;
}

export const dropDomain = (name = ''): string => name.split('.', 1).join();

/** The names that an instance's node may have. */
export const listNodeNames = ({ privateDnsName, domains = [] }: NamedInstance): string[] =>
  privateDnsName ? [privateDnsName, ...domains.map((domain) => `${dropDomain(privateDnsName)}.${domain}`)] : [];

export function nameFault(instance: NamedInstance, node: string): string | undefined {
  if (listNodeNames(instance).includes(node)) return undefined;
  if (dropDomain(node) !== dropDomain(instance.privateDnsName)) return "the name is not the instance's";
  if (!instance.domainsError) return "the name's domain is neither EC2's nor in the DHCP options of the instance's VPC";
  return `the name has a domain of its own, and the VPC's cannot be read. Give the role the policy that aws iam prints now. ${instance.domainsError}`;
}

/** Adds the domains to those instances in whose name, but another domain, one of these nodes asks. */
export async function withDomains(
  ec2: Pick<Ec2, 'listDomains'>,
  instances: Iterable<Instance>,
  nodes: readonly string[],
): Promise<Map<string, NamedInstance>> {
  const byHost = groupBy(nodes, dropDomain);
  const byVpc = new Map<string, Pick<NamedInstance, 'domains' | 'domainsError'>>();
  const named = new Map<string, NamedInstance>();
  for (const instance of instances) {
    const { id, vpc = '', privateDnsName } = instance;
    const differs = byHost.get(dropDomain(privateDnsName))?.some((node) => node !== privateDnsName);
    if (differs && !byVpc.has(vpc))
      byVpc.set(
        vpc,
        await ec2.listDomains(vpc).then(
          (domains) => ({ domains }),
          (error: unknown) => ({ domainsError: describeError(error) }),
        ),
      );
    named.set(id, { ...instance, ...byVpc.get(vpc) });
  }
  return named;
}
