/** The kinds that a fleet delivers besides pools and classes. Each needs the feature gate of its name. */
export const GATED_KINDS = [
  { apiVersion: 'karpenter.sh/v1alpha1', kind: 'NodeOverlay', plural: 'nodeoverlays', namespaced: false },
  { apiVersion: 'autoscaling.x-k8s.io/v1beta1', kind: 'CapacityBuffer', plural: 'capacitybuffers', namespaced: true },
] as const;
