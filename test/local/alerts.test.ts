import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { registry } from '../../sync/metrics.ts';
import { ROOT, run } from '../rig/process.ts';
import { alertRules } from '../support/alerts.ts';
import { writeFiles, yaml } from '../support/fleet.ts';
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
  HcpKarpenterInstancesLeaked: [
    { 'leaked_instances{namespace="bad"}': '0 0 3 stale', 'leaked_instances{namespace="good"}': '0x3' },
    { '1m': [], '120m': ['bad'], '400m': [] },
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
    assert.equal([code, tests.length], [0, 5], stdout + stderr);
  },
);

test("each uses the agent's own metrics, and has a section in the troubleshooting page", () => {
  const page = readFileSync(join(ROOT, 'docs/troubleshooting.md'), 'utf8');
  for (const { alert, expr } of rules) {
    assert.match(page, `\n### ${alert}\n`);
    for (const name of expr.match(/hcp_karpenter_\w+/g)) assert.ok(registry.getSingleMetric(name), name);
  }
});

test.run();
