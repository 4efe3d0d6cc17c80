// Two other ways to run an agent in a Durable Object. POST /think/NAME or /bare/NAME starts one, and returns at once.
import { DurableObject } from "cloudflare:workers";
import { createAnthropic } from "@ai-sdk/anthropic";
import Anthropic from "@anthropic-ai/sdk";
import { Think } from "@cloudflare/think";
import { getAgentByName } from "agents";
import { tool } from "ai";
import * as z from "zod";

const MODEL = "claude-sonnet-5-6";
const Todos = z.object({ todos: z.array(z.object({ content: z.string(), status: z.string() })) });

/** Think with its defaults, given work by its durable entry point. */
export class ThinkAgent extends Think {
  maxSteps = 10_000;

  getModel() {
    return createAnthropic({ apiKey: "not-a-key", baseURL: `${this.env.MODEL_URL}/v1` })(MODEL);
  }

  getTools() {
    return { todo_write: tool({ description: "Saves todos.", inputSchema: Todos, execute: () => "Saved." }) };
  }

  async begin(text: string) {
    await this.submitMessages([{ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] }]);
  }
}

/** The least that an agent can do: the SDK in a loop, storing each message. It recovers from nothing. */
export class BareLoop extends DurableObject {
  begin(text: string) {
    this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS messages (data TEXT)");
    this.ctx.waitUntil(this.run(text));
  }

  async run(text: string) {
    const client = new Anthropic({ apiKey: "not-a-key", baseURL: this.env.MODEL_URL, openTelemetry: false });
    const tools = [{ name: "todo_write", input_schema: z.toJSONSchema(Todos) }];
    const messages = [];
    const add = (role, content) => {
      messages.push({ role, content });
      this.ctx.storage.sql.exec("INSERT INTO messages VALUES (?)", JSON.stringify(content));
    };
    for (let content = text; content.length > 0; ) {
      add("user", content);
      const response = await client.messages
        .stream({ model: MODEL, max_tokens: 1000, tools, messages })
        .finalMessage();
      add("assistant", response.content);
      const calls = response.content.filter((block) => block.type === "tool_use");
      content = calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "Saved." }));
    }
  }
}

export default {
  async fetch(request: Request, env) {
    const [, kind, name] = new URL(request.url).pathname.split("/");
    const agent = kind === "think" ? await getAgentByName(env.THINK, name) : env.BARE.getByName(name);
    await agent.begin(await request.text());
    return new Response(null, { status: 202 });
  },
};
