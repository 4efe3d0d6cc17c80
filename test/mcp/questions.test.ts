// Against the official server library, which speaks the 2026-07-28 revision.
import {
  createMcpHandler,
  fromJsonSchema,
  inputRequired,
  inputResponse,
  McpServer,
} from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { text } from "../support/mcp.ts";
import { call, script, until } from "../support/model.ts";
import { crewOf, host, stateOf, use } from "./helpers.ts";

const form = (message, properties) =>
  inputRequired.elicit({
    message,
    requestedSchema: { type: "object", properties, required: Object.keys(properties) },
  });

/** `book` asks for a number of seats and a name, and records what it was told. */
async function setUp(read_only = ["*"]) {
  const bookings = [];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "current", version: "1" });
    const region = { type: "string", "x-mcp-header": "Region" };
    const inputSchema = fromJsonSchema({ type: "object", properties: { region } });
    server.registerTool("where", { inputSchema }, (input) => text(`In ${input.region}.`));
    server.registerResource("note", "note://one", {}, (uri) => ({
      contents: [{ uri: uri.href, text: "A note." }],
    }));
    server.registerTool("book", {}, ({ mcpReq }) => {
      const [seats, name] = ["seats", "name"].map((key) => inputResponse(mcpReq.inputResponses, key));
      if (seats.kind === "missing") {
        const inputRequests = {
          seats: form("How many?", { seats: { type: "integer" } }),
          name: form("For whom?", { name: { type: "string" } }),
        };
        return inputRequired({ inputRequests });
      }
      bookings.push({ action: seats.action, ...seats.content, ...name.content });
      return text(`Booking: ${seats.action}`);
    });
    return server;
  });
  const { url, requests } = host(handler);
  const crew = await crewOf(url, { read_only });
  const decide = async (decision) => {
    const request = await crew.pending();
    await crew.post(`/requests/${request.id}/decision`, decision);
    return request;
  };
  return { crew, requests, bookings, decide };
}

const book = call("mcp__sky__book");

test("the current revision needs no handshake, and gets its parameter headers", async () => {
  const { crew, requests } = await setUp();
  expect((await stateOf(crew)).protocol_version).toBe("2026-07-28");
  const listed = requests.length;
  expect((await use(crew, call("mcp__sky__where", { region: "eu" })))[0].text).toBe("Done.\nIn eu.");
  expect(requests.slice(listed)).toMatchObject([
    { headers: { "mcp-method": "tools/call", "mcp-param-region": "eu" } },
  ]);
  const [list, read] = await use(
    crew,
    call("mcp__sky__list_resources"),
    call("mcp__sky__read_resource", { uri: "note://one" }),
  );
  expect([list.text, read.text]).toEqual([
    "Done.\nnote://one (note)",
    "Done.\nResource note://one:\nA note.",
  ]);
});

test("a person's answers resume an approved call, with no second approval and no model in between", async () => {
  const { crew, bookings, decide } = await setUp([]);
  crew.brains.lead.think = script(book);
  const job = await crew.start();
  await decide({ approve: true });
  expect((await decide({ answer: "a few" })).payload.question).toMatch(
    /sky asks:\n> How many\?.*seats \(integer/s,
  );
  expect((await decide({ answer: "3" })).payload.question).toContain("did not fit");
  expect(bookings).toEqual([]);
  await decide({ answer: "The 007 table" });
  expect((await crew.end(job)).status).toBe("completed");
  expect(bookings).toEqual([{ action: "accept", seats: 3, name: "The 007 table" }]);
  expect(crew.brains.lead.turns.at(-1).heard).toContain("Booking: accept");
});

test("a change that follows a paused call in its response is skipped", async () => {
  const { crew } = await setUp();
  crew.brains.lead.think = script([book, call("write_file", { path: "booked", content: "Yes." })]);
  await crew.stuck(await crew.start());
  expect(crew.brains.lead.turns[1].results[1].text).toMatch(/^Skipped/);
  expect(await crew.read("booked")).toBeNull();
});

test("answers serve one call only, and a declined question ends its call", async () => {
  const { crew, bookings, decide } = await setUp();
  let hasRepeated = false;
  crew.brains.lead.think = ({ index, fresh }) => {
    if (index > 0 && (hasRepeated || !fresh.includes("Booking"))) return "Waiting.";
    hasRepeated = index > 0;
    return book;
  };
  const job = await crew.start();
  await decide({ answer: "2" });
  await decide({ answer: "us" });
  await until(() => hasRepeated);
  expect((await decide({ approve: false })).payload.question).toContain("How many?");
  await crew.end(job);
  expect(bookings).toHaveLength(1);
  expect(crew.brains.lead.turns.at(-1).fresh).toContain("did not run");
});

test("a model cannot answer in the person's place", async () => {
  const { crew, bookings } = await setUp();
  const respond = ({ fresh }) =>
    call("respond", { request_id: /req_\w+/.exec(fresh)[0], approve: true, reason: "2" });
  crew.brains.lead.think = script(book, respond, call("mcp__sky__book", { seats: 2 }));
  await crew.stuck(await crew.start());
  expect(crew.brains.lead.turns[2].fresh).toContain("Only a person");
  expect(bookings).toEqual([]);
});

test("unattended jobs and subagents decline", async () => {
  const { crew, bookings } = await setUp();
  const { lead } = crew.brains;
  lead.think = script(book);
  await crew.run("Go.", { unattended: true });
  lead.think = script(call("subagent", { prompt: `Book it. ${lead.mark}` }), book);
  await crew.run();
  expect(bookings).toEqual([{ action: "decline" }, { action: "decline" }]);
  expect(await crew.list("/requests")).toEqual([]);
});
