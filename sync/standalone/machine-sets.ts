// What the worker MachineSets of a standalone cluster say a node needs.
import { partition } from 'es-toolkit';
import { Failure } from '../../core/base/errors.ts';
import { canonical, sameJson, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import type { StandaloneConfig } from '../../core/contract/config.ts';
import type { Architecture } from '../../core/contract/node-class.ts';
import type { KubeObject } from '../../clients/kube/resources.ts';
import { isAmi, type Amis } from '../boot/source.ts';
import { bad, type Verdict } from '../verdict.ts';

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

function isLinuxWorker(labels: StringMap, userDataSecret?: string): boolean {
  const windows =
    labels['machine.openshift.io/os-id']?.toLowerCase() === 'windows' || userDataSecret === 'windows-user-data';
  const role =
    labels['machine.openshift.io/cluster-api-machine-role'] ??
    labels['machine.openshift.io/cluster-api-machine-type'] ??
    'worker';
  return role === 'worker' && !windows;
}

function declaredArchitecture(annotations: StringMap = {}): string | undefined {
  return /kubernetes\.io\/arch=(\w+)/.exec(annotations['capacity.cluster-autoscaler.kubernetes.io/labels'] ?? '')?.[1];
}

export function toMachineSet({
  metadata: { name, namespace, resourceVersion, labels, annotations },
  spec,
}: RawMachineSet): MachineSet {
  const template = spec?.template ?? {};
  const { ami, userDataSecret, iamInstanceProfile, subnet, securityGroups } = template.spec?.providerSpec?.value ?? {};
  return {
    metadata: { name, namespace, resourceVersion },
    worker: isLinuxWorker({ ...labels, ...template.metadata?.labels }, userDataSecret?.name),
    architecture: declaredArchitecture(annotations),
    ami,
    userDataSecret,
    iamInstanceProfile,
    subnet,
    securityGroups,
  };
}

/** EC2 filters as Karpenter's selector terms: values are alternatives, and filters all have to hold. */
function toSelectorTerms({ id, arn, filters = [] }: Reference = {}): JsonObject[] {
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

const getInstanceProfile = ({ iamInstanceProfile: profile }: MachineSet): string | undefined =>
  profile?.id ?? profile?.arn?.split('/').at(-1);

const listSecurityGroups = ({ securityGroups = [] }: MachineSet): string[] =>
  securityGroups.map((group) => JSON.stringify(canonical(group))).sort();

/** The fields in which a MachineSet differs from the chosen one. Its AMI is compared within its own architecture. */
function differences(set: MachineSet, chosen: MachineSet, workers: readonly MachineSet[]): string[] {
  const peer = [chosen, ...workers].find(({ architecture }) => architecture === set.architecture);
  const agrees = {
    ami: set.ami?.id === peer?.ami?.id,
    userDataSecret: set.userDataSecret?.name === chosen.userDataSecret?.name,
    iamInstanceProfile: getInstanceProfile(set) === getInstanceProfile(chosen),
    securityGroups: sameJson(listSecurityGroups(set), listSecurityGroups(chosen)),
  };
  return Object.entries(agrees).flatMap(([field, same]) => (same ? [] : [field]));
}

const amiFor = (architecture: Architecture, sets: readonly MachineSet[], pinned?: StringMap): string | undefined =>
  pinned?.[architecture] ?? sets.find((set) => set.architecture === architecture)?.ami?.id;

function settingsFrom(
  chosen: MachineSet,
  agreeing: readonly MachineSet[],
  { architectures, amis: pinned }: Pick<StandaloneConfig, 'architectures' | 'amis'>,
): WorkerSettings | Verdict {
  const amis: Amis = {};
  for (const architecture of architectures) {
    const id = amiFor(architecture, agreeing, pinned);
    if (!isAmi(id))
      return bad(
        'AMIMissing',
        `No worker MachineSet has an ami.id for ${architecture}.`,
        'Add one, or correct nodes.architectures.',
      );
    amis[architecture] = id;
  }
  try {
    const subnetSelectorTerms = distinct(agreeing.flatMap((set) => toSelectorTerms(set.subnet)));
    const securityGroupSelectorTerms = distinct(
      (chosen.securityGroups ?? []).flatMap((group) => toSelectorTerms(group)),
    );
    const secret = chosen.userDataSecret?.name;
    if (!secret) throw new Failure('It names no userDataSecret.');
    return {
      secret,
      amis,
      placement: { instanceProfile: getInstanceProfile(chosen), subnetSelectorTerms, securityGroupSelectorTerms },
    };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return bad('MachineSetUnusable', `The MachineSet ${chosen.metadata.name} cannot be used. ${error.message}`);
  }
}

export function workerSettings(
  all: readonly MachineSet[],
  { architectures, machineSet, amis }: StandaloneConfig,
): WorkerSettings | Verdict {
  // A MachineSet that declares no architecture is taken to have the cluster's first.
  const workers = all
    .map((set) => ({ ...set, architecture: set.architecture ?? architectures[0] }))
    .map((set) => (amis ? { ...set, ami: { id: amis[set.architecture ?? ''] } } : set))
    .filter((set) => set.worker && architectures.includes(set.architecture as Architecture))
    .sort((a, b) => byText(a.metadata.name, b.metadata.name));
  const chosen = machineSet ? workers.find(({ metadata }) => metadata.name === machineSet) : workers[0];
  if (!chosen) {
    const wanted = machineSet ?? `for ${architectures.join(' or ')}`;
    return bad('NoMachineSet', `There is no Linux worker MachineSet ${wanted}.`);
  }
  const [agreeing, differing] = partition(workers, (set) => !differences(set, chosen, workers).length);
  const [odd] = differing;
  if (odd && !machineSet) {
    return bad(
      'MachineSetsDisagree',
      `The MachineSets ${chosen.metadata.name} and ${odd.metadata.name} differ in ${differences(odd, chosen, workers).join(', ')}.`,
    );
  }
  return settingsFrom(chosen, agreeing, { architectures, amis });
}
