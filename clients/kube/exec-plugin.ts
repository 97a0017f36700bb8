// Runs a kubeconfig's credential plugin as kubectl does. client-node's own gives it no terminal and no KUBERNETES_EXEC_INFO,
// and runs it again for every request unless it names an expiry.
import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { Failure, describeError } from '../../core/base/errors.ts';
import { isObject, parseJson, valueAt, type JsonObject } from '../../core/base/json.ts';

export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command: string;
  readonly args?: string[] | null;
  readonly env?: { name: string; value: string }[] | null;
  readonly interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  readonly provideClusterInfo?: boolean;
  readonly installHint?: string;
}

export interface ExecCredential {
  readonly token?: string;
  readonly clientCertificateData?: string;
  readonly clientKeyData?: string;
  readonly expirationTimestamp?: string;
}

/** A credential is renewed this long before it expires, so that it still works when it arrives. */
const MARGIN_MS = 10_000;

async function runPlugin(exec: ExecConfig, cluster: JsonObject): Promise<ExecCredential> {
  const { apiVersion, command, installHint = 'Install it.' } = exec;
  const interactive = exec.interactiveMode !== 'Never' && !!process.stdin.isTTY;
  const info = {
    apiVersion,
    kind: 'ExecCredential',
    spec: { interactive, cluster: exec.provideClusterInfo ? cluster : undefined },
  };
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const child = spawn(command, exec.args ?? [], {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const exit = new Promise((resolve, reject) =>
    child
      .on('close', resolve)
      .on('error', (error) =>
        reject(new Failure(`Cannot start the kubeconfig's plugin ${command}: ${describeError(error)}. ${installHint}`)),
      ),
  );
  const [code, output] = await Promise.all([exit, text(child.stdout)]);
  const status = valueAt(parseJson(output), ['status']);
  if (code === 0 && isObject(status)) return status;
  throw new Failure(
    `The kubeconfig's plugin ${command} gave no credential. Log in, and check it with: kubectl get --raw /api`,
  );
}

/** Gives the plugin's credential. Requests that come at once share one run. */
export function execCredentials(exec: ExecConfig, cluster: JsonObject): () => Promise<ExecCredential> {
  let current: Promise<ExecCredential> | undefined;
  let renewAt = Infinity;
  return () => {
    if (current && Date.now() < renewAt) return current;
    renewAt = Infinity;
    current = runPlugin(exec, cluster);
    current.then(
      ({ expirationTimestamp = '' }) => (renewAt = Date.parse(expirationTimestamp) - MARGIN_MS || Infinity),
      () => (renewAt = Date.now() + MARGIN_MS),
    );
    return current;
  };
}
