import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { registry } from '../../sync/metrics.ts';
import { ROOT, run } from '../rig/process.ts';
import { alertRules } from '../support/alerts.ts';
import { fleet, hostedCluster, objectsIn, writeFiles, yaml } from '../support/fleet.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('alerts');
const spec = alertRules();
const [{ rules }] = spec.groups;

/**
 * By alert: series with a value for each minute, and the namespaces that fire at each time. The alerts for conditions are
 * tested with a real agent's metrics, in cluster/links.test.ts.
 */
const SCENES = {
  HcpKarpenterTokenStale: [
    {
      'token_issued_timestamp_seconds{namespace="bad"}': '60x500',
      'token_issued_timestamp_seconds{namespace="good"}': '60x330 19860x170',
      'token_issued_timestamp_seconds{namespace="none"}': '0x500',
    },
    { '420m': [], '430m': ['bad'] },
  ],
  HcpKarpenterAgentNotReady: [
    {
      'ready{namespace="bad"}': '0x30',
      'ready{namespace="good"}': '0x5 1x25',
      'ready{namespace="paused"}': '0x30',
      'mode{namespace="paused",mode="paused"}': '1x30',
      'up{namespace="dead",container="agent",pod="hcp-karpenter-operator-1"}': '0x30',
    },
    { '10m': [], '20m': ['bad', 'dead'] },
  ],
  HcpKarpenterCSRsWaiting: [
    { 'csrs_waiting{namespace="bad"}': '2x20', 'csrs_waiting{namespace="good"}': '1x2 0x18' },
    { '5m': [], '15m': ['bad'] },
  ],
  HcpKarpenterTeardownStuck: [
    {
      'teardown_started_timestamp_seconds{namespace="bad"}': '60x30',
      'teardown_started_timestamp_seconds{namespace="good"}': '60x5 0x25',
    },
    { '10m': [], '20m': ['bad'] },
  ],
};

test(
  'each that depends on time fires for a cluster in trouble and for no other, by promtool',
  ['promtool'],
  async () => {
    const tests = rules
      .filter(({ alert }) => alert in SCENES)
      .map(({ alert, labels, annotations }) => ({
        input_series: Object.entries(SCENES[alert][0]).map(([series, values]) => ({
          series: series.startsWith('up') ? series : `hcp_karpenter_${series}`,
          values,
        })),
        interval: '1m',
        alert_rule_test: Object.entries(SCENES[alert][1]).map(([eval_time, namespaces]) => ({
          eval_time,
          alertname: alert,
          exp_alerts: namespaces.map((namespace) => ({
            exp_labels: { ...labels, namespace },
            exp_annotations: { ...annotations, summary: annotations.summary.replace(/{{.*}}/, namespace) },
          })),
        })),
      }));
    const cwd = writeFiles({ 'rules.yaml': yaml(spec), 'tests.yaml': yaml({ rule_files: ['rules.yaml'], tests }) });
    const { code, stdout, stderr } = await run('promtool', ['test', 'rules', 'tests.yaml'], { cwd });
    assert.equal([code, tests.length], [0, 4], stdout + stderr);
  },
);

test("each uses the agent's own metrics, and has a section in the troubleshooting page", () => {
  const page = readFileSync(join(ROOT, 'docs/troubleshooting.md'), 'utf8');
  for (const { alert, expr } of rules) {
    assert.match(page, `\n### ${alert}\n`);
    for (const name of expr.match(/hcp_karpenter_\w+/g)) assert.ok(registry.getSingleMetric(name), name);
  }
});

test(
  "the dashboard names only metrics that the agent serves, and each of its queries gives a cluster's figure once",
  ['promtool'],
  async () => {
    const { data } = objectsIn(render(fleet(), hostedCluster('a')), '/monitoring/').one('ConfigMap');
    const text = data['hcp-karpenter.json'];
    for (const name of text.match(/hcp_karpenter_\w+/g))
      assert.ok(registry.getSingleMetric(name.replace(/_bucket$/, '')), name);

    const values = {
      'cluster_info{hosted_cluster="clusters/a",ring="canary",': '1x60',
      'ready{': '1x60',
      'condition_failed{type="Active",reason="Paused",': '1x60',
      'condition_warning{reason="DriftOld",': '1x60',
      'karpenter_scheduler_unschedulable_pods_count{': '4x60',
      'karpenter_nodeclaims_disrupted_total{reason="drifted",': '0+1x60',
      'karpenter_nodepools_cost_total{nodepool="p",': '7x60',
      'nodes{': '5x60',
      'pool_nodes{pool="p",state="launching",': '1x60',
      'pool_nodes{pool="p",state="drifted",': '2x60',
      'token_issued_timestamp_seconds{': '600x60',
      'node_join_seconds_bucket{le="200",': '0+1x60',
      'node_join_seconds_bucket{le="+Inf",': '0+1x60',
    };
    // Two agents, as during a restart.
    const input_series = ['one', 'two'].flatMap((pod) =>
      // Only Karpenter's leader counts disruptions.
      Object.entries(values)
        .filter(([start]) => pod === 'one' || !start.includes('disrupted'))
        .map(([start, each]) => ({
          series: `${start.startsWith('karpenter') ? '' : 'hcp_karpenter_'}${start}namespace="a",pod="${pod}"}`,
          values: each,
        })),
    );
    const queries = JSON.parse(text).panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => `round(sum(${expr.replace(/\$(ring|cluster)/g, '.*')}))`),
    );
    const expected = [1, 1, 5, 1, 2, 3000, 100, 190, 1, 4, 60, 7];
    const promql_expr_test = queries.map((expr, i) => ({
      expr,
      eval_time: '1h',
      exp_samples: [{ labels: '{}', value: expected[i] }],
    }));
    const cwd = writeFiles({ 'tests.yaml': yaml({ tests: [{ interval: '1m', input_series, promql_expr_test }] }) });
    const { code, stdout, stderr } = await run('promtool', ['test', 'rules', 'tests.yaml'], { cwd });
    assert.equal([code, queries.length], [0, expected.length], stdout + stderr);
  },
);

test.run();
