// What MCP servers add to the time from posting a job to its first model call.
//
//   node scripts/run.js node bench/mcp.ts
import { olderServer, tool } from "../test/support/mcp.ts";
import { brain, listen, sleep, startServer } from "../test/support/server.ts";
import { median, times } from "./support/figures.ts";

const SERVERS = 3;
const TOOLS_EACH = 20;
/** Added to each request, so that one round trip would stand out. */
const LATENCY_MS = 100;
const ROUNDS = 31;

let requests = 0;

function slowServer() {
  const inputSchema = { type: "object", properties: { id: { type: "string" } } };
  const description = "Reads one record by its id. ".repeat(8);
  const mcp = olderServer(times(TOOLS_EACH, (n) => tool(`get_${n}`, { description, inputSchema })));
  return listen(async (request) => {
    requests += 1;
    await sleep(LATENCY_MS);
    return mcp.fetch(request);
  });
}

const server = await startServer();
const services = await Promise.all(times(SERVERS, slowServer));

/** Gives a function that runs one job, and says what came before its first model call. */
async function teamWith(name: string, urls: string[]) {
  const lead = brain();
  const team = server.kumi.team(name);
  const mcp_servers = urls.map((url, index) => ({ name: `server${index}`, url }));
  await team.apply({ members: [{ name: "lead", instructions: lead.mark }], mcp_servers });
  return async () => {
    const before = { at: performance.now(), requests };
    const sample = { ms: 0, requests: 0, tools: 0 };
    lead.think = ({ tools }) => {
      sample.ms = Math.round(performance.now() - before.at);
      sample.requests = requests - before.requests;
      sample.tools = tools.filter((each) => each.startsWith("mcp__")).length;
      return "Done.";
    };
    await team.jobs.run("Go.");
    return sample;
  };
}

const plain = await teamWith("plain", []);
const connected = await teamWith(
  "connected",
  services.map(({ url }) => url),
);
await plain();
const samples = { "no servers": [], "first query": [await connected()], warm: [] };
for (let round = 0; round < ROUNDS; round++) {
  samples["no servers"].push(await plain());
  samples.warm.push(await connected());
}

console.table(
  Object.entries(samples).map(([team, taken]) => ({
    team,
    "MCP tools": taken[0].tools,
    "median ms": median(taken.map(({ ms }) => ms)),
    "most MCP requests": Math.max(...taken.map((sample) => sample.requests)),
  })),
);
await server.stop();
await Promise.all(services.map((service) => service.close()));
if (samples.warm.some((sample) => sample.requests > 0)) process.exitCode = 1;
