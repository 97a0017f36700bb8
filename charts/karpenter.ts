import { k8s } from 'cdk8s-plus-28';
import { canonical } from '../core/base/json.ts';
import { NAMES, shortHash, WEB_IDENTITY_DIR } from '../core/contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { controllerEnv, defaultImage } from '../core/karpenter/controller.ts';
import { settingsEnv } from '../core/karpenter/settings.ts';
import { withoutSerializer } from './api-objects.ts';
import { addComponent, resources } from './component.ts';
import type { Layout } from './layout.ts';
import type { ManifestFile } from './manifest-file.ts';
import type { KarpenterComponent } from './members.ts';

const AWS_DIR = '/etc/karpenter/aws';

const Secret = withoutSerializer(k8s.KubeSecret);

function replicasInGit({ settings }: Cluster, layout: Layout): number | undefined {
  if (settings.state === 'detached') return 0;
  return layout.karpenter.needsAccessSecret ? (settings.karpenter.replicas ?? 1) : undefined;
}

/** Karpenter's controller, with its AWS config file. That file names a role and a path, and holds nothing secret. */
export function addKarpenter(file: ManifestFile, cluster: Cluster, layout: Layout): KarpenterComponent {
  const { karpenter, images } = cluster.settings;
  const { infraID, region, roleARN } = cluster;
  const { replicas = 1 } = karpenter;
  const credentials = `[default]\nrole_arn = ${roleARN}\nweb_identity_token_file = ${WEB_IDENTITY_DIR}/token\nsts_regional_endpoints = regional\nregion = ${region}\n`;
  const secret = new Secret(file, 'credentials', {
    metadata: { name: NAMES.credentials, namespace: cluster.podNamespace },
    type: 'Opaque',
    stringData: { credentials },
  });
  const component = addComponent(file, cluster, layout, {
    name: NAMES.karpenter,
    identity: layout.karpenter,
    replicas: replicasInGit(cluster, layout),
    spread: replicas > 1,
    container: {
      name: 'karpenter',
      image: images.karpenter ?? defaultImage(karpenter.version),
      resources: resources(karpenter.resources.requests, karpenter.resources.limits),
      volumeMounts: [{ name: 'aws', mountPath: AWS_DIR, readOnly: true }],
    },
    env: {
      ...controllerEnv({
        ...karpenter,
        region,
        clusterName: infraID,
        endpoint: layout.endpoint,
        leaseNamespace: layout.leaseNamespace,
      }),
      AWS_CONFIG_FILE: `${AWS_DIR}/credentials`,
      AWS_SHARED_CREDENTIALS_FILE: `${AWS_DIR}/credentials`,
      AWS_SDK_LOAD_CONFIG: 'true',
      // Without this, a broken role would leave Karpenter with the identity of the node that it runs on.
      AWS_EC2_METADATA_DISABLED: 'true',
      ...canonical({ ...settingsEnv(karpenter.settings), ...karpenter.env }),
    },
    volumes: [{ name: 'aws', secret: { secretName: NAMES.credentials } }],
    // The SDK reads the file once, so a new role needs a new pod.
    podAnnotations: { 'hcp-karpenter.dev/credentials-hash': shortHash(credentials) },
  });
  return { ...component, credentials: secret };
}
