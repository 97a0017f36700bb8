// The cluster's two Deployments, cut down to what the agent reads.
import { NAMES, PRODUCT } from '../core/contract/names.ts';
import { getRevision } from '../core/contract/revision.ts';
import { Informers, type Informer } from '../clients/kube/informer.ts';
import { findCondition, DEPLOYMENTS, type Deployment, type KubeObject } from '../clients/kube/resources.ts';

/** The field manager that scales Karpenter to zero. It tells a later agent that it may scale Karpenter up again. */
export const STOPPER = `${PRODUCT}-stand-down`;

export interface DeploymentState extends KubeObject {
  readonly revision?: string;
  readonly generation?: number;
  readonly replicas?: number;
  readonly stoppedByAgent: boolean;
  /** Whether the agent, and not Git, has set how many pods run. */
  readonly scaledByAgent: boolean;
  /** The image of its first container, as configured. */
  readonly image?: string;
  readonly available: boolean;
  /** Whether the Deployment controller has seen the present spec, and counts no pod. */
  readonly podless: boolean;
  /** Whether every pod is from the present template, and available. */
  readonly rolledOut: boolean;
  /** The ReplicaSet of the last rollout that has finished. The names of its pods begin with this. */
  readonly replicaSet?: string;
  /** The Deployment controller's message, if it has given up on a rollout. */
  readonly stalled?: string;
}

function isRolledOut({ metadata, spec, status }: Deployment): boolean {
  const { observedGeneration, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status ?? {};
  const wanted = spec?.replicas ?? 1;
  return (
    observedGeneration === metadata.generation &&
    [replicas, updatedReplicas, availableReplicas].every((each) => each === wanted)
  );
}

const isPodless = ({ metadata, spec, status }: Deployment): boolean =>
  spec?.replicas === 0 && status?.observedGeneration === metadata.generation && !status?.replicas;

function stalledMessage({ status }: Deployment): string | undefined {
  const progressing = findCondition(status?.conditions, 'Progressing');
  return progressing?.status === 'False' ? (progressing.message ?? 'It makes no progress.') : undefined;
}

/** The message is the only place in which a Deployment names its ReplicaSet. */
function finishedReplicaSet({ status }: Deployment): string | undefined {
  const { reason, message = '' } = findCondition(status?.conditions, 'Progressing') ?? {};
  return reason === 'NewReplicaSetAvailable' ? /ReplicaSet "([^"]+)"/.exec(message)?.[1] : undefined;
}

function toDeploymentState(deployment: Deployment): DeploymentState {
  const {
    metadata: { name, namespace, resourceVersion, managedFields = [] },
    spec = {},
    status,
  } = deployment;
  return {
    metadata: { name, namespace, resourceVersion },
    revision: getRevision(deployment),
    generation: deployment.metadata.generation,
    replicas: spec.replicas,
    stoppedByAgent: spec.replicas === 0 && managedFields.some(({ manager }) => manager === STOPPER),
    scaledByAgent: managedFields.some(({ manager }) => manager === PRODUCT),
    image: spec.template?.spec?.containers?.[0]?.image,
    available: !!status?.availableReplicas,
    podless: isPodless(deployment),
    rolledOut: isRolledOut(deployment),
    replicaSet: finishedReplicaSet(deployment),
    stalled: stalledMessage(deployment),
  };
}

export interface Deployments {
  readonly karpenter: Informer<DeploymentState>;
  readonly agent: Informer<DeploymentState>;
}

export function watchDeployments(management: Informers, namespace: string): Deployments {
  const watch = (name: string): Informer<DeploymentState> =>
    management.watch(DEPLOYMENTS, { namespace, name, trim: toDeploymentState });
  return { karpenter: watch(NAMES.karpenter), agent: watch(NAMES.agent) };
}
