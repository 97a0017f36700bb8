// What HyperShift's own Karpenter, AutoNode, has in a guest.
import { hypershift } from './names.ts';

export const OPENSHIFT_CLASS = {
  group: 'karpenter.hypershift.openshift.io',
  kind: 'OpenshiftEC2NodeClass',
  plural: 'openshiftec2nodeclasses',
};

/** In the order to try. HyperShift's operators from OpenShift 4.20 to 4.22 have only the second. */
export const OPENSHIFT_CLASS_VERSIONS = ['v1', 'v1beta1'].map((version) => ({
  ...OPENSHIFT_CLASS,
  apiVersion: `${OPENSHIFT_CLASS.group}/${version}`,
}));

/** They refuse every change to an EC2NodeClass's spec but AutoNode's own. */
export const AUTO_NODE_POLICY = 'karpenter.ec2nodeclass.hypershift.io';
export const AUTO_NODE_BINDING = 'karpenter-binding.ec2nodeclass.hypershift.io';

/** The user as which AutoNode writes. */
export const AUTO_NODE_USER = 'system:hosted-cluster-config';

/** On an OpenshiftEC2NodeClass. */
export const AUTO_NODE_FINALIZERS = ['ec2-nodeclass-finalizer', 'karpenter-kubelet-config-finalizer'].map(hypershift);

export const isAutoNodeOwner = ({ kind }: { kind: string }): boolean => kind === OPENSHIFT_CLASS.kind;
