// Whether a certificate request is a Karpenter node's own. Each check gives the reason for a refusal, or undefined.
import { isIPv6, SocketAddress } from 'node:net';
import type { Instance } from '../../aws/ec2.ts';
import { accountUser, clusterTag } from '../../contract/names.ts';
import type { KubeObject } from '../../kube/resources.ts';
import type { Claim } from '../guest.ts';
import type { Request } from './request.ts';

const NODE_PREFIX = 'system:node:';
const NODES = 'system:nodes';
const MCO = 'openshift-machine-config-operator';
const BOOTSTRAPPER = accountUser(MCO, 'node-bootstrapper');
const BOOTSTRAPPER_GROUPS = ['system:serviceaccounts', `system:serviceaccounts:${MCO}`, 'system:authenticated'];
const [EARLIEST_MS, LATEST_MS] = [-10_000, 2 * 3_600_000];

export interface Csr extends KubeObject {
  spec: { request: string; signerName: string; username?: string; groups?: string[]; usages?: string[] };
  status?: { conditions?: unknown[] };
}

export type CsrType = 'client' | 'serving';

export interface Applicant {
  readonly csr: Csr;
  readonly type: CsrType;
  readonly node: string;
  readonly altNames: Request['altNames'];
}

/** The type of a pending request from a node. A node's renewal of its client certificate is kube-controller-manager's. */
export function pendingType({ spec: { signerName, username }, status }: Csr): CsrType | undefined {
  if (status?.conditions?.length) return undefined;
  if (signerName === 'kubernetes.io/kube-apiserver-client-kubelet' && username === BOOTSTRAPPER) return 'client';
  return signerName === 'kubernetes.io/kubelet-serving' && username?.startsWith(NODE_PREFIX) ? 'serving' : undefined;
}

const sameSet = (a: readonly string[], b: readonly string[]): boolean =>
  a.every((each) => b.includes(each)) && b.every((each) => a.includes(each));
const firstFault = (...checks: [holds: boolean, fault: string][]): string | undefined =>
  checks.find(([holds]) => !holds)?.[1];

/** The checks that need nothing but the request. */
export function admit(csr: Csr, request: Request): Applicant | string {
  const type = pendingType(csr);
  if (!type) return 'it is not a pending request from a node';
  const { username, groups = [], usages = [] } = csr.spec;
  const { commonNames, organizations, altNames } = request;
  const [name = ''] = commonNames;
  const client = type === 'client';
  const fault = firstFault(
    [
      client
        ? sameSet(groups, BOOTSTRAPPER_GROUPS)
        : [NODES, 'system:authenticated'].every((group) => groups.includes(group)),
      "the requester's groups are wrong",
    ],
    [
      commonNames.length === 1 && name.startsWith(NODE_PREFIX) && name !== NODE_PREFIX,
      "the common name is not a node's",
    ],
    [client || name === username, "the common name is not the requester's"],
    [organizations.length === 1 && organizations[0] === NODES, `the organization is not ${NODES} alone`],
    [
      sameSet(
        usages.filter((usage) => usage !== 'key encipherment'),
        ['digital signature', client ? 'client auth' : 'server auth'],
      ),
      'the usages are wrong',
    ],
    [!client || !altNames.length, 'a client request has alternative names'],
    [client || altNames.length > 0, 'a serving request has no alternative names'],
    [
      altNames.every((each) => each.type === 'dns' || each.type === 'ip'),
      'an alternative name is neither a DNS name nor an address',
    ],
  );
  return fault ?? { csr, type, altNames, node: name.slice(NODE_PREFIX.length) };
}

const address = (text: string): string =>
  isIPv6(text) ? new SocketAddress({ address: text, family: 'ipv6' }).address : text;

/** The checks against the claim and the instance that the request says it comes from. */
export function vouch(
  { csr, type, node, altNames }: Applicant,
  claim: Claim,
  instance: Instance,
  cluster: { infraID: string; nodeExists: boolean },
): string | undefined {
  const age = Date.parse(csr.metadata.creationTimestamp ?? '') - Date.parse(claim.metadata.creationTimestamp ?? '');
  const owns = ({ type: kind, value }: Applicant['altNames'][number]): boolean =>
    kind === 'dns' ? instance.dnsNames.includes(value) : instance.addresses.map(address).includes(address(value));
  const client = type === 'client';
  return firstFault(
    [instance.id === claim.instance && instance.privateDnsName === node, "the name is not the instance's"],
    [instance.tags[clusterTag(cluster.infraID)] === 'owned', 'the instance is not tagged for this cluster'],
    [['pending', 'running'].includes(instance.state), 'the instance is not running'],
    [
      client ? !claim.node : claim.node === node,
      client ? 'the claim has a node already' : 'the claim is not linked to this node',
    ],
    [!client || !cluster.nodeExists, 'the node exists already'],
    [!client || (age >= EARLIEST_MS && age <= LATEST_MS), 'the request was not made within two hours after the claim'],
    [altNames.every(owns), "an alternative name is not the instance's"],
  );
}

/** More recent requests than the cluster could account for mean that something is wrong. */
export function isFlood(pending: readonly Csr[], machines: number, now: number): boolean {
  return (
    pending.filter(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? '') < 3_600_000).length >
    machines + 100
  );
}
