import type { k8s } from 'cdk8s-plus-28';
import type { StringMap } from '../core/base/json.ts';
import { hypershift, NO_BACKUP } from '../core/contract/names.ts';
import type { HostedPlatform } from '../inventory/cluster.ts';
import { QUANTITY } from '../core/karpenter/schema.ts';
import type { Conventions } from './layout.ts';

const OVERRIDE = new RegExp(String.raw`^\s*(cpu|memory|ephemeral-storage)\s*=\s*(${QUANTITY})\s*$`);

/** As in HyperShift, an entry that does not parse is passed over. */
function requestOverrides(text = ''): StringMap {
  const found = text.split(',').map((entry) => OVERRIDE.exec(entry));
  return Object.fromEntries(found.flatMap((match) => (match?.[1] && match[2] ? [[match[1], match[2]]] : [])));
}

/**
 * How HyperShift labels and places the pods of a control plane. Our Deployments lack its label `managed-by`: it marks the
 * HostedCluster as Degraded while a Deployment with that label has an unavailable pod.
 */
export function hostedConventions(deployment: string, namespace: string, hosted: HostedPlatform): Conventions {
  const annotation = (key: string): string | undefined => hosted.annotations[hypershift(key)];
  const controlPlane = { [hypershift('hosted-control-plane')]: namespace };
  const dedicated = [
    { weight: 50, key: hypershift('control-plane'), value: 'true' },
    { weight: 100, key: hypershift('cluster'), value: namespace },
  ];
  const restarted = annotation('restart-date');
  return {
    stopped: annotation('debug-deployments')
      ?.split(',')
      .some((name) => name.trim() === deployment),
    podLabels: {
      ...hosted.podLabels,
      ...controlPlane,
      ...NO_BACKUP,
      [hypershift('need-management-kas-access')]: 'true',
      [hypershift('control-plane-component')]: deployment,
    },
    podAnnotations: {
      [hypershift('release-image')]: hosted.controlPlaneRelease,
      ...(restarted && { [hypershift('restart-date')]: restarted }),
    },
    requests: (container) =>
      requestOverrides(
        hosted.annotations[`resource-request-override.hypershift.openshift.io/${deployment}.${container}`],
      ),
    scheduling: {
      priorityClassName: annotation('control-plane-priority-class') ?? 'hypershift-control-plane',
      nodeSelector: hosted.nodeSelector,
      tolerations: [
        ...dedicated.map(({ key, value }) => ({ key, value, operator: 'Equal', effect: 'NoSchedule' })),
        ...(hosted.tolerations as readonly k8s.Toleration[]),
      ],
      affinity: {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: dedicated.map(({ weight, key, value }) => ({
            weight,
            preference: { matchExpressions: [{ key, operator: 'In', values: [value] }] },
          })),
        },
        podAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            {
              weight: 100,
              podAffinityTerm: { labelSelector: { matchLabels: controlPlane }, topologyKey: 'kubernetes.io/hostname' },
            },
          ],
        },
      },
    },
  };
}
