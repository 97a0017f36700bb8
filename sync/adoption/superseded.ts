// Tells a tenant that an OpenshiftEC2NodeClass no longer does anything. The objects stay, for the way back.
import { isoTime } from '../../core/base/clock.ts';
import { admissionRule } from '../../core/contract/admission.ts';
import {
  AUTO_NODE_FINALIZERS,
  AUTO_NODE_USER,
  OPENSHIFT_CLASS,
  OPENSHIFT_CLASS_VERSIONS,
} from '../../core/contract/auto-node.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import {
  findCondition,
  POLICIES,
  POLICY_BINDINGS,
  type KubeObject,
  type ObjectCondition,
  type Resource,
} from '../../clients/kube/resources.ts';

const MESSAGE =
  'hcp-karpenter has taken over from AutoNode, so an OpenshiftEC2NodeClass has no effect. Change the EC2NodeClass, or ask the platform team.';
const REASON = 'Superseded';

const metadata = { name: 'hcp-karpenter-superseded', labels: { [LABELS.managedBy]: PRODUCT } };

const WARNING_POLICY = {
  metadata,
  spec: {
    failurePolicy: 'Ignore',
    matchConstraints: {
      resourceRules: (['CREATE', 'UPDATE'] as const).map((operation) =>
        admissionRule(OPENSHIFT_CLASS.group, OPENSHIFT_CLASS.plural, operation),
      ),
    },
    validations: [{ expression: `request.userInfo.username == '${AUTO_NODE_USER}'`, message: MESSAGE }],
  },
};

const WARNING_BINDING = { metadata, spec: { policyName: metadata.name, validationActions: ['Warn'] } };

interface OpenshiftClass extends KubeObject {
  status?: { conditions?: ObjectCondition[] };
}

/** A person who edits one sees the warning. A tool that applies one sees that it is not Ready. */
async function supersede(client: KubeClient, resource: Resource, object: OpenshiftClass, now: number): Promise<void> {
  let { metadata: own } = object;
  if (findCondition(object.status?.conditions, 'Ready')?.reason !== REASON) {
    const conditions = [
      { type: 'Ready', status: 'False', reason: REASON, message: MESSAGE, lastTransitionTime: isoTime(now) },
    ];
    own = (await client.merge(resource, own, { status: { conditions } }, { subresource: 'status' })).metadata;
  }
  const finalizers = own.finalizers?.filter((each) => !AUTO_NODE_FINALIZERS.includes(each));
  if (finalizers?.length !== own.finalizers?.length) await client.merge(resource, own, { metadata: { finalizers } });
}

export async function supersedeOpenshiftClasses(client: KubeClient, now: number): Promise<void> {
  const classes = await client.listServed<OpenshiftClass>(OPENSHIFT_CLASS_VERSIONS);
  if (!classes) return;
  for (const each of classes.items) await supersede(client, classes.resource, each, now);
  if (!(await client.get(POLICIES, metadata.name))) await client.applyIfAbsent(POLICIES, WARNING_POLICY);
  if (!(await client.get(POLICY_BINDINGS, metadata.name))) await client.applyIfAbsent(POLICY_BINDINGS, WARNING_BINDING);
}
