// What an API server accepts in an EC2NodeClass, and can then never match or launch.
import type { JsonObject } from '../../core/base/json.ts';
import { valueAt } from '../../core/base/json.ts';
import { clusterTag, DISCOVERY_TAG } from '../../core/contract/names.ts';
import { type ClusterFacts } from '../cluster.ts';
import * as field from '../fields.ts';
import { idFaults, isId } from './ec2-ids.ts';
import { entriesAt, errorAt, faultAt, formFaults, itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';
import { durationFaults } from './pool.ts';
import { deviceFaults } from './volumes.ts';

const ID_PREFIXES = {
  subnetSelectorTerms: 'subnet',
  securityGroupSelectorTerms: 'sg',
  capacityReservationSelectorTerms: 'cr',
};

function selectorFaults(spec: JsonObject): Fault[] {
  return Object.entries(ID_PREFIXES).flatMap(([list, prefix]) => {
    const terms = itemsAt<{ id?: string; name?: string }>(spec, [list]);
    const noneWorks = terms.every(({ item }) => item.id && !isId(item.id, prefix));
    return terms.flatMap(({ item, path }) => [
      ...idFaults(item.id, prefix, [...path, 'id'], noneWorks),
      // EC2 lets no group's name start so.
      ...(item.name?.startsWith('sg-')
        ? [
            faultAt(
              'malformed-id',
              terms.length === 1,
              [...path, 'name'],
              'This is an id. Write it as id, not as name.',
            ),
          ]
        : []),
    ]);
  });
}

function identityFaults(spec: JsonObject): Fault[] {
  return ['role', 'instanceProfile'].flatMap((key) => formFaults(field.iamName.optional(), spec[key], [key]));
}

function tagFaults(spec: JsonObject): Fault[] {
  return entriesAt(spec, ['tags']).flatMap(({ key, value, path }) => {
    if (/^aws:/i.test(key))
      return [errorAt('tag-refused', path, 'EC2 keeps the prefix aws: for itself. Rename the tag.')];
    const tooLong = Array.from(key).length > 128 || Array.from(value).length > 256;
    return tooLong
      ? [errorAt('tag-refused', path, "EC2 takes 128 characters in a tag's key, and 256 in its value. Shorten it.")]
      : [];
  });
}

function bootFaults(spec: JsonObject): Fault[] {
  const endpoint = ['metadataOptions', 'httpEndpoint'];
  const faults: Fault[] = [];
  if (valueAt(spec, endpoint) === 'disabled')
    faults.push(
      errorAt(
        'metadata-endpoint',
        endpoint,
        'A node reads its boot data from the metadata service, so none would join. Remove this. A httpPutResponseHopLimit of 1, the default, keeps pods from the service.',
      ),
    );
  if (spec.ipPrefixCount)
    faults.push(
      warningAt(
        'no-effect',
        ['ipPrefixCount'],
        "OpenShift's pods get their addresses from the cluster network, so these prefixes only use up the subnet. Remove this.",
      ),
    );
  return faults;
}

/** Selectors and profiles that have a cluster's name where HyperShift puts its infraID. */
export function nameForIdFaults(spec: JsonObject, { name, infraID }: ClusterFacts): Fault[] {
  if (name === infraID) return [];
  const terms = Object.keys(ID_PREFIXES).flatMap((list) => itemsAt(spec, [list]));
  const tags = terms.flatMap(({ path }) => entriesAt(spec, [...path, 'tags']));
  const paths = [
    ...tags.filter(({ key, value }) => key === clusterTag(name) || (key === DISCOVERY_TAG && value === name)),
    ...terms.filter(({ item }) => item.name === `${name}-default-sg`),
    ...(spec.instanceProfile === `${name}-worker` ? [{ path: ['instanceProfile'] }] : []),
  ];
  const message = `AWS knows the cluster ${name} by its infraID, ${infraID}, so this probably finds nothing. Write \${CLUSTER_NAME}, which stands for the infraID.`;
  return paths.map(({ path }) => warningAt('name-for-infra-id', path, message));
}

export function classFaults(spec: JsonObject, { region, featureGates }: CheckContext): Fault[] {
  const ignored = spec.capacityReservationSelectorTerms && featureGates.ReservedCapacity === false;
  return [
    ...selectorFaults(spec),
    ...identityFaults(spec),
    ...deviceFaults(spec, region),
    ...tagFaults(spec),
    ...bootFaults(spec),
    ...entriesAt(spec, ['kubelet', 'evictionSoftGracePeriod']).flatMap(({ value, path }) =>
      durationFaults(value, path),
    ),
    ...(ignored
      ? [
          warningAt(
            'feature-gate',
            ['capacityReservationSelectorTerms'],
            'Karpenter ignores this while karpenter.featureGates.ReservedCapacity is false. Turn the gate on.',
          ),
        ]
      : []),
  ];
}
