// The annotations with which a fleet's class chooses its own boot data.
import type { z } from 'zod';
import { describeError } from '../../core/base/errors.ts';
import { canonical, type Path, type StringMap } from '../../core/base/json.ts';
import { namesIn } from '../../core/base/text.ts';
import type { BootSettings } from '../cluster.ts';
import type { Origin } from '../document.ts';
import * as field from '../fields.ts';
import { parseDocuments } from '../parse.ts';

export const BOOT_ANNOTATIONS = {
  kubelet: 'hcp-karpenter.dev/kubelet',
  release: 'hcp-karpenter.dev/release',
  config: 'hcp-karpenter.dev/config',
  tuningConfig: 'hcp-karpenter.dev/tuning-config',
} as const;

export const bootAnnotationPath = (key: keyof BootSettings): Path => ['metadata', 'annotations', BOOT_ANNOTATIONS[key]];

function readKubelet(origin: Origin, text: string): BootSettings['kubelet'] {
  const path = bootAnnotationPath('kubelet');
  try {
    return origin.read(field.kubeletConfig, parseDocuments(text)[0] ?? {}, path);
  } catch (error) {
    origin.error(
      'invalid-field',
      path,
      undefined,
      `Write kubelet fields as YAML or JSON, such as {podPidsLimit: 8192}. ${describeError(error)}`,
    );
    return undefined;
  }
}

export function readBootAnnotations(origin: Origin, annotations: StringMap): BootSettings {
  const read = <T>(key: keyof BootSettings, schema: z.ZodType<T>, parse: (text: string) => unknown): T | undefined => {
    const text = annotations[BOOT_ANNOTATIONS[key]];
    return text === undefined ? undefined : origin.read(schema, parse(text), bootAnnotationPath(key));
  };
  const kubelet = annotations[BOOT_ANNOTATIONS.kubelet];
  const others = canonical({
    release: read('release', field.image, (text) => text.trim()),
    config: read('config', field.configMapNames, namesIn),
    tuningConfig: read('tuningConfig', field.configMapNames, namesIn),
  });
  // Its nulls are kept: they take away what the class would inherit.
  return kubelet ? { ...others, kubelet: readKubelet(origin, kubelet) } : others;
}
