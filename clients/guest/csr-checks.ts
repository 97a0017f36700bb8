// Whether a certificate request is a Karpenter node's own. Each check gives the reason for a refusal, or undefined.
import { isIPv6, SocketAddress } from 'node:net';
import { HOUR_MS, SECOND_MS } from '../../core/base/clock.ts';
import { accountUser, clusterTag } from '../../core/contract/names.ts';
import type { KubeObject, ObjectCondition } from '../kube/resources.ts';
import type { Claim } from './objects.ts';
import { dropDomain, nameFault, listNodeNames, type NamedInstance } from './domains.ts';
import type { ParsedRequest } from './csr-request.ts';

const NODE_PREFIX = 'system:node:';
const NODES = 'system:nodes';
const MCO = 'openshift-machine-config-operator';
const BOOTSTRAPPER = accountUser(MCO, 'node-bootstrapper');
const BOOTSTRAPPER_GROUPS = ['system:serviceaccounts', `system:serviceaccounts:${MCO}`, 'system:authenticated'];
/** A client request has to be made in this window around the creation of its claim. */
const EARLIEST_MS = -10 * SECOND_MS;
const LATEST_MS = 2 * HOUR_MS;

export interface Csr extends KubeObject {
  spec: { request: string; signerName: string; username?: string; groups?: string[]; usages?: string[] };
  status?: { conditions?: ObjectCondition[] };
}

export type CsrType = 'client' | 'serving';

export interface Applicant {
  readonly csr: Csr;
  readonly type: CsrType;
  readonly node: string;
  readonly altNames: ParsedRequest['altNames'];
}

/** The type of a pending request from a node. A node's renewal of its client certificate is kube-controller-manager's. */
export function pendingType({ spec: { signerName, username }, status }: Csr): CsrType | undefined {
  if (status?.conditions?.length) return undefined;
  if (signerName === 'kubernetes.io/kube-apiserver-client-kubelet' && username === BOOTSTRAPPER) return 'client';
  return signerName === 'kubernetes.io/kubelet-serving' && username?.startsWith(NODE_PREFIX) ? 'serving' : undefined;
}

const sameSet = (a: readonly string[], b: readonly string[]): boolean =>
  a.every((each) => b.includes(each)) && b.every((each) => a.includes(each));

function requesterFault(type: CsrType, groups: readonly string[]): string | undefined {
  const right =
    type === 'client'
      ? sameSet(groups, BOOTSTRAPPER_GROUPS)
      : [NODES, 'system:authenticated'].every((group) => groups.includes(group));
  return right ? undefined : "the requester's groups are wrong";
}

function subjectFault(
  type: CsrType,
  username: string | undefined,
  { commonNames, organizations }: ParsedRequest,
): string | undefined {
  const [name = ''] = commonNames;
  if (commonNames.length !== 1 || !name.startsWith(NODE_PREFIX) || name === NODE_PREFIX)
    return "the common name is not a node's";
  if (type === 'serving' && name !== username) return "the common name is not the requester's";
  if (organizations.length !== 1 || organizations[0] !== NODES) return `the organization is not ${NODES} alone`;
  return undefined;
}

function usagesFault(type: CsrType, usages: readonly string[]): string | undefined {
  const required = ['digital signature', type === 'client' ? 'client auth' : 'server auth'];
  return sameSet(
    usages.filter((usage) => usage !== 'key encipherment'),
    required,
  )
    ? undefined
    : 'the usages are wrong';
}

function altNamesFault(type: CsrType, { altNames }: ParsedRequest): string | undefined {
  if (type === 'client') return altNames.length ? 'a client request has alternative names' : undefined;
  if (!altNames.length) return 'a serving request has no alternative names';
  const plain = altNames.every((each) => each.type === 'dns' || each.type === 'ip');
  return plain ? undefined : 'an alternative name is neither a DNS name nor an address';
}

