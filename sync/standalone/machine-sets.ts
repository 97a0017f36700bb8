// What the worker MachineSets of a standalone cluster say a node needs.
import type { Architecture, StandaloneConfig } from '../../contract/config.ts';
import { Failure } from '../../contract/failure.ts';
import { byText, canonical, sameJson, type JsonObject, type StringMap } from '../../contract/json.ts';
import type { KubeObject } from '../../kube/resources.ts';
import { isAmi, type Amis } from '../boot/source.ts';
import { bad, type Verdict } from '../loop.ts';

interface Reference {
  id?: string;
  arn?: string;
  filters?: { name: string; values?: string[] }[];
}

interface Provider {
  ami?: Reference;
  userDataSecret?: { name?: string };
  iamInstanceProfile?: Reference;
  subnet?: Reference;
  securityGroups?: Reference[];
}

export interface RawMachineSet extends KubeObject {
  spec?: { template?: { metadata?: { labels?: StringMap }; spec?: { providerSpec?: { value?: Provider } } } };
}

export interface MachineSet extends KubeObject, Provider {
  worker: boolean;
  architecture?: string;
}

export interface WorkerSettings {
  readonly secret: string;
  readonly amis: Amis;
  readonly placement: JsonObject;
}

export function toMachineSet({
  metadata: { name, namespace, resourceVersion, labels: own, annotations },
  spec,
}: RawMachineSet): MachineSet {
  const labels = { ...own, ...spec?.template?.metadata?.labels };
  const { ami, userDataSecret, iamInstanceProfile, subnet, securityGroups } =
    spec?.template?.spec?.providerSpec?.value ?? {};
  const windows =
    labels['machine.openshift.io/os-id']?.toLowerCase() === 'windows' || userDataSecret?.name === 'windows-user-data';
  const role =
    labels['machine.openshift.io/cluster-api-machine-role'] ??
    labels['machine.openshift.io/cluster-api-machine-type'] ??
    'worker';
  const architecture = /kubernetes\.io\/arch=(\w+)/.exec(
    annotations?.['capacity.cluster-autoscaler.kubernetes.io/labels'] ?? '',
  )?.[1];
  return {
    metadata: { name, namespace, resourceVersion },
    worker: role === 'worker' && !windows,
    architecture,
    ami,
    userDataSecret,
    iamInstanceProfile,
    subnet,
    securityGroups,
  };
}

/** EC2 filters as Karpenter's selector terms: values are alternatives, and filters all have to hold. */
function termsOf({ id, arn, filters = [] }: Reference = {}): JsonObject[] {
  if (id ?? arn) return [{ id: id ?? arn?.split('/').at(-1) }];
  const narrow = (term: JsonObject, name: string, value: string): JsonObject => {
    if (name.startsWith('tag:')) return { ...term, tags: { ...(term.tags as StringMap), [name.slice(4)]: value } };
    if (filters.length === 1 && /^(subnet-id|group-id|group-name)$/.test(name))
      return { [name === 'group-name' ? 'name' : 'id']: value };
    throw new Failure(`Karpenter has no selector for the filter ${name}.`);
  };
  return filters.length
    ? filters.reduce<JsonObject[]>(
        (terms, { name, values = [] }) => terms.flatMap((term) => values.map((value) => narrow(term, name, value))),
        [{}],
      )
    : [];
}

function distinct(terms: JsonObject[]): JsonObject[] {
  return [...new Set(terms.map((term) => JSON.stringify(canonical(term))))]
    .sort()
    .map((text) => JSON.parse(text) as JsonObject);
}

const profileOf = ({ iamInstanceProfile: profile }: MachineSet): string | undefined =>
  profile?.id ?? profile?.arn?.split('/').at(-1);

export function workerSettings(
  all: readonly MachineSet[],
  { architectures, machineSet }: StandaloneConfig,
): WorkerSettings | Verdict {
  const architectureOf = (set: MachineSet): string | undefined => set.architecture ?? architectures[0];
  const workers = all
    .filter((set) => set.worker && architectures.includes(architectureOf(set) as Architecture))
    .sort((a, b) => byText(a.metadata.name, b.metadata.name));
  const chosen = machineSet ? workers.find(({ metadata }) => metadata.name === machineSet) : workers[0];
  if (!chosen) {
    const wanted = machineSet
      ? `Linux worker MachineSet ${machineSet}`
      : `Linux worker MachineSet for ${architectures.join(' or ')}`;
    return bad(
      'NoMachineSet',
      `There is no ${wanted}.`,
      'Create one, with zero replicas if need be, or correct nodes.machineSet.',
    );
  }
  const differences = (set: MachineSet): string[] => {
    const peer =
      architectureOf(set) === architectureOf(chosen)
        ? chosen
        : workers.find((each) => architectureOf(each) === architectureOf(set));
    const groups = (each: MachineSet): string[] =>
      (each.securityGroups ?? []).map((group) => JSON.stringify(canonical(group))).sort();
    const pairs = {
      ami: [set.ami?.id, peer?.ami?.id],
      userDataSecret: [set.userDataSecret?.name, chosen.userDataSecret?.name],
      iamInstanceProfile: [profileOf(set), profileOf(chosen)],
      securityGroups: [groups(set), groups(chosen)],
    };
    return Object.entries(pairs).flatMap(([field, [a, b]]) => (sameJson(a, b) ? [] : [field]));
  };
  const odd = workers.find((set) => differences(set).length);
  if (odd && !machineSet) {
    return bad(
      'MachineSetsDisagree',
      `The MachineSets ${chosen.metadata.name} and ${odd.metadata.name} differ in ${differences(odd).join(', ')}.`,
      'Pick one with the setting nodes.machineSet.',
    );
  }
  const agreeing = workers.filter((set) => !differences(set).length);
  const amis: Amis = {};
  for (const architecture of architectures) {
    const id = agreeing.find((set) => architectureOf(set) === architecture)?.ami?.id;
    if (!isAmi(id))
      return bad(
        'AMIMissing',
        `No worker MachineSet has an ami.id for ${architecture}.`,
        'Add one, or correct nodes.architectures.',
      );
    amis[architecture] = id;
  }
  const unusable = (why: string): Verdict =>
    bad(
      'MachineSetUnusable',
      `The MachineSet ${chosen.metadata.name} cannot be used. ${why}`,
      'Pick another with nodes.machineSet.',
    );
  try {
    const subnetSelectorTerms = distinct(agreeing.flatMap((set) => termsOf(set.subnet)));
    const securityGroupSelectorTerms = distinct((chosen.securityGroups ?? []).flatMap((group) => termsOf(group)));
    const secret = chosen.userDataSecret?.name;
    return secret
      ? {
          secret,
          amis,
          placement: { instanceProfile: profileOf(chosen), subnetSelectorTerms, securityGroupSelectorTerms },
        }
      : unusable('It names no userDataSecret.');
  } catch (error) {
    if (error instanceof Failure) return unusable(error.message);
    throw error;
  }
}
