import type { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../core/base/json.ts';
import type { AgentConfig } from '../core/contract/config.ts';
import type { PolicyRule } from '../core/karpenter/rbac.ts';

/** What a pod adds in order to prove who it is. */
export interface PodIdentity {
  readonly env?: StringMap;
  readonly volumes?: k8s.Volume[];
  readonly mounts?: k8s.VolumeMount[];
  readonly initContainers?: k8s.Container[];
  readonly inCluster: boolean;
  /**
   * Whether the pod mounts the Secret that the agent writes, and so cannot start unless the agent lets it. The agent can
   * stop any other pod only by scaling its Deployment, so for those Git must not set `replicas`.
   */
  readonly needsAccessSecret?: boolean;
}

/** How HyperShift or OpenShift wants its pods labelled and placed. */
export interface Conventions {
  readonly stopped?: boolean;
  readonly podLabels?: StringMap;
  readonly podAnnotations?: StringMap;
  readonly scheduling: Partial<k8s.PodSpec>;
  readonly requests?: (container: string) => StringMap;
}

/** All that differs between a hosted and a standalone cluster's manifests. */
export interface Layout {
  readonly config: AgentConfig['platform'];
  readonly endpoint: string;
  readonly leaseNamespace: string;
  readonly pullSecret?: string;
  readonly noProxy: string[];
  /** The ConfigMap with the CA of the cluster's own proxy. */
  readonly proxyCA?: string;
  readonly agent: PodIdentity;
  readonly karpenter: PodIdentity;
  /** The agent's rules in its own namespace, beyond those that every cluster's agent has. */
  readonly agentRules: PolicyRule[];
  conventions(deployment: string): Conventions;
  addToManagement(chart: Construct): void;
  addToGuest(chart: Construct): void;
}
