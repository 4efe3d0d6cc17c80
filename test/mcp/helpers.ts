import { env } from "cloudflare:workers";
import { newCrew } from "../support/crew.ts";
import { script, serve, until } from "../support/model.ts";

/** One transparent pixel. */
export const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

export const host = (server) => serve((_, request) => server.fetch(request));

/** A team of one, whose only server is `sky`. */
export function crewOf(url, settings = {}, config = {}, options = {}) {
  const mcp_servers = [{ name: "sky", url, read_only: ["get*"], ...settings }];
  return newCrew({ lead: script() }, { mcp_servers, ...config }, options);
}

/** Runs a job in which the lead makes these calls at once. Gives their results. */
export async function use(crew, ...calls) {
  const { lead } = crew.brains;
  const before = lead.turns.length;
  lead.think = script(calls);
  await crew.run();
  return lead.turns[before + 1].results;
}

/** Runs a job, and gives the MCP tools that the lead had in it. */
export async function toolsNow(crew) {
  crew.brains.lead.think = script();
  await crew.run();
  return crew.brains.lead.turns.at(-1).tools.filter((name) => name.startsWith("mcp__"));
}

export const statesOf = (crew) =>
  until(async () => {
    const states = await crew.list("/mcp");
    return states.every(({ status }) => status !== "pending") && states;
  }, "the servers to be listed");

export const stateOf = async (crew) => (await statesOf(crew))[0];

/** As if the time for every refresh had come. */
export function makeDue({ identity }) {
  return env.DB.prepare("UPDATE mcp_connections SET refresh_at = 0 WHERE team_id = ?")
    .bind(identity.team_id)
    .run();
}

/** The images and documents in the results that a turn had just been given. */
export function mediaIn(turn) {
  const results = turn.body.messages.at(-1).content.filter((block) => block.type === "tool_result");
  return results.flatMap((result) => result.content).filter((block) => block.type !== "text");
}
