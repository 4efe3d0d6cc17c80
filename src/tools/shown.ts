import { isAlwaysDenied } from "../permissions/decide.ts";
import type { MemberProfile } from "../records/members.ts";
import type { ToolSpec } from "../records/messages.ts";
import { LEAD } from "../records/names.ts";
import { configuredMembers, memberConfig, type TeamConfig } from "../records/team-file/config.ts";
import { isJsonObject, type JsonObject } from "../util/json.ts";
import { isBlank } from "../util/text.ts";
import { hasOwnIntent, type Tool, type ToolDispatchMap } from "./tool.ts";

/**
 * Which of its tools a member is shown. Every call pays for each description, so what the member could make no use
 * of is left out. A tool or field that is left out still works if it is used. All that is read here is fixed when
 * a query starts, so the list never changes inside one.
 */

interface Viewer {
  config: TeamConfig;
  profile: MemberProfile;
  /** Whether it is the only member on its thread's roster. */
  is_alone?: boolean | undefined;
}

interface Situation extends Viewer {
  hasTeam: boolean;
  /** Whether it has this tool, and no rule denies all of its calls. */
  can(tool: string): boolean;
}

type Condition = (situation: Situation) => boolean;

const inATeam: Condition = ({ hasTeam }) => hasTeam;
const runsCode: Condition = ({ can }) => can("bash") || can("run_js");
const changesFiles: Condition = (situation) =>
  runsCode(situation) || situation.can("write_file") || situation.can("edit_file");
/** A member that changes no files can still review a teammate's worktree, or merge it. */
const usesWorktrees: Condition = (situation) => situation.hasTeam || changesFiles(situation);
const labelsAreClaimed: Condition = ({ config }) =>
  configuredMembers(config).some(({ may_claim }) => may_claim.length > 0);

/**
 * When each of Kumi's tools is of use, if not always. A member on its own can still be handed a task by a person or
 * a schedule, and can withdraw a request, so it keeps `task_update`, `decline` and `respond`.
 */
const TOOLS: Record<string, Condition> = {
  spawn_teammate: inATeam,
  send_message: inATeam,
  team_status: inATeam,
  task_create: inATeam,
  // A task that names a member or its role comes to it unasked.
  task_claim: ({ config, profile, hasTeam }) =>
    hasTeam && !!memberConfig(config, profile.name)?.may_claim.length,
  task_list: inATeam,
  request_shutdown: inATeam,
  submit_plan: ({ config, profile }) =>
    profile.lineage.some((name) => memberConfig(config, name)?.plan_approval),
  runtime_task: runsCode,
  worktree_enter: usesWorktrees,
  worktree_close: usesWorktrees,
  http_request: ({ config }) => config.network.allow.length > 0,
};

/** The same for optional fields, by their paths. */
const FIELDS: Record<string, Record<string, Condition>> = {
  task_create: { labels: labelsAreClaimed, check: ({ can }) => can("bash") },
  task_update: { owner: inATeam, dependencies: inATeam },
  worktree_enter: { task_id: inATeam },
  subagent: { agent: ({ config }) => config.plugins.length > 0 },
  schedule_create: {
    "task_template.owner": inATeam,
    "task_template.role": inATeam,
    "task_template.labels": labelsAreClaimed,
    "job.deliver": ({ config }) => config.slack !== undefined,
  },
};

/** Tools whose input can take long to write. Unless that is streamed eagerly, it is held back, and the stream looks dead. */
const LONG_INPUTS = [
  "spawn_teammate",
  "send_message",
  "finish",
  "task_create",
  "task_update",
  "submit_plan",
  "subagent",
  "write_file",
  "edit_file",
  "bash",
  "run_js",
  "http_request",
];

/** The `intent` field that every tool gets. It has no description, since the system prompt explains it once. */
const INTENT = { type: "string" };

/** `hasTeam`: whether the member has teammates, or can make some. */
export function shownTools(viewer: Viewer, tools: ToolDispatchMap): { specs: ToolSpec[]; hasTeam: boolean } {
  const { config, profile, is_alone } = viewer;
  const isPlanMode = config.permissions.mode === "plan";
  const can = (name: string): boolean => {
    const tool = tools.get(name);
    return (
      !!tool &&
      !(isPlanMode && tool.always_changes) &&
      !isAlwaysDenied(config.permissions, profile.lineage, name)
    );
  };
  const hasTeam = !is_alone || (profile.name === LEAD && can("spawn_teammate") && config.limits.members > 1);
  const situation = { ...viewer, hasTeam, can };
  const specs = [...tools.values()]
    .filter(({ name }) => can(name) && (entryFor(TOOLS, name)?.(situation) ?? true))
    .map((tool) => specOf(tool, situation));
  return { specs, hasTeam };
}

function specOf(tool: Tool, situation: Situation): ToolSpec {
  const { name, description, route } = tool;
  const schema = Object.entries(entryFor(FIELDS, name) ?? {})
    .filter(([, isOfUse]) => !isOfUse(situation))
    .reduce((rest, [path]) => withoutField(rest, path.split(".")), tool.input_schema);
  const own = propertiesOf(schema);
  return {
    name,
    ...(!isBlank(description) && { description }),
    input_schema: {
      ...schema,
      type: "object",
      properties: hasOwnIntent(tool) ? own : { ...own, intent: INTENT },
    },
    ...((route.source !== "native" || LONG_INPUTS.includes(name)) && { eager_input_streaming: true }),
  };
}

function withoutField(schema: JsonObject, [field = "", ...deeper]: string[]): JsonObject {
  const { [field]: inner, ...others } = propertiesOf(schema);
  const isParent = deeper.length > 0 && isJsonObject(inner);
  return { ...schema, properties: isParent ? { ...others, [field]: withoutField(inner, deeper) } : others };
}

function propertiesOf({ properties }: JsonObject): JsonObject {
  return isJsonObject(properties) ? properties : {};
}

/** Reads only a table's own keys, since a team's tool may have a name such as "constructor". */
function entryFor<T>(table: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}