/** The checks that need nothing but the request. Gives who is asking, or the reason for a refusal. */
export function checkRequest(csr: Csr, request: ParsedRequest): Applicant | string {
  const type = pendingType(csr);
  if (!type) return 'it is not a pending request from a node';
  const { username, groups = [], usages = [] } = csr.spec;
  const fault =
    requesterFault(type, groups) ??
    subjectFault(type, username, request) ??
    usagesFault(type, usages) ??
    altNamesFault(type, request);
  const [name = ''] = request.commonNames;
  return fault ?? { csr, type, altNames: request.altNames, node: name.slice(NODE_PREFIX.length) };
}

/** One spelling for each IPv6 address. */
const normalAddress = (text: string): string =>
  isIPv6(text) ? new SocketAddress({ address: text, family: 'ipv6' }).address : text;

function clientFault({ csr }: Applicant, claim: Claim, nodeExists: boolean): string | undefined {
  if (claim.node) return 'the claim has a node already';
  if (nodeExists) return 'the node exists already';
  const age = Date.parse(csr.metadata.creationTimestamp ?? '') - Date.parse(claim.metadata.creationTimestamp ?? '');
  return age >= EARLIEST_MS && age <= LATEST_MS
    ? undefined
    : 'the request was not made within two hours after the claim';
}

function servingFault({ node, altNames }: Applicant, claim: Claim, instance: NamedInstance): string | undefined {
  if (claim.node !== node) return 'the claim is not linked to this node';
  const addresses = instance.addresses.map(normalAddress);
  const allOwn = altNames.every(({ type, value }) =>
    type === 'dns'
      ? [...instance.dnsNames, ...listNodeNames(instance)].includes(value)
      : addresses.includes(normalAddress(value)),
  );
  return allOwn ? undefined : "an alternative name is not the instance's";
}

/** The checks against the claim and the instance that the request says it comes from. */
export function checkAgainstInstance(
  applicant: Applicant,
  claim: Claim,
  instance: NamedInstance,
  cluster: { infraID: string; nodeExists: boolean },
): string | undefined {
  const misnamed =
    instance.id === claim.instance ? nameFault(instance, applicant.node) : "the name is not the instance's";
  if (misnamed) return misnamed;
  if (instance.tags[clusterTag(cluster.infraID)] !== 'owned') return 'the instance is not tagged for this cluster';
  if (!['pending', 'running'].includes(instance.state)) return 'the instance is not running';
  return applicant.type === 'client'
    ? clientFault(applicant, claim, cluster.nodeExists)
    : servingFault(applicant, claim, instance);
}

/**
 * The claim that a request belongs to, with the check that it fails, if any. Undefined if it belongs to none: a client
 * request whose name no claim's instance has is an ordinary worker's, and is not ours to refuse.
 */
export function matchToClaim(
  applicant: Applicant,
  claims: readonly Claim[],
  instances: ReadonlyMap<string, NamedInstance>,
  cluster: { infraID: string; nodeExists: boolean },
): { claim: Claim; refusal?: string } | undefined {
  const results = claims.flatMap((claim) => {
    const instance = instances.get(claim.instance ?? '');
    const isNamed =
      applicant.type === 'client'
        ? dropDomain(instance?.privateDnsName) === dropDomain(applicant.node)
        : claim.node === applicant.node;
    return instance && isNamed ? [{ claim, refusal: checkAgainstInstance(applicant, claim, instance, cluster) }] : [];
  });
  return results.find(({ refusal }) => !refusal) ?? results[0];
}

/** More recent requests than the cluster could account for mean that something is wrong. */
export function isFlood(pending: readonly Csr[], machines: number, now: number): boolean {
  return (
    pending.filter(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? '') < 3_600_000).length >
    machines + 100
  );
}

/**
 * The node that a request says it comes from, found without parsing it. This only picks requests out of a flood: nothing
 * is approved on its word.
 */
export function claimedNode({ spec: { username = '', request } }: Csr): string | undefined {
  if (username.startsWith(NODE_PREFIX)) return username.slice(NODE_PREFIX.length);
  const pem = Buffer.from(request, 'base64').toString();
  const der = Buffer.from(pem.replace(/-----[A-Z ]+-----/g, ''), 'base64');
  const start = der.indexOf(NODE_PREFIX);
  // In DER, the byte before a text of under 128 bytes is its length.
  return start < 1 ? undefined : der.toString('latin1', start + NODE_PREFIX.length, start + der.readUInt8(start - 1));
}
