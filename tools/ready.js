// Installs and builds where needed, so that each README command works on a fresh clone.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { sourceStamp } from './stamp.js';

const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', process.stderr, 'inherit'] });

// `npm pack --dry-run` hands its flag down to this script, and the install has to happen all the same.
if (!existsSync('node_modules/esbuild'))
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--no-dry-run');
const isBuilt = () => existsSync('lib/.stamp') && readFileSync('lib/.stamp', 'utf8') === sourceStamp();
if (!process.argv.includes('--no-build') && !isBuilt()) run(process.execPath, 'tools/build.js');
