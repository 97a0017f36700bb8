// The chain from Git to a running node, link by link.
import { AwsFailure, imageFault, type Filters } from '../aws/ec2.ts';
import { count, Failure, listSome, messageOf } from '../contract/failure.ts';
import { sameJson, valueAt, type Manifest, type StringMap } from '../contract/json.ts';
import { BUILT_IN_DEPLOYMENTS, NAMES } from '../contract/names.ts';
import { ApiError } from '../kube/client.ts';
import { CONFIG_MAPS, CRDS, CSRS, DEPLOYMENTS, within } from '../kube/resources.ts';
import { contains } from '../sync/bundle/compare.ts';
import { pendingType, type Csr } from '../sync/csr/checks.ts';
import { parseRequest } from '../sync/csr/request.ts';
import type { Patient } from './patient.ts';

export interface Finding {
  readonly link: string;
  readonly result: 'pass' | 'fail' | 'unchecked';
  readonly detail: string;
  readonly remedy?: string;
}

/** What the fleet directory renders for the cluster. */
export interface Expected {
  readonly manifests: readonly Manifest[];
  readonly bundle: StringMap;
}

type Result = Omit<Finding, 'link'>;
/** A link that throws is unchecked. */
type Link = (patient: Patient, expected: Expected) => Promise<Result>;
type Term = { id?: string; name?: string; tags?: StringMap };

const pass = (detail: string): Result => ({ result: 'pass', detail });
const fail = (detail: string, remedy?: string): Result => ({ result: 'fail', detail, remedy });

async function condition(patient: Patient, type: string): Promise<Result> {
  const found = (await patient.status()).conditions.find((each) => each.type === type);
  if (!found || found.status === 'Unknown') throw new Failure(found?.message ?? 'The agent does not report on it.');
  return found.status === 'True' ? pass(found.message) : fail(found.message, found.remedy);
}

const synced: Link = async ({ management, cluster }, { manifests, bundle }) => {
  const namespace = cluster.podNamespace;
  const containers = (object: unknown): unknown =>
    (valueAt(object, ['spec', 'template', 'spec', 'containers']) as Record<string, unknown>[]).map(
      ({ image, env, args }) => ({ image, env, args }),
    );
  const stale: string[] = [];
  for (const manifest of [
    ...manifests,
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: NAMES.bundle, namespace }, data: bundle },
  ]) {
    const { kind, metadata, data } = manifest;
    const resource = [CONFIG_MAPS, DEPLOYMENTS].find((each) => each.kind === kind) ?? {
      apiVersion: manifest.apiVersion,
      kind,
      plural: `${kind.toLowerCase()}s`.replace(/ys$/, 'ies'),
    };
    const live = await management.get(within(metadata.namespace, resource), metadata.name);
    const same =
      kind === 'Deployment'
        ? live && sameJson(containers(live), containers(manifest))
        : kind === 'NodePool'
          ? contains(live, { spec: manifest.spec })
          : sameJson(data && valueAt(live, ['data']), data);
    if (!live || !same) stale.push(`${kind} ${metadata.name} ${live ? 'differs' : 'is missing'}`);
  }
  return stale.length
    ? fail(`${listSome(stale)}.`, "Run publish, and look at the cluster's Application or Kustomization.")
    : pass('The management cluster has what the fleet directory renders.');
};

const running =
  (name: string): Link =>
  async (patient) =>
    (await patient.deployment(name))?.status?.availableReplicas
      ? pass(`${name} has an available pod.`)
      : fail(
          `${name} has no available pod.`,
          `See: kubectl -n ${patient.cluster.podNamespace} describe pod -l app.kubernetes.io/name=${name}`,
        );

