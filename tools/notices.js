// The licence notices of the packages that a bundle holds.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const INSTANCE_TYPES =
  'The catalogue of instance types is generated from the EC2 data of moto, https://github.com/getmoto/moto (Apache-2.0)';

function noticeOf(dir) {
  const { name, version, license } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  if (!license && !files.length) throw new Error(`${name} states no licence, so it cannot be bundled.`);
  const texts = files.map((file) => readFileSync(join(dir, file), 'utf8').trim());
  return [`${name} ${version} (${license ?? 'see below'})`, ...texts].join('\n\n');
}

/** `metafile` is esbuild's account of a build. */
export function noticesFor(metafile) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const dirs = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...dirs].sort().map(noticeOf);
  if (inputs.includes('core/ec2/table.ts')) notices.push(INSTANCE_TYPES);
  return `${['These packages are bundled in this directory.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
