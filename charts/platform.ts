import type { k8s } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { AgentConfig } from '../contract/config.ts';
import type { StringMap } from '../contract/json.ts';
import type { PolicyRule } from '../karpenter/rbac.ts';

/** What a pod adds in order to prove who it is. */
export interface Identity {
  readonly env?: StringMap;
  readonly volumes?: k8s.Volume[];
  readonly mounts?: k8s.VolumeMount[];
  readonly initContainers?: k8s.Container[];
  readonly inCluster: boolean;
  /** Whether the pod cannot start without the agent's leave. The agent stops any other by scaling it, so Git leaves replicas out. */
  readonly gated?: boolean;
}

/** How a platform wants its pods labelled and placed. */
export interface Conventions {
  readonly stopped?: boolean;
  readonly labels?: StringMap;
  readonly podLabels?: StringMap;
  readonly podAnnotations?: StringMap;
  readonly scheduling: Partial<k8s.PodSpec>;
  readonly requests?: (container: string) => StringMap;
}

/** All that differs between a hosted and a standalone cluster's manifests. */
export interface Platform {
  readonly config: AgentConfig['platform'];
  readonly endpoint: string;
  readonly leaseNamespace: string;
  readonly pullSecret?: string;
  readonly noProxy: string[];
  readonly agent: Identity;
  readonly karpenter: Identity;
  /** The agent's rules in its own namespace, beyond those that every platform has. */
  readonly agentRules: PolicyRule[];
  conventions(deployment: string): Conventions;
  addToManagement(chart: Construct): void;
  addToGuest(chart: Construct): void;
}
