// Reads what AutoNode has made in one cluster.
import { Failure } from '../../core/base/errors.ts';
import { valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { OPENSHIFT_CLASS_VERSIONS } from '../../core/contract/auto-node.ts';
import { controlPlaneNamespace } from '../../inventory/hosted.ts';
import { KubeClient } from '../../clients/kube/client.ts';
import { fromFiles } from '../../clients/kube/kubeconfig.ts';
import { NODE_CLAIMS, NODE_CLASSES, NODE_POOLS, type KubeObject } from '../../clients/kube/resources.ts';
import type { RawClaim } from '../../clients/guest/objects.ts';
import { connectToGuest } from '../guest.ts';
import type { LiveCluster } from '../import/live-clusters.ts';

interface OpenshiftClass extends KubeObject {
  spec?: { version?: string; kubelet?: JsonObject };
  status?: { releaseImage?: string; version?: string };
}

export interface AutoNodeClass {
  readonly own: OpenshiftClass;
  /** The EC2NodeClass that AutoNode made of it. That is what the nodes were launched from. */
  readonly generated: Manifest;
}

export interface LiveClaim extends RawClaim {
  status?: RawClaim['status'] & { imageID?: string };
}

export interface AutoNodeCluster {
  readonly hosted: LiveCluster;
  readonly management: KubeClient;
  readonly guest: KubeClient;
  readonly classes: readonly AutoNodeClass[];
  readonly pools: readonly Manifest[];
  readonly claims: readonly LiveClaim[];
}

export async function readAutoNode(
  hosted: LiveCluster,
  management: KubeClient,
  targetKubeconfig?: string,
): Promise<AutoNodeCluster> {
  const { name, namespace = '' } = hosted.object.metadata;
  const infraID = String(valueAt(hosted.object, ['spec', 'infraID']));
  const guest = targetKubeconfig
    ? new KubeClient(fromFiles([targetKubeconfig]))
    : await connectToGuest(management, controlPlaneNamespace(namespace, name), infraID);
  const own = (await guest.listServed<OpenshiftClass>(OPENSHIFT_CLASS_VERSIONS))?.items;
  if (!own?.length)
    throw new Failure(
      'Its guest has no OpenshiftEC2NodeClass, so AutoNode has not run there. Add it with import instead.',
    );
  const generated = new Map((await guest.list<Manifest>(NODE_CLASSES)).map((each) => [each.metadata.name, each]));
  const classes = own.map((each) => {
    const made = generated.get(each.metadata.name);
    if (!made)
      throw new Failure(
        `AutoNode has made no EC2NodeClass of the OpenshiftEC2NodeClass ${each.metadata.name}. Mend or delete that one first.`,
      );
    return { own: each, generated: made };
  });
  return {
    hosted,
    management,
    guest,
    classes,
    pools: await guest.list<Manifest>(NODE_POOLS),
    claims: await guest.list<LiveClaim>(NODE_CLAIMS),
  };
}
