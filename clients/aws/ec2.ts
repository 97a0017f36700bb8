// The EC2 calls that we make. They select by filter, since one unknown id in a list of ids fails the whole call.
import { chunk } from 'es-toolkit';
import {
  CreateTagsCommand,
  DescribeDhcpOptionsCommand,
  DescribeVpcsCommand,
  DescribeImagesCommand,
  DescribeInstancesCommand,
  DescribeSecurityGroupsCommand,
  DescribeSubnetsCommand,
  EC2Client,
  TerminateInstancesCommand,
  type EC2ClientConfig,
  type Filter,
  type Instance as SdkInstance,
  type Tag,
} from '@aws-sdk/client-ec2';
import { fromWebToken } from '@aws-sdk/credential-provider-web-identity';
import { Failure, describeError } from '../../core/base/errors.ts';
import { proxyAgentFor } from '../../core/base/http.ts';
import type { StringMap } from '../../core/base/json.ts';
import { clusterTag, PRODUCT } from '../../core/contract/names.ts';
import { NODE_POOL_LABEL } from '../../core/karpenter/names.ts';

const MAX_FILTER_VALUES = 200;

export interface Tagged {
  readonly id: string;
  readonly vpc?: string;
  readonly tags: StringMap;
}

export interface Instance extends Tagged {
  readonly state: string;
  readonly privateDnsName?: string;
  readonly dnsNames: string[];
  readonly addresses: string[];
}

export interface Image {
  readonly id: string;
  readonly architecture?: string;
  readonly state?: string;
}

export type Filters = Record<string, readonly string[]>;

export interface WebIdentity {
  readonly roleARN: string;
  readonly token: () => Promise<string>;
}

export class AwsFailure extends Failure {
  constructor(
    action: string,
    readonly kind: 'credentials' | 'denied' | 'other',
    cause: unknown,
  ) {
    const remedy = {
      credentials: 'Set AWS_PROFILE, or log in to AWS.',
      denied: 'Check the identity and its permissions.',
      other: 'Check the network and the region.',
    }[kind];
    // Cut off the parts that differ in each request, so that a lasting failure does not rewrite the status every time.
    const text = describeError(cause)
      .split(/\n| Encoded authorization/)[0]
      ?.replace(/\.$/, '');
    super(
      `AWS ${action} failed: ${cause instanceof Error && cause.name !== 'Error' ? `${cause.name}: ` : ''}${text}. ${remedy}`,
      { cause },
    );
  }
}

function classifyFailure(error: unknown): AwsFailure['kind'] {
  const name = error instanceof Error ? error.name : '';
  if (name === 'CredentialsProviderError') return 'credentials';
  return /Unauthorized|AccessDenied|AuthFailure|IdentityToken|IDPRejected|ExpiredToken/.test(name) ? 'denied' : 'other';
}

async function attempt<T>(action: string, call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new AwsFailure(action, classifyFailure(error), error);
  }
}

const present = (values: (string | undefined)[]): string[] => [
  ...new Set(values.filter((value): value is string => !!value)),
];
const toTagMap = (tags: Tag[] = []): StringMap =>
  Object.fromEntries(tags.map(({ Key = '', Value = '' }) => [Key, Value]));

function toInstance(found: SdkInstance): Instance {
  const interfaces = found.NetworkInterfaces ?? [];
  const secondary = interfaces.flatMap((each) => each.PrivateIpAddresses ?? []);
  const ipv6 = interfaces.flatMap((each) => each.Ipv6Addresses ?? []).map((each) => each.Ipv6Address);
  return {
    id: found.InstanceId ?? '',
    vpc: found.VpcId,
    tags: toTagMap(found.Tags),
    state: found.State?.Name ?? '',
    privateDnsName: found.PrivateDnsName,
    dnsNames: present([found.PrivateDnsName, found.PublicDnsName, ...secondary.map((each) => each.PrivateDnsName)]),
    addresses: present([
      found.PrivateIpAddress,
      found.PublicIpAddress,
      ...secondary.map((each) => each.PrivateIpAddress),
      ...ipv6,
    ]),
  };
}

function transport(service: string, region: string): Pick<EC2ClientConfig, 'region' | 'requestHandler'> {
  const agent = proxyAgentFor(
    process.env[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] ??
      process.env.AWS_ENDPOINT_URL ??
      `https://${service}.${region}.amazonaws.com`,
  );
  return {
    region,
    requestHandler: {
      connectionTimeout: 5000,
      requestTimeout: 15_000,
      throwOnRequestTimeout: true,
      ...(agent && { httpAgent: agent, httpsAgent: agent }),
    },
  };
}

export class Ec2 {
  readonly #client: EC2Client;

  /** Without an identity it uses the caller's own credentials, and waits out throttling. With one, the caller retries. */
  constructor(region: string, identity?: WebIdentity) {
    const credentials: EC2ClientConfig['credentials'] =
      identity &&
      (async () => {
        const webIdentityToken = await identity.token();
        const clientConfig = { ...transport('sts', region), maxAttempts: 1 };
        return attempt(
          'AssumeRoleWithWebIdentity',
          fromWebToken({ roleArn: identity.roleARN, roleSessionName: PRODUCT, webIdentityToken, clientConfig }),
        );
      });
    this.#client = new EC2Client({ ...transport('ec2', region), credentials, maxAttempts: identity ? 1 : 8 });
  }

