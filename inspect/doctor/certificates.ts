// The pending certificate requests of Karpenter's nodes, each with the check that it fails.
import { inParallel } from '../../core/base/parallel.ts';
import { count, listSome } from '../../core/base/text.ts';
import { CSRS, NODES } from '../../clients/kube/resources.ts';
import { checkRequest, claimedNode, matchToClaim, pendingType, type Csr } from '../../clients/guest/csr-checks.ts';
import { dropDomain, withDomains, type NamedInstance } from '../../clients/guest/domains.ts';
import { parseRequest } from '../../clients/guest/csr-request.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import type { ClusterSnapshot } from './cluster-snapshot.ts';
import { fail, pass, type Link } from './link.ts';

/** A flood is not worth listing. */
const MAX_EXAMINED = 20;

async function diagnose(
  snapshot: ClusterSnapshot,
  csr: Csr,
  claims: readonly Claim[],
  instances: ReadonlyMap<string, NamedInstance>,
): Promise<string> {
  const request = await parseRequest(csr.spec.request);
  const applicant = typeof request === 'string' ? request : checkRequest(csr, request);
  if (typeof applicant === 'string') return applicant;
  const nodeExists = !!(await (await snapshot.guest()).get(NODES, applicant.node));
  const match = matchToClaim(applicant, claims, instances, { infraID: snapshot.cluster.infraID, nodeExists });
  if (!match) return "EC2 does not have the claim's instance";
  return match.refusal ?? 'it passes every check, and the agent has not approved it yet';
}

export const certificates: Link = async (snapshot) => {
  const pending = (await (await snapshot.guest()).list<Csr>(CSRS)).filter(pendingType);
  if (!pending.length) return pass('No node request is pending.');
  const claims = await snapshot.claims();
  const asking = new Set(pending.map(claimedNode));
  const ids = claims.flatMap(({ node, instance }) => (instance && (!node || asking.has(node)) ? [instance] : []));
  const instances = ids.length ? await (await snapshot.ec2()).instances({ 'instance-id': ids }) : [];
  const names = new Set(
    [...claims.map(({ node }) => node), ...instances.map(({ privateDnsName }) => privateDnsName)]
      .filter(Boolean)
      .map(dropDomain),
  );
  const ours = pending.filter((csr) => names.has(dropDomain(claimedNode(csr))));
  if (!ours.length) return pass(`${count(pending.length, 'pending request')}, none from Karpenter's nodes.`);
  const byId = await withDomains(
    await snapshot.ec2(),
    instances,
    ours.flatMap((csr) => claimedNode(csr) ?? []),
  );
  const diagnoses = await inParallel(
    ours.slice(0, MAX_EXAMINED),
    4,
    async (csr) => `${csr.metadata.name} (${await diagnose(snapshot, csr, claims, byId)})`,
  );
  return fail(
    `Pending for Karpenter's nodes: ${listSome(diagnoses)}.`,
    'If the node is genuine, mend what the check names, or delete its NodeClaim.',
  );
};
