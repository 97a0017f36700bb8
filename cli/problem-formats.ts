// A fleet's problems in the forms that put each on its line in a pull request.
import { join, relative, sep } from 'node:path';
import { type StringMap } from '../core/base/json.ts';
import { PRODUCT, VERSION } from '../core/contract/names.ts';
import { ERROR_CHECKS, WARNING_CHECKS } from '../inventory/checks/ids.ts';
import { type Problem } from '../inventory/problems.ts';

const REASONS: StringMap = { ...ERROR_CHECKS, ...WARNING_CHECKS };

/** From the working directory, which in CI is the root of the repository. */
const splitPath = (directory: string, { file }: Problem): string[] => relative('.', join(directory, file)).split(sep);

const formatMessage = ({ field, message }: Problem): string => (field ? `${field}: ${message}` : message);

export function toSarif(directory: string, problems: readonly Problem[]): object {
  const rules = [...new Set(problems.map(({ check }) => check))].map((id) => ({
    id,
    shortDescription: { text: REASONS[id] },
  }));
  const results = problems.map((problem) => ({
    ruleId: problem.check,
    level: problem.severity,
    message: { text: formatMessage(problem) },
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: splitPath(directory, problem).map(encodeURIComponent).join('/') },
          region: { startLine: problem.line ?? 1 },
        },
      },
    ],
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: PRODUCT, version: VERSION, rules } }, results }],
  };
}

/** GitHub's runner decodes these characters in a message, and also `:` and `,` in a property. */
const escapeMessage = (text: string): string => text.replace(/[%\r\n]/g, encodeURIComponent);
const escapeProperty = (text: string): string => escapeMessage(text).replace(/[:,]/g, encodeURIComponent);

export function toWorkflowCommand(directory: string, problem: Problem): string {
  const file = escapeProperty(splitPath(directory, problem).join('/'));
  return `::${problem.severity} file=${file},line=${problem.line ?? 1},title=${problem.check}::${escapeMessage(formatMessage(problem))}`;
}
