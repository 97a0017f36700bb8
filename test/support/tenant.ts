// What a guest's tenant can do that gets in the agent's way.
import { json } from 'node:stream/consumers';
import { base64, ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { defer } from './cleanup.ts';
import { answerJson, serve } from './proxy.ts';

/** Runs a pod on this node, under a PodDisruptionBudget that allows no eviction. */
export async function protectedPod(guest, nodeName) {
  const labels = { app: 'ledger' };
  await guest.apply(ref('ServiceAccount', 'default/default'));
  const pod = await guest.create({
    ...ref('Pod'),
    metadata: { name: 'ledger-0', namespace: 'default', labels },
    spec: {
      nodeName,
      terminationGracePeriodSeconds: 0,
      containers: [{ name: 'app', image: 'registry.example.com/app:1' }],
    },
  });
  const budget = await guest.create({
    ...ref('PodDisruptionBudget', 'default/ledger'),
    spec: { maxUnavailable: 0, selector: { matchLabels: labels } },
  });
  defer(() => Promise.all([guest.remove(pod), guest.remove(budget)]));
}

/** Has a webhook refuse each change of a class with this message. Without a message it never answers, and so times out. */
export async function classWebhook(guest, message) {
  const { serving, ca } = guest.server;
  const server = await serve(async (request, response) => {
    const { request: review, ...envelope } = await json(request);
    if (message)
      answerJson(response, 200, { ...envelope, response: { uid: review.uid, allowed: false, status: { message } } });
  }, serving);
  const rule = {
    apiGroups: ['karpenter.k8s.aws'],
    apiVersions: ['*'],
    operations: ['UPDATE'],
    resources: ['ec2nodeclasses'],
  };
  const configuration = await guest.create({
    ...ref('ValidatingWebhookConfiguration', 'tenant'),
    webhooks: [
      {
        name: 'classes.tenant.example.com',
        clientConfig: { url: server.url, caBundle: base64(ca) },
        rules: [rule],
        timeoutSeconds: 2,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  defer(() => guest.remove(configuration));
  const probe = () =>
    guest.patch(ref('EC2NodeClass', 'default'), { metadata: { labels: { probe: 'yes' } } }, '?dryRun=All');
  await until('the webhook to be called', () =>
    probe().then(
      () => false,
      () => true,
    ),
  );
}
