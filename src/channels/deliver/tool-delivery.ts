import { knownServers } from "../../mcp/catalogs.ts";
import { Undeliverable } from "../../platform/sending.ts";
import type { Secrets } from "../../records/secrets.ts";
import { sender } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { ownTools } from "../../tools/list.ts";
import { mcpTools } from "../../tools/mcp/tools.ts";
import { type CallSite, fireHooks } from "../../tools/pipeline/call-site.ts";
import { hooksOf } from "../../tools/pipeline/hooks.ts";
import { runDetached, traitsOf } from "../../tools/pipeline/pipeline.ts";
import type { Tool } from "../../tools/tool.ts";
import { Refusal } from "../../util/errors.ts";
import { isJsonObject, type JsonObject, valueAt } from "../../util/json.ts";

/** An item of the outbox. One that release 0.1.0 stored has no `call_id`, only the header that was made from it. */
type ToolDelivery = { job_id: string; tool: string; input: JsonObject } & (
  | { call_id: string }
  | { headers: { "idempotency-key": string } }
);

/**
 * Calls a tool on behalf of an ended job's owner, through the same pipeline as a member's approved call. The
 * tool and the rules are read at each attempt, so a new deny rule stops a delivery that is waiting.
 */
export const toolDelivery = sender<ToolDelivery>("tool", {
  async send(team, delivery, secrets) {
    const { job_id, tool: name } = delivery;
    const tool = await findTool(team, name, secrets);
    const site = siteOf(team, job_id, { tool, secrets });
    const id = "call_id" in delivery ? delivery.call_id : delivery.headers["idempotency-key"];
    const origin = { id, name, detached: true, approver: null, cannotRepeat: ignore };
    const filled = withDeclaredTexts(tool.input_schema, delivery.input);
    const hooks = await fireHooks(site, origin, "pre_tool", { tool_name: name, input: filled });
    if (hooks.decision) throw new Undeliverable(`A hook of the deployment objects: ${hooks.reason}`);
    const input = hooks.input ?? filled;
    const output = await runDetached(site, origin, {
      tool: name,
      input,
      intent: null,
      worktree: null,
      destination: null,
    });
    if (!output.is_error) return;
    // A tool in code says itself whether it may run twice.
    const mayRetry = tool.route.source !== "code" || traitsOf(site, name, input)?.repeatable;
    throw (mayRetry && output.cause) || new Undeliverable(output.text);
  },
  describe: ({ job_id, tool }) => ({ kind: "tool", job_id, tool }),
  unordered: true,
});

/**
 * The call site of a delivery. No member reads its result, so it logs no events, stores no output and can ask nobody.
 */
function siteOf(
  team: TeamPort,
  jobId: string,
  { tool, secrets }: { tool: Tool; secrets: Secrets },
): CallSite {
  const { env, identity, config } = team;
  const { profile, job } = team.ownerOf(jobId);
  const { signal } = new AbortController();
  const noMember = (): Promise<never> =>
    Promise.reject(new Refusal("forbidden", "A delivery has nobody to ask."));
  return {
    env,
    identity,
    secrets,
    signal,
    assignment: { version: 0, config, profile, job: { ...job, unattended: true } },
    tools: new Map([[tool.name, keepingIntent(tool)]]),
    // The team file's author wrote the delivery, so only the deployment's own guard is asked.
    hooks: hooksOf({ env, secrets, signal }, { ...config, hooks: [] }).filter(
      ({ event }) => event === "pre_tool",
    ),
    authority: () => ({ permissions: config.permissions, lineage: profile.lineage, gate: null }),
    member: () => ({ plan: { todos: [], current_focus: null }, worktree: null, loaded_skills: [] }),
    teamLink: () => ({ operate: noMember, taskToComplete: noMember, taskId: noMember, readOutput: noMember }),
    storeOutput: async () => {},
    emit: ignore,
    noteBegun: ignore,
    charge: ignore,
    progress: ignore,
  };
}

async function findTool({ env, identity, config }: TeamPort, name: string, secrets: Secrets): Promise<Tool> {
  const isNamed = (tool: Tool): boolean => tool.name === name;
  // The limit on the size of a member's MCP tools must not drop this one.
  const holder = {
    env,
    identity,
    secrets,
    config: { ...config, tools: [name], members: [] },
    signal: new AbortController().signal,
    emit: ignore,
  };
  const tool =
    ownTools(env, config).find(isNamed) ?? (await mcpTools(holder, { jobHasEnded: true })).find(isNamed);
  if (tool) return tool;
  // A server that has not listed its tools may yet have this one, so that is worth another attempt.
  const unlisted = (await knownServers({ env, identity, secrets }, config)).find(
    ({ config, row }) => name.startsWith(`mcp__${config.name}__`) && !config.disabled && !row?.catalog,
  );
  if (unlisted)
    throw new Error(`The MCP server ${unlisted.config.name} has not listed its tools. See GET /mcp.`);
  throw new Undeliverable(`The team has no HTTP, code or MCP tool named ${name}.`);
}

/**
 * The tool, with `intent` declared as a field. Otherwise the pipeline would take it for a model's remark, and drop it.
 */
function keepingIntent(tool: Tool): Tool {
  const { properties } = tool.input_schema;
  return {
    ...tool,
    input_schema: {
      ...tool.input_schema,
      properties: { intent: {}, ...(isJsonObject(properties) && properties) },
    },
  };
}

function ignore(): void {}

/** Turns into text each value whose field the tool declares as a string, since a lone placeholder keeps its type. */
function withDeclaredTexts(schema: unknown, input: JsonObject): JsonObject {
  const fields = valueAt(schema, "properties");
  const entries = Object.entries(input).map(([name, value]) => [
    name,
    asDeclared(isJsonObject(fields) && fields[name], value),
  ]);
  return Object.fromEntries(entries);
}

function asDeclared(schema: unknown, value: unknown): unknown {
  if (valueAt(schema, "type") === "string") return typeof value === "string" ? value : JSON.stringify(value);
  if (Array.isArray(value)) return value.map((item) => asDeclared(valueAt(schema, "items"), item));
  return isJsonObject(value) ? withDeclaredTexts(schema, value) : value;
}
