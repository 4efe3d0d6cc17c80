import * as z from "zod";
import { callPart } from "../../platform/calls.ts";
import { type AgentDefinition, agentDefinition } from "../../records/bundles/agents.ts";
import { textOf } from "../../records/bundles/files.ts";
import { fillFolders, mountPath } from "../../records/bundles/folders.ts";
import { MessageText } from "../../records/ids.ts";
import { readBundleFile } from "../../store/bundle-files.ts";
import { readAgents } from "../../store/skills.ts";
import { Refusal } from "../../util/errors.ts";
import { defineTool, type Tool, type ToolUseContext, teammatesOnly } from "../tool.ts";

export const subagentTool: Tool = defineTool({
  name: "subagent",
  description:
    "Runs a one-off helper with a clean context and your rights, and returns only its summary. For research whose steps you need not keep. Several can run at once. It cannot ask you anything.",
  input: z.strictObject({
    prompt: MessageText.describe("All that it needs to know, and what its summary must hold."),
    agent: z.string().min(1).optional().describe("One listed under Agents, if any."),
  }),
  traits: { effect: "shell", repeatable: true, concurrent: true },
  offered: teammatesOnly,
  async run({ prompt: task, agent }, context) {
    const { instructions = "", ...rights } = agent === undefined ? {} : await loadAgent(context, agent);
    const prompt = instructions === "" ? task : `${instructions}\n\n# Your task\n${task}`;
    const { team, member } = context;
    const text = await team.operate({ type: "start_subagent", prompt, worktree: member.worktree, ...rights });
    return { text, deferred: true };
  },
});

/** An agent goes by `plugin:name`, or by its name alone if no other has it. */
async function loadAgent({ env, identity, config }: ToolUseContext, name: string): Promise<AgentDefinition> {
  const agents = await callPart("D1", () => readAgents(env.DB, identity.tenant, config.plugins));
  const wanted = name.trim().toLowerCase();
  const [agent, rival] = agents.filter((each) => each.name === wanted || each.name.endsWith(`:${wanted}`));
  if (!agent || rival) {
    const names = agents.map((each) => each.name).join(", ");
    const advice = names === "" ? "The team has none: leave `agent` out." : `Give one of: ${names}.`;
    throw new Refusal("not_found", `"${name}" does not name one agent. ${advice}`);
  }
  const address = { tenant: identity.tenant, kind: "plugin", name: agent.bundle } as const;
  const bytes = await callPart("D1", () => readBundleFile(env.DB, address, agent.path));
  if (!bytes) throw new Refusal("conflict", `The plugin ${agent.bundle} was just replaced. Try again.`);
  const root = mountPath(config.skills, { kind: "plugin", bundle: agent.bundle });
  return agentDefinition(agent.path, fillFolders(textOf(bytes) ?? "", root));
}
