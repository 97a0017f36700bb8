// The chain from Git to a running node, link by link.
import { Failure, messageOf } from '../../base/errors.ts';
import { valueAt } from '../../base/json.ts';
import { count, listSome } from '../../base/text.ts';
import { BUILT_IN_DEPLOYMENTS, NAMES } from '../../contract/names.ts';
import { ApiError } from '../../kube/client.ts';
import { CRDS, CSRS } from '../../kube/resources.ts';
import { pendingType, type Csr } from '../../sync/csr/checks.ts';
import { parseRequest } from '../../sync/csr/request.ts';
import { amiExists, instancesClaimed, roleAssumable, selectorsMatch } from './aws-links.ts';
import type { ClusterSnapshot } from './cluster-snapshot.ts';
import { fail, pass, type Expected, type Finding, type Link, type Result } from './link.ts';
import { synced } from './synced.ts';

async function condition(snapshot: ClusterSnapshot, type: string): Promise<Result> {
  const found = (await snapshot.status()).conditions.find((each) => each.type === type);
  if (!found || found.status === 'Unknown') throw new Failure(found?.message ?? 'The agent does not report on it.');
  return found.status === 'True' ? pass(found.message) : fail(found.message, found.remedy);
}

const running =
  (name: string): Link =>
  async (snapshot) =>
    (await snapshot.deployment(name))?.status?.availableReplicas
      ? pass(`${name} has an available pod.`)
      : fail(
          `${name} has no available pod.`,
          `See: kubectl -n ${snapshot.cluster.podNamespace} describe pod -l app.kubernetes.io/name=${name}`,
        );

const builtIn: Link = async (snapshot) => {
  const found = (await Promise.all(BUILT_IN_DEPLOYMENTS.map((name) => snapshot.deployment(name)))).flatMap(
    (each) => each?.metadata.name ?? [],
  );
  return found.length
    ? fail(
        `The built-in Deployment ${found.join(' and ')} is there, so ours stands down.`,
        'Turn the built-in Karpenter off (spec.autoNode on a HostedCluster).',
      )
    : pass('No built-in Karpenter is in the way.');
};

/** The agent's view counts first: a private guest may well be out of reach from here. */
const guest: Link = async (snapshot) => {
  const reported = await condition(snapshot, 'GuestReachable').catch(() => undefined);
  return reported ?? snapshot.guest().then(() => pass('The guest answers.'));
};

const crds: Link = async (snapshot) => {
  const client = await snapshot.guest();
  const missing: string[] = [];
  for (const { metadata } of snapshot.cluster.crds) {
    const conditions = valueAt(await client.get(CRDS, metadata.name), ['status', 'conditions']) as
      { type: string; status: string }[] | undefined;
    if (!conditions?.some(({ type, status }) => type === 'Established' && status === 'True'))
      missing.push(metadata.name);
  }
  return missing.length
    ? fail(`Not established: ${listSome(missing)}.`, "See the agent's condition BundleApplied.")
    : pass("Karpenter's CRDs are established.");
};

const classReady: Link = async (snapshot) => {
  const classes = await snapshot.classes();
  const unready = classes.flatMap(({ metadata, status }) => {
    const ready = status?.conditions?.find(({ type }) => type === 'Ready');
    return ready?.status === 'True' ? [] : [`${metadata.name} (${ready?.message || 'Karpenter has not looked at it'})`];
  });
  return unready.length || !classes.length
    ? fail(
        `Not Ready: ${listSome(unready) || 'there is no class'}.`,
        "See the class's conditions, and Karpenter's log.",
      )
    : pass(`${count(classes.length, 'class')} Ready.`);
};

const csrs: Link = async (snapshot) => {
  const pending = (await (await snapshot.guest()).list<Csr>(CSRS)).filter(pendingType);
  if (!pending.length) return pass('No node request is pending.');
  const claims = await snapshot.claims();
  const unlinked = claims.flatMap(({ node, instance }) => (!node && instance ? [instance] : []));
  const joining = unlinked.length ? await (await snapshot.ec2()).instances({ 'instance-id': unlinked }) : [];
  const names = new Set(
    [...claims.map(({ node }) => node), ...joining.map(({ privateDnsName }) => privateDnsName)].map(
      (name) => `system:node:${name}`,
    ),
  );
  const ours: string[] = [];
  for (const { spec, metadata } of pending) {
    const request = await parseRequest(spec.request);
    if (typeof request !== 'string' && request.commonNames.some((name) => names.has(name))) ours.push(metadata.name);
  }
  return ours.length
    ? fail(`Pending for Karpenter's nodes: ${listSome(ours)}.`, "See the agent's condition CSRsHandled, and its log.")
    : pass(`${count(pending.length, 'pending request')}, none from Karpenter's nodes.`);
};

const LINKS: Record<string, Link> = {
  synced,
  agent: running(NAMES.agent),
  'no-built-in': builtIn,
  active: (snapshot) => condition(snapshot, 'Active'),
  'boot-data': (snapshot) => condition(snapshot, 'BootDataValid'),
  token: (snapshot) => condition(snapshot, 'TokenCurrent'),
  guest,
  crds,
  karpenter: running(NAMES.karpenter),
  role: roleAssumable,
  ami: amiExists,
  subnets: selectorsMatch('subnetSelectorTerms', 'subnets', 'subnet-id'),
  'security-groups': selectorsMatch('securityGroupSelectorTerms', 'securityGroups', 'group-id'),
  'class-ready': classReady,
  csrs,
  instances: instancesClaimed,
};

export async function examine(snapshot: ClusterSnapshot, expected: Expected): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [link, check] of Object.entries(LINKS)) {
    const result = await check(snapshot, expected).catch((error: unknown): Result => ({
      result: 'unchecked',
      detail: error instanceof ApiError && error.status === 404 ? 'The guest lacks what this needs.' : messageOf(error),
    }));
    findings.push({ link, ...result });
  }
  return findings;
}
