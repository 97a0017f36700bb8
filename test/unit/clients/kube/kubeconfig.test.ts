import * as assert from 'uvu/assert';
import { fromSecret } from '../../../../clients/kube/kubeconfig.ts';
import { rejects, suite } from '../../../support/suite.ts';

const test = suite('a kubeconfig from a Secret');
const connect = (text) => fromSecret('The Secret a', () => text)();
const kubeconfig = (user, cluster = '') => `
apiVersion: v1
kind: Config
current-context: a
contexts: [{ name: a, context: { cluster: a, user: a } }]
clusters: [{ name: a, cluster: { server: 'https://127.0.0.1:1', ${cluster} } }]
users: [{ name: a, user: { ${user} } }]
`;

test('may name no program and no file, however that is spelt', async () => {
  const cases = [
    ['exec', kubeconfig('exec: { command: id }')],
    ['exec', kubeconfig('"\\x65xec": { command: id }')],
    ['exec', kubeconfig('<<: { exec: { command: id } }')],
    ['auth-provider', kubeconfig('auth-provider: { name: oidc }')],
    ['tokenFile', kubeconfig('tokenFile: /token')],
    ['client-certificate, client-key', kubeconfig('client-certificate: /a, client-key: /b')],
    ['certificate-authority', kubeconfig('token: a', 'certificate-authority: /ca')],
  ];
  for (const [keys, text] of cases) await rejects(connect(text), `The Secret a holds a kubeconfig with ${keys},`);
});

test('may have those words in its values', async () => {
  assert.is((await connect(kubeconfig('token: "exec: no"'))).options.headers.Authorization, 'Bearer exec: no');
});

test.run();
