// The forms of `karpenter.env` and `karpenter.settings`.
import * as z from 'zod';
import { durationSeconds } from '../core/base/duration.ts';
import { CONTROLLER_SETTINGS, REFUSED_SETTINGS, type ControllerSetting } from '../core/karpenter/settings.ts';

/** The variables that hcp-karpenter sets, or that have a setting of their own. */
const OWN_VARIABLES =
  /^(CLUSTER_(NAME|ENDPOINT|CA_BUNDLE)|AWS_(REGION|CONFIG_FILE|SHARED_CREDENTIALS_FILE|SDK_LOAD_CONFIG|EC2_METADATA_DISABLED)|LOG_LEVEL|(METRICS|HEALTH_PROBE)_PORT|INTERRUPTION_QUEUE|FEATURE_GATES|(SYSTEM|LEADER_ELECTION)_NAMESPACE|DISABLE_(WEBHOOK|LEADER_ELECTION)|LEADER_ELECTION_NAME|KUBECONFIG|(HTTPS?|NO)_PROXY)$/;

const isOwnVariable = (name: string): boolean =>
  OWN_VARIABLES.test(name) ||
  Object.values<ControllerSetting>(CONTROLLER_SETTINGS).some(
    ({ variable, alsoInEnv }) => variable === name && !alsoInEnv,
  );

const variable = z
  .string()
  .regex(/^[A-Za-z_][\w.-]*$/, "This is not a variable's name.")
  .refine(
    (name) => !isOwnVariable(name),
    'hcp-karpenter sets this variable. Use its setting, under karpenter, karpenter.settings or proxy, if it has one.',
  );

const text = z
  .union([z.string(), z.number(), z.boolean()], { error: 'Write text, in quotes. For valueFrom, use a patch.' })
  .transform(String);

const asMapping = z.record(variable, text);
const asList = z
  .array(z.strictObject({ name: variable.describe("The variable's name."), value: text.describe('Its value.') }))
  .transform((list) => Object.fromEntries(list.map(({ name, value }) => [name, value])));

/** A mapping, or a list as in a pod's spec. Either way the layers merge by name. */
export const controllerEnvSchema = z.union([asMapping, asList], {
  error: ({ input }) =>
    (Array.isArray(input) ? asList : asMapping)
      .safeParse(input)
      .error?.issues.map((issue) => ('issues' in issue ? issue.issues[0] : issue))[0]?.message,
});

/** Helm's values quote some numbers, so either spelling is taken. */
const numberWhere = (holds: (value: number) => boolean, message: string): z.ZodType<string | number> =>
  z.union([z.number(), z.string().regex(/^\d+(\.\d+)?$/, message)]).refine((value) => holds(Number(value)), message);

const DURATION = 'Write a duration with its unit, such as 10s.';

const FORMS = {
  flag: z.boolean(),
  duration: z.string(DURATION).refine((value) => durationSeconds(value) >= 0, DURATION),
  fraction: numberWhere(
    (value) => value >= 0 && value < 1,
    'Despite its name this is a fraction. Write 0.075 for 7.5%.',
  ),
  count: numberWhere((value) => Number.isInteger(value) && value >= 0, 'Write a whole number.'),
};

const toSchema = ({ form, description }: ControllerSetting): z.ZodType<string | number | boolean> =>
  (typeof form === 'string' ? FORMS[form] : z.enum(form)).describe(description);

export const controllerSettingsSchema = z
  .strictObject({
    ...Object.fromEntries(
      Object.entries(REFUSED_SETTINGS).map(([name, remedy]) => [name, z.never(remedy).describe(remedy)]),
    ),
    ...Object.fromEntries(Object.entries(CONTROLLER_SETTINGS).map(([name, setting]) => [name, toSchema(setting)])),
  })
  .partial();