const builtIn: Link = async (patient) => {
  const found = (await Promise.all(BUILT_IN_DEPLOYMENTS.map((name) => patient.deployment(name)))).flatMap(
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
const guest: Link = async (patient) => {
  const reported = await condition(patient, 'GuestReachable').catch(() => undefined);
  return reported ?? patient.guest().then(() => pass('The guest answers.'));
};

const crds: Link = async (patient) => {
  const client = await patient.guest();
  const missing: string[] = [];
  for (const { metadata } of patient.cluster.crds) {
    const conditions = valueAt(await client.get(CRDS, metadata.name), ['status', 'conditions']) as
      { type: string; status: string }[] | undefined;
    if (!conditions?.some(({ type, status }) => type === 'Established' && status === 'True'))
      missing.push(metadata.name);
  }
  return missing.length
    ? fail(`Not established: ${listSome(missing)}.`, "See the agent's condition BundleApplied.")
    : pass("Karpenter's CRDs are established.");
};

const role: Link = async (patient) => {
  const { id, roleARN } = patient.cluster;
  try {
    await patient.ec2();
    return pass(`${roleARN} can be assumed.`);
  } catch (error) {
    if (!(error instanceof AwsFailure) || error.kind !== 'denied') throw error;
    return fail(error.message, `Compare the role with: hcp-karpenter aws iam DIR --cluster ${id} --format trust`);
  }
};

const ami: Link = async (patient) => {
  const { architectures } = patient.cluster.settings.nodes;
  const classes = await patient.classes();
  const pairs = classes.map(({ metadata, spec }) => ({
    name: metadata.name,
    ids: ((spec?.amiSelectorTerms ?? []) as Term[]).flatMap(({ id }) => id ?? []),
  }));
  const bare = pairs.filter(({ ids }) => ids.length < architectures.length).map(({ name }) => name);
  if (!classes.length || bare.length)
    return fail(
      `An AMI is missing from: ${listSome(bare) || 'the guest, which has no class'}.`,
      'See the link boot-data.',
    );
  const images = await (await patient.ec2()).images([...new Set(pairs.flatMap(({ ids }) => ids))]);
  const fault = pairs
    .flatMap(({ ids }) => architectures.map((architecture, i) => imageFault(ids[i] ?? '', architecture, images)))
    .find(Boolean);
  return fault
    ? fail(fault.message, "Check the release's image for this region.")
    : pass(`EC2 has ${listSome(images.map(({ id }) => id))}.`);
};

const matched =
  (field: string, what: 'subnets' | 'securityGroups', idFilter: string): Link =>
  async (patient) => {
    const [classes, ec2] = [await patient.classes(), await patient.ec2()];
    if (!classes.length) throw new Failure('The guest has no class.');
    const unmatched: string[] = [];
    for (const { metadata, spec } of classes) {
      let found = false;
      for (const { id, name, tags = {} } of (spec?.[field] ?? []) as Term[]) {
        const exact = Object.entries(tags).flatMap(([key, value]) =>
          value === '*' ? [] : [[`tag:${key}`, [value]] as const],
        );
        const filters: Filters = id
          ? { [idFilter]: [id] }
          : name
            ? { 'group-name': [name] }
            : exact.length
              ? Object.fromEntries(exact)
              : { 'tag-key': Object.keys(tags) };
        found ||= (await ec2[what](filters)).some((each) => Object.keys(tags).every((key) => key in each.tags));
      }
      if (!found) unmatched.push(metadata.name);
    }
    return unmatched.length
      ? fail(
          `${field} match nothing in: ${listSome(unmatched)}.`,
          'Run hcp-karpenter aws tag, or correct the selectors.',
        )
      : pass(`${field} match in every class.`);
  };

const classReady: Link = async (patient) => {
  const classes = await patient.classes();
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

const csrs: Link = async (patient) => {
  const pending = (await (await patient.guest()).list<Csr>(CSRS)).filter(pendingType);
  if (!pending.length) return pass('No node request is pending.');
  const claims = await patient.claims();
  const unlinked = claims.flatMap(({ node, instance }) => (!node && instance ? [instance] : []));
  const joining = unlinked.length ? await (await patient.ec2()).instances({ 'instance-id': unlinked }) : [];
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

const strays: Link = async (patient) => {
  const instances = await (await patient.ec2()).karpenterInstances(patient.cluster.infraID);
  const claimed = new Set((await patient.claims()).map(({ instance }) => instance));
  const ids = instances.map(({ id }) => id).filter((id) => !claimed.has(id));
  return ids.length
    ? fail(
        `Without a NodeClaim: ${listSome(ids, 20)}.`,
        'A running Karpenter terminates these within minutes. If they stay, terminate them.',
      )
    : pass('Every instance has a NodeClaim.');
};

const LINKS: Record<string, Link> = {
  synced,
  agent: running(NAMES.agent),
  'no-built-in': builtIn,
  active: (patient) => condition(patient, 'Active'),
  'boot-data': (patient) => condition(patient, 'BootDataValid'),
  token: (patient) => condition(patient, 'TokenCurrent'),
  guest,
  crds,
  karpenter: running(NAMES.karpenter),
  role,
  ami,
  subnets: matched('subnetSelectorTerms', 'subnets', 'subnet-id'),
  'security-groups': matched('securityGroupSelectorTerms', 'securityGroups', 'group-id'),
  'class-ready': classReady,
  csrs,
  instances: strays,
};

export async function examine(patient: Patient, expected: Expected): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [link, check] of Object.entries(LINKS)) {
    const result = await check(patient, expected).catch((error: unknown): Result => ({
      result: 'unchecked',
      detail: error instanceof ApiError && error.status === 404 ? 'The guest lacks what this needs.' : messageOf(error),
    }));
    findings.push({ link, ...result });
  }
  return findings;
}
