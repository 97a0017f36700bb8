// The chain from Git to a running node, link by link.
import { Failure } from '../../core/base/errors.ts';
import { count, listSome } from '../../core/base/text.ts';
import { BUILT_IN_DEPLOYMENTS, NAMES } from '../../core/contract/names.ts';
import type { ConditionType } from '../../core/contract/status.ts';
import { findCondition, CRDS, type ObjectCondition } from '../../clients/kube/resources.ts';
import { amiExists, instancesClaimed, roleAssumable, selectorsMatch } from './aws-links.ts';
import { certificates } from './certificates.ts';
import { noLeaks, upgradesGated } from './hosted-links.ts';
import { fail, pass, type Link } from './link.ts';
import { noStrayMarks } from './stray-marks.ts';
import { synced } from './synced.ts';
import { workloadsCanMove } from './unmovable.ts';

const running =
  (name: string): Link =>
  async (snapshot) =>
    (await snapshot.deployment(name))?.status?.availableReplicas
      ? pass(`${name} has an available pod.`)
      : fail(
          `${name} has no available pod.`,
          `See: kubectl -n ${snapshot.cluster.podNamespace} describe pod -l app.kubernetes.io/name=${name}`,
        );

/** Without its RoleBinding the agent's pod is unready too, and `synced` names the cause. */
const agent: Link = async (snapshot, expected) => {
  if ((await snapshot.observed()).bindingMissing) throw new Failure('It cannot work without its RoleBinding.');
  return running(NAMES.agent)(snapshot, expected);
};

const noBuiltIn: Link = async (snapshot) => {
  const deployments = await Promise.all(BUILT_IN_DEPLOYMENTS.map((name) => snapshot.deployment(name)));
  const found = deployments.flatMap((each) => each?.metadata.name ?? []);
  if (!found.length) return pass('No built-in Karpenter is in the way.');
  return fail(
    `The built-in Deployment ${found.join(' and ')} is there, so ours stands down.`,
    'Turn the built-in Karpenter off (spec.autoNode on a HostedCluster).',
  );
};

const guestAnswers: Link = (snapshot) => snapshot.guest().then(() => pass('The guest answers.'));

const crdsEstablished: Link = async (snapshot) => {
  const client = await snapshot.guest();
  const missing: string[] = [];
  for (const { metadata } of snapshot.cluster.crds) {
    const crd = await client.get<{ status?: { conditions?: ObjectCondition[] } }>(CRDS, metadata.name);
    if (findCondition(crd?.status?.conditions, 'Established')?.status !== 'True') missing.push(metadata.name);
  }
  return missing.length
    ? fail(`Not established: ${listSome(missing)}.`, 'See the link bundle.')
    : pass("Karpenter's CRDs are established.");
};

const classesReady: Link = async (snapshot) => {
  const classes = await snapshot.classes();
  const unready = classes
    .filter(({ ready }) => ready?.status !== 'True')
    .map(({ metadata, ready }) => `${metadata.name} (${ready?.message || 'Karpenter has not looked at it'})`);
  if (classes.length && !unready.length) return pass(`${count(classes.length, 'class')} Ready.`);
  return fail(
    `Not Ready: ${listSome(unready) || 'there is no class'}.`,
    "See the class's conditions, and Karpenter's log.",
  );
};

/** A link has a check of the doctor's own, one of the agent's conditions, or both. */
interface LinkDefinition {
  readonly check?: Link;
  readonly condition?: ConditionType;
  /** The earlier links whose failure makes this one fail too. */
  readonly follows?: readonly string[];
}

export const LINKS: Record<string, LinkDefinition> = {
  synced: { check: synced },
  agent: { check: agent },
  management: { condition: 'ManagementReachable' },
  config: { condition: 'ConfigValid' },
  'no-built-in': { check: noBuiltIn },
  active: { condition: 'Active' },
  'boot-data': { condition: 'BootDataValid' },
  token: { condition: 'TokenCurrent' },
  guest: { check: guestAnswers, condition: 'GuestReachable' },
  crds: { check: crdsEstablished },
  bundle: { condition: 'BundleApplied' },
  access: { condition: 'AccessCurrent' },
  classes: { condition: 'NodeClassesCurrent' },
  karpenter: {
    check: running(NAMES.karpenter),
    condition: 'KarpenterAvailable',
    follows: ['no-built-in', 'active', 'access'],
  },
  role: { check: roleAssumable },
  ami: { check: amiExists, follows: ['boot-data'] },
  subnets: { check: selectorsMatch('subnetSelectorTerms', 'subnets', 'subnet-id') },
  'security-groups': { check: selectorsMatch('securityGroupSelectorTerms', 'securityGroups', 'group-id') },
  'class-ready': {
    check: classesReady,
    follows: ['boot-data', 'karpenter', 'role', 'ami', 'subnets', 'security-groups'],
  },
  'pools-ready': { condition: 'NodePoolsReady' },
  bounds: { condition: 'WithinBounds' },
  'fixed-nodes': { check: workloadsCanMove },
  csrs: { check: certificates, condition: 'CSRsHandled' },
  'private-link': { condition: 'SubnetsPublished' },
  'nodes-joining': { condition: 'NodesJoining' },
  instances: { check: instancesClaimed },
  replacement: { condition: 'ReplacementHealthy' },
  marks: { check: noStrayMarks },
  'nothing-stuck': { condition: 'NothingStuck' },
  teardown: { condition: 'TeardownHealthy' },
  leaks: { check: noLeaks },
  upgrades: { check: upgradesGated },
  revision: { condition: 'RevisionApplied' },
};

/** The reasons that belong to another link than their condition's, because the doctor's own check there finds the same. */
export const LINK_OF_REASON = new Map([
  ['ConfigInvalid', 'synced'],
  ['BundleMissing', 'synced'],
  ['BundleInvalid', 'synced'],
  ['NodePoolMissing', 'synced'],
  ['BuiltInKarpenter', 'no-built-in'],
  ['NodeClassNotReady', 'class-ready'],
  ['ClientCertificateMissing', 'csrs'],
  ['ServingCertificateMissing', 'csrs'],
]);
