// Runs the team's own checks. Only `rollout` does, since the other commands run on pull requests.
import { spawn } from 'node:child_process';
import { escapeRegExp } from 'es-toolkit';
import { SECOND_MS } from '../../../core/base/clock.ts';
import { describeError } from '../../../core/base/errors.ts';
import { send } from '../../../core/base/http.ts';
import { omit, parseJson, valueAt, type StringMap } from '../../../core/base/json.ts';
import { oneLine } from '../../../core/base/text.ts';
import { qualifiedName } from '../../../core/contract/cluster-names.ts';
import type { PrometheusQuery } from '../../../inventory/cluster.ts';
import { listChecks, resolvePolicy } from '../../../inventory/rollout.ts';
import { GIT_SECRETS } from '../../../inventory/team-checks.ts';
import type { Job } from '../../publish/job.ts';
import type { CheckResult } from '../model/state.ts';
import type { Checker } from './facts.ts';

type Look = Omit<CheckResult, 'at'>;

const DEFAULT_TIMEOUT_SECONDS = 60;
const INTERVAL_MS = 30 * SECOND_MS;
const MAX_DETAIL_LENGTH = 300;
/** With these a command could push in our name too. */
const GIT_ACCESS = [...GIT_SECRETS, 'GIT_SSH_COMMAND', 'GIT_SSH', 'SSH_AUTH_SOCK'];

const PASSED: Look = { result: 'passed', detail: '' };
const unknown = (detail: string): Look => ({ result: 'unknown', detail });

/** A string of PromQL, with the operator before it if that makes it a regular expression. */
const QUOTED = /([=!]~\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/g;

/** Fills in the variables within a query's strings, so that each value means only itself. */
export const fillQuery = (query: string, values: StringMap): string =>
  query.replace(QUOTED, (_, operator: string | undefined, text: string) => {
    const filled = text.replace(/\$\{(\w+)\}/g, (variable, name: string) => {
      const value = Object.hasOwn(values, name) ? (values[name] ?? '') : variable;
      const literal = operator ? escapeRegExp(value) : value;
      return text.startsWith('`')
        ? literal
        : literal.replace(/[\\"']/g, (sign) => `\\x${sign.charCodeAt(0).toString(16)}`);
    });
    return `${operator ?? ''}${filled}`;
  });

function readValues(data: unknown): unknown[] | undefined {
  const result = valueAt(data, ['result']);
  if (valueAt(data, ['resultType']) === 'scalar') return [valueAt(result, [1])];
  return valueAt(data, ['resultType']) === 'vector' && Array.isArray(result)
    ? result.map((series) => valueAt(series, ['value', 1]))
    : undefined;
}

/** Judges the body of an answer from /api/v1/query. */
export function judgeAnswer(
  answer: unknown,
  { min = -Infinity, max = Infinity }: Pick<PrometheusQuery, 'min' | 'max'>,
): Look {
  const warning = valueAt(answer, ['warnings', 0]);
  if (warning) return unknown(`The answer may be partial: ${JSON.stringify(warning)}`);
  const values = readValues(valueAt(answer, ['data']))?.map((text) =>
    typeof text === 'string' ? Number(text.replace('Inf', 'Infinity')) : NaN,
  );
  if (!values) return unknown('The query has to give an instant vector or a scalar.');
  const outlier = values.find((value) => value < min || value > max);
  if (outlier !== undefined)
    return { result: 'failed', detail: `The value is ${outlier}, ${outlier < min ? `below ${min}` : `above ${max}`}.` };
  if (!values.length) return unknown('The query gives no data.');
  return values.some(Number.isNaN) ? unknown('The value is NaN.') : PASSED;
}

async function askPrometheus(check: PrometheusQuery, values: StringMap, timeoutSeconds: number): Promise<Look> {
  const token = check.tokenEnv && process.env[check.tokenEnv]?.trim();
  if (check.tokenEnv && !token) return unknown(`The variable ${check.tokenEnv} is not set.`);
  // Without partial_response, Thanos answers with what it has when a store is down.
  const form = { query: fillQuery(check.query, values), timeout: `${timeoutSeconds}s`, partial_response: 'false' };
  const url = new URL(check.url);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query`;
  const headers = {
    'content-type': 'application/x-www-form-urlencoded',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const body = Buffer.from(new URLSearchParams(form).toString());
  const response = await send({ url: url.href, method: 'POST', headers, body }, { timeoutSeconds });
  const answer = parseJson(response.body.toString());
  if (response.status === 200 && valueAt(answer, ['status']) === 'success') return judgeAnswer(answer, check);
  return unknown(
    `The server answers HTTP ${response.status}: ${JSON.stringify(valueAt(answer, ['error']) ?? 'no result')}`,
  );
}

/** Its output goes nowhere, since a message is committed to Git, and only the script knows what is secret in it. */
const runCommand = (
  [program = '', ...args]: readonly string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
  timeoutSeconds: number,
): Promise<Look> =>
  new Promise((resolve) => {
    const child = spawn(program, args, { cwd, env, stdio: 'ignore', detached: true });
    const limit = setTimeout(() => {
      resolve(unknown(`${program} did not end within ${timeoutSeconds} s.`));
      // A negative id means the whole group, so that nothing which the command has started is left running.
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    }, timeoutSeconds * SECOND_MS);
    child.on('error', (error) => resolve(unknown(`${program} cannot be started: ${describeError(error)}`)));
    child.on('close', (code, signal) => {
      clearTimeout(limit);
      resolve(
        code === 0
          ? PASSED
          : { result: code === 1 ? 'failed' : 'unknown', detail: `${program} ends with ${signal ?? `exit ${code}`}.` },
      );
    });
  });

/** `directory` is the fleet's, in which commands run. */
export function createChecker({ rollout, fleet, remote }: Job, directory: string): Checker {
  const infraIDs = new Map(fleet.clusters.map(({ entry, infraID }) => [qualifiedName(entry), infraID]));
  const secrets = [remote.token, ...GIT_SECRETS.map((name) => process.env[name])].flatMap((each) => each?.trim() || []);
  // CI often has the token under a second name too.
  const inherited = omit(
    process.env,
    (name) => GIT_ACCESS.includes(name) || secrets.some((each) => process.env[name]?.trim() === each),
  );
  return {
    intervalMs: Math.min(INTERVAL_MS, (resolvePolicy(rollout).timeoutSeconds * SECOND_MS) / 8),
    async run({ key, ring, entry }, name, build) {
      const {
        prometheus,
        command = [],
        timeoutSeconds = DEFAULT_TIMEOUT_SECONDS,
      } = listChecks(rollout, ring).find((each) => each.name === name) ?? {};
      const values = {
        CLUSTER_NAME: infraIDs.get(key) ?? '',
        CLUSTER: entry.id,
        CLUSTER_NAMESPACE: entry.namespace,
        MANAGEMENT_CLUSTER: entry.managementCluster,
        RING: ring,
        BUILD: String(build),
      };
      if (!prometheus) return runCommand(command, directory, { ...inherited, ...values }, timeoutSeconds);
      const { result, detail } = await askPrometheus(prometheus, values, timeoutSeconds).catch((error: unknown) =>
        unknown(describeError(error)),
      );
      const token = process.env[prometheus.tokenEnv ?? '']?.trim();
      return { result, detail: oneLine(token ? detail.replaceAll(token, '***') : detail, MAX_DETAIL_LENGTH) };
    },
  };
}
