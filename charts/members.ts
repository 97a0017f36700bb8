// The types of the charts' named members, which are part of the package's interface.
import type { ApiObject } from 'cdk8s';
import type { k8s } from 'cdk8s-plus-28';

/** The objects of one pod of ours. Change one with `addJsonPatch`, or through its `metadata`. */
export interface Component {
  readonly deployment: k8s.KubeDeployment;
  readonly serviceAccount: k8s.KubeServiceAccount;
  /** Absent with `monitoring: false`. */
  readonly podMonitor?: ApiObject;
}

export interface AgentComponent extends Component {
  readonly config: k8s.KubeConfigMap;
  /** Its rights in its own namespace. */
  readonly role: k8s.KubeRole;
}

export interface KarpenterComponent extends Component {
  /** The AWS config file, which names the role. */
  readonly credentials: k8s.KubeSecret;
}
