// A Grafana dashboard of the fleet.
import { k8s } from 'cdk8s-plus-28';
import { prettyJson, type StringMap } from '../core/base/json.ts';
import { PRODUCT } from '../core/contract/names.ts';
import { MANAGED, NO_SUBSTITUTION } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };
const CLUSTERS = 'hcp_karpenter_cluster_info{ring=~"$ring", hosted_cluster=~"$cluster"}';

/** One series for each cluster and each of these labels, with the cluster's name and ring. During a restart a cluster has two agents. */
const byCluster = (series: string, ...labels: string[]): string =>
  `(max by (${['namespace', ...labels].join(', ')}) (${series}) * on (namespace) group_left (hosted_cluster, ring) topk by (namespace) (1, ${CLUSTERS}))`;

const byRing = (series: string): string => `sum by (ring) ${byCluster(series)}`;
const ofPools = (state: string): string =>
  `sum by (ring) ${byCluster(`hcp_karpenter_pool_nodes{state="${state}"}`, 'pool')}`;

const joinTime = (quantile: number): string =>
  `histogram_quantile(${quantile}, sum by (le, ring) ${byCluster('increase(hcp_karpenter_node_join_seconds_bucket[1h])', 'le')})`;

interface Panel {
  readonly title: string;
  readonly unit?: string;
  /** By legend. */
  readonly queries: StringMap;
}

const PANELS: Panel[] = [
  {
    title: 'Ready clusters by ring',
    unit: 'percentunit',
    queries: { '{{ring}}': `avg by (ring) ${byCluster('hcp_karpenter_ready')}` },
  },
  {
    title: 'Failed conditions',
    queries: {
      '{{hosted_cluster}}: {{type}} ({{reason}})': byCluster('hcp_karpenter_condition_failed', 'type', 'reason'),
    },
  },
  {
    title: 'Nodes',
    queries: { '{{ring}}': byRing('hcp_karpenter_nodes'), '{{ring}}, launching': ofPools('launching') },
  },
  { title: 'Drifted nodes', queries: { '{{ring}}': ofPools('drifted') } },
  {
    title: 'Age of the oldest ignition tokens, which die at 11 hours',
    unit: 's',
    queries: {
      '{{hosted_cluster}}': `topk(10, time() - ${byCluster('hcp_karpenter_token_issued_timestamp_seconds > 0')})`,
    },
  },
  {
    title: 'Time from claim to Node',
    unit: 's',
    queries: { '{{ring}}, median': joinTime(0.5), '{{ring}}, 95%': joinTime(0.95) },
  },
  {
    title: 'Warnings',
    queries: { '{{hosted_cluster}}: {{reason}}': byCluster('hcp_karpenter_condition_warning', 'reason') },
  },
  // The metrics below are Karpenter's own.
  {
    title: 'Pods that Karpenter cannot place (from Karpenter 1.1)',
    queries: { '{{hosted_cluster}}': byCluster('karpenter_scheduler_unschedulable_pods_count') },
  },
  {
    title: 'Nodes disrupted in an hour',
    queries: {
      '{{reason}}': `sum by (reason) ${byCluster('sum by (namespace, reason) (increase(karpenter_nodeclaims_disrupted_total[1h]))', 'reason')}`,
    },
  },
  {
    title: "Karpenter's estimate of the cost of an hour (from Karpenter 1.10)",
    unit: 'currencyUSD',
    queries: { '{{ring}}': `sum by (ring) ${byCluster('karpenter_nodepools_cost_total', 'nodepool')}` },
  },
];

function toPanel({ title, unit = 'short', queries }: Panel, index: number): object {
  return {
    id: index + 1,
    type: 'timeseries',
    title,
    datasource: DATASOURCE,
    gridPos: { x: (index % 2) * 12, y: Math.floor(index / 2) * 8, w: 12, h: 8 },
    fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
    targets: Object.entries(queries).map(([legendFormat, expr], i) => ({ refId: 'AB'[i], legendFormat, expr })),
  };
}

const DASHBOARD = {
  uid: PRODUCT,
  title: PRODUCT,
  schemaVersion: 39,
  refresh: '1m',
  time: { from: 'now-12h', to: 'now' },
  templating: {
    list: [
      { name: 'datasource', type: 'datasource', query: 'prometheus' },
      {
        name: 'ring',
        type: 'query',
        datasource: DATASOURCE,
        query: 'label_values(hcp_karpenter_cluster_info, ring)',
        refresh: 2,
        multi: true,
        includeAll: true,
        allValue: '.*',
      },
      {
        name: 'cluster',
        type: 'query',
        datasource: DATASOURCE,
        query: 'label_values(hcp_karpenter_cluster_info{ring=~"$ring"}, hosted_cluster)',
        refresh: 2,
        multi: true,
        includeAll: true,
        allValue: '.*',
      },
    ],
  },
  panels: PANELS.map(toPanel),
};

/** Grafana's sidecar finds it by the label. */
export function addDashboard(file: ManifestFile, namespace: string): void {
  new k8s.KubeConfigMap(file, 'dashboard', {
    metadata: {
      name: `${PRODUCT}-dashboard`,
      namespace,
      labels: { ...MANAGED, grafana_dashboard: '1' },
      annotations: NO_SUBSTITUTION,
    },
    data: { [`${PRODUCT}.json`]: prettyJson(DASHBOARD) },
  });
}
