// The files that a conversion writes, tried against the fleet before any is written.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../core/base/errors.ts';
import { mergeJson, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { WARNING_CHECKS } from '../../inventory/checks/ids.ts';
import { readText } from '../../inventory/files.ts';
import { parseDocuments } from '../../inventory/parse.ts';
import { InvalidFleetError, type Problem } from '../../inventory/problems.ts';
import { resolveFleet } from '../../inventory/resolve.ts';
import { rewriteFleet } from '../../inventory/rewrite.ts';
import { formatConversion, type Conversion } from './convert.ts';
import { CONVERTED_DIR, type FixedCluster } from './sources.ts';

export interface Converted {
  readonly name: string;
  readonly fixed: FixedCluster;
  readonly conversion: Conversion;
}

export const convertedFile = ({ name }: Converted): string => `${CONVERTED_DIR}/${name}.yaml`;

/** A pool can launch only the architectures that its cluster has boot data for. Adding one replaces no node. */
function draftArchitectures(root: string, all: readonly Converted[]): [string, string][] {
  const added = all.flatMap(({ name, fixed: { cluster, pools } }) => {
    const before = cluster.settings.nodes.architectures;
    const architectures = [...new Set([...before, ...pools.map(({ spec }) => spec.arch)])];
    return architectures.length > before.length ? { match: { name }, settings: { nodes: { architectures } } } : [];
  });
  if (!added.length) return [];
  const { file, text } = rewriteFleet(root, 'the architectures', (fleet) =>
    mergeJson(fleet, {
      spec: { overrides: [...((valueAt(fleet, ['spec', 'overrides']) ?? []) as JsonObject[]), ...added] },
    }),
  );
  return text ? [[file, text]] : [];
}

function findProblems(root: string, drafts: ReadonlyMap<string, string>): readonly Problem[] {
  try {
    return resolveFleet(root, { drafts }).fleet.warnings;
  } catch (error) {
    if (error instanceof InvalidFleetError) return error.problems;
    throw error;
  }
}

/** What the checks object to was so in the fixed pool too. It is waived in the file, and said. */
function waive(converted: Converted, problems: readonly Problem[]): string {
  const { parts, remarks } = converted.conversion;
  const own = problems.filter(({ file, check }) => file === convertedFile(converted) && check in WARNING_CHECKS);
  for (const { check, message } of own) remarks.gap(true, `The file waives ${check}. ${message}`);
  const waived = parts.map(({ document }) => {
    const title = `(${String(document.kind)} ${String(valueAt(document, ['metadata', 'name']))})`;
    return [...new Set(own.filter((each) => each.document?.endsWith(title)).map(({ check }) => check))];
  });
  return formatConversion(converted.conversion, waived);
}

export interface ConvertedFile {
  readonly file: string;
  readonly text: string;
  /** `kept` is for a file that says something else, which may be a user's edit. */
  readonly action: 'written' | 'unchanged' | 'kept';
}

export function draftFiles(root: string, all: readonly Converted[]): ConvertedFile[] {
  const ofFleet = draftArchitectures(root, all);
  const withTexts = (getText: (each: Converted) => string): Map<string, string> =>
    new Map([...ofFleet, ...all.map((each) => [convertedFile(each), getText(each)] as const)]);
  const problems = findProblems(
    root,
    withTexts(({ conversion }) => formatConversion(conversion)),
  );
  const drafts = withTexts((each) => waive(each, problems));
  const errors = findProblems(root, drafts).filter(({ severity }) => severity === 'error');
  if (errors.length)
    throw new Failure(
      `The fleet would not be valid with these pools, so nothing is written.\n${new InvalidFleetError(errors).message}`,
    );
  return [...drafts].map(([file, text]) => {
    const path = join(root, file);
    if (!file.startsWith(`${CONVERTED_DIR}/`) || !existsSync(path)) return { file, text, action: 'written' };
    return {
      file,
      text,
      action: sameJson(parseDocuments(readText(path)), parseDocuments(text)) ? 'unchanged' : 'kept',
    };
  });
}
