export { GuestChart, type GuestChartProps } from './charts/guest.ts';
export { ManagementChart, type ManagementChartProps } from './charts/management.ts';
export type { Cluster } from './inventory/cluster.ts';
export { loadFleet } from './inventory/fleet.ts';
export type { Fleet } from './inventory/resolved-fleet.ts';
export { InvalidFleetError, type Problem } from './inventory/problems.ts';
export type { AgentComponent, Component, KarpenterComponent } from './charts/members.ts';
export { diffFleet, publishFleet, synthFleet } from './delivery/publish/library.ts';
export type {
  DiffOptions,
  DiffResult,
  PublishFleetOptions,
  PublishResult,
  SynthOptions,
  SynthResult,
} from './delivery/publish/library.ts';
export type { ClusterChartSet, Customizer } from './delivery/render/customize.ts';
