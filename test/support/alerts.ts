// Which of the rendered alerts fire for an agent's real metrics, by Prometheus's own evaluator.
import { run } from '../rig/process.ts';
import { fleet, hostedCluster, objectsIn, writeFiles, yaml } from './fleet.ts';
import { render } from './render.ts';

const EVALUATED_AT_SECONDS = 10 * 3600;

export const alertRules = () =>
  objectsIn(render(fleet(), hostedCluster('a')), '/management/').one('PrometheusRule').spec;

/** promtool's clock starts at 0, so a time keeps its distance from the moment of evaluation. */
function rebased(name, value) {
  if (!name.endsWith('timestamp_seconds') || !value) return value;
  return Math.round(value - Date.now() / 1000 + EVALUATED_AT_SECONDS);
}

function seriesOf(metrics = '') {
  const own = [...metrics.matchAll(/^(hcp_karpenter_\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels, value]) => [
    `${name}{${['namespace="a"', labels].filter(Boolean).join()}}`,
    rebased(name, Number(value)),
  ]);
  const up = ['up{namespace="a",container="agent",pod="hcp-karpenter-operator-1"}', Number(own.length > 0)];
  return [...own, up].map(([series, value]) => ({ series, values: `${value}x130` }));
}

/** The names of the alerts that fire if these metrics last for hours. Without metrics, the agent counts as down. */
export async function firingAlerts(metrics, rules = alertRules()) {
  const query = { expr: 'ALERTS{alertstate="firing"}', eval_time: `${EVALUATED_AT_SECONDS}s`, exp_samples: [] };
  const tests = [{ interval: '5m', input_series: seriesOf(metrics), promql_expr_test: [query] }];
  const cwd = writeFiles({
    'rules.yaml': yaml(rules),
    'tests.yaml': yaml({ rule_files: ['rules.yaml'], evaluation_interval: '5m', tests }),
  });
  // The test expects no alert, so promtool prints those that it finds.
  const { code, stdout, stderr } = await run('promtool', ['test', 'rules', 'tests.yaml'], { cwd });
  const names = [...(stdout + stderr).matchAll(/alertname="HcpKarpenter(\w+)"/g)].map(([, name]) => name);
  if (code !== 0 && !names.length) throw new Error(stdout + stderr);
  return names;
}