  /** Gets credentials, and so shows whether the role can be assumed. */
  async authenticate(): Promise<void> {
    await attempt('sign-in', () => this.#client.config.credentials());
  }

  images(ids: readonly string[]): Promise<Image[]> {
    return this.#describe('DescribeImages', { 'image-id': ids }, async (input) => {
      const { Images = [], NextToken } = await this.#client.send(
        new DescribeImagesCommand({ ...input, IncludeDeprecated: true }),
      );
      return [
        Images.map(({ ImageId = '', Architecture, State }) => ({
          id: ImageId,
          architecture: Architecture,
          state: State,
        })),
        NextToken,
      ];
    });
  }

  instances(filters: Filters): Promise<Instance[]> {
    return this.#describe('DescribeInstances', filters, async (input) => {
      const { Reservations = [], NextToken } = await this.#client.send(
        new DescribeInstancesCommand({ ...input, MaxResults: 1000 }),
      );
      return [Reservations.flatMap((each) => each.Instances ?? []).map(toInstance), NextToken];
    });
  }

  /** The instances that a cluster's Karpenter launched, and that still cost money. The cluster tag alone would match ordinary workers. */
  karpenterInstances(infraID: string): Promise<Instance[]> {
    return this.instances({
      [`tag:${clusterTag(infraID)}`]: ['owned'],
      'tag-key': [NODE_POOL_LABEL],
      'instance-state-name': ['pending', 'running', 'stopping', 'stopped'],
    });
  }

  async terminate(id: string): Promise<void> {
    await attempt('TerminateInstances', () => this.#client.send(new TerminateInstancesCommand({ InstanceIds: [id] })));
  }

  /** The domains that a VPC's DHCP options give its instances. A kubelet takes its node's name from those. */
  async listDomains(vpc: string): Promise<string[]> {
    const ids = await this.#describe('DescribeVpcs', { 'vpc-id': [vpc] }, async (input) => {
      const { Vpcs = [], NextToken } = await this.#client.send(new DescribeVpcsCommand(input));
      return [Vpcs.flatMap(({ DhcpOptionsId }) => DhcpOptionsId ?? []), NextToken];
    });
    const values = await this.#describe('DescribeDhcpOptions', { 'dhcp-options-id': ids }, async (input) => {
      const { DhcpOptions = [], NextToken } = await this.#client.send(new DescribeDhcpOptionsCommand(input));
      const settings = DhcpOptions.flatMap((each) => each.DhcpConfigurations ?? []).filter(
        ({ Key }) => Key === 'domain-name',
      );
      return [settings.flatMap(({ Values = [] }) => Values.map(({ Value = '' }) => Value)), NextToken];
    });
    return present(
      values.flatMap((value) => value.toLowerCase().split(/\s+/)).map((domain) => domain.replace(/\.$/, '')),
    );
  }

  subnets(filters: Filters): Promise<Tagged[]> {
    return this.#describe('DescribeSubnets', filters, async (input) => {
      const { Subnets = [], NextToken } = await this.#client.send(
        new DescribeSubnetsCommand({ ...input, MaxResults: 1000 }),
      );
      return [
        Subnets.map(({ SubnetId = '', VpcId, Tags }) => ({ id: SubnetId, vpc: VpcId, tags: toTagMap(Tags) })),
        NextToken,
      ];
    });
  }

  securityGroups(filters: Filters): Promise<Tagged[]> {
    return this.#describe('DescribeSecurityGroups', filters, async (input) => {
      const { SecurityGroups = [], NextToken } = await this.#client.send(
        new DescribeSecurityGroupsCommand({ ...input, MaxResults: 1000 }),
      );
      return [
        SecurityGroups.map(({ GroupId = '', VpcId, Tags }) => ({ id: GroupId, vpc: VpcId, tags: toTagMap(Tags) })),
        NextToken,
      ];
    });
  }

  /** HyperShift gives the group this Name tag, and the same name. */
  async defaultSecurityGroups(infraID: string): Promise<Tagged[]> {
    const name = [`${infraID}-default-sg`];
    const tagged = await this.securityGroups({ 'tag:Name': name });
    return tagged.length ? tagged : this.securityGroups({ 'group-name': name });
  }

  async tag(ids: readonly string[], Key: string, Value: string): Promise<void> {
    for (const Resources of chunk(ids, 1000))
      await attempt('CreateTags', () =>
        this.#client.send(new CreateTagsCommand({ Resources, Tags: [{ Key, Value }] })),
      );
  }

  /** Follows pages, and splits the first filter's values over as many calls as they need. */
  async #describe<T>(
    action: string,
    filters: Filters,
    page: (input: { Filters: Filter[]; NextToken?: string }) => Promise<[T[], string | undefined]>,
  ): Promise<T[]> {
    const [first, ...rest] = Object.entries(filters).map(([Name, values]) => ({ Name, Values: [...values] }));
    const found: T[] = [];
    for (const Values of chunk(first?.Values ?? [], MAX_FILTER_VALUES - rest.flatMap((each) => each.Values).length)) {
      let NextToken: string | undefined;
      do {
        const [items, next] = await attempt(action, () =>
          page({ Filters: [{ Name: first?.Name, Values }, ...rest], NextToken }),
        );
        found.push(...items);
        NextToken = next;
      } while (NextToken);
    }
    return found;
  }
}

/** Why an image cannot boot this architecture, if it cannot. */
export function imageFault(
  id: string,
  architecture: string,
  images: readonly Image[],
): { reason: 'AMINotFound' | 'AMIWrongArchitecture'; message: string } | undefined {
  const image = images.find((each) => each.id === id);
  if (!image || (image.state ?? 'available') !== 'available')
    return { reason: 'AMINotFound', message: `EC2 has no available image ${id}.` };
  if (image.architecture === (architecture === 'amd64' ? 'x86_64' : architecture)) return undefined;
  return {
    reason: 'AMIWrongArchitecture',
    message: `The image ${id} is for ${image.architecture}, and is named for ${architecture}.`,
  };
}
