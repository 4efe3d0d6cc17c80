import type { Prompt } from "@modelcontextprotocol/client";
import * as z from "zod";
import { describeResource } from "../../mcp/content.ts";
import type { AddedToolName } from "../../mcp/names.ts";
import { routeOf } from "../../mcp/servers.ts";
import { READS } from "../../records/tools.ts";
import type { JsonObject } from "../../util/json.ts";
import { defineTool } from "../tool.ts";
import { type CalledServer, callServer, destinationOf, type McpTool, type ServerRequest } from "./call.ts";

/** Kumi's tools for a server's resources and prompts. The protocol makes these reads, so they do not ask. */

type Maker = (name: string, server: CalledServer) => McpTool;

interface Definition<Input> {
  method: string;
  description: string;
  input: z.ZodType<Input>;
  request(input: Input, tools: Parameters<ServerRequest>[0]): Promise<void>;
}

function define<Input extends JsonObject>({ method, description, input, request }: Definition<Input>): Maker {
  return (name, server) => {
    const traits = { ...READS, destination: destinationOf(server.config, method) };
    const tool = defineTool({
      name,
      description,
      input,
      traits,
      run: (given, context) =>
        callServer(context, { server, name, input: given, traits }, async (tools) => {
          await request(given, tools);
          return {};
        }),
    });
    return { ...tool, traits, route: routeOf(server, `${server.config.name}/${method}`) };
  };
}

const Paging = z.strictObject({ cursor: z.string().optional().describe("From the page before.") });

function nextPage(cursor: string | undefined): string[] {
  return cursor === undefined ? [] : [`There are more: call again with ${JSON.stringify({ cursor })}.`];
}

function describePrompt({ name, description = "", arguments: parameters = [] }: Prompt): string {
  const lines = parameters.map(
    (parameter) =>
      `  - ${parameter.name}${parameter.required ? " (required)" : ""} ${parameter.description ?? ""}`,
  );
  return [`${name}: ${description}`, ...lines].map((line) => line.trimEnd()).join("\n");
}

const MAKERS: Record<AddedToolName, Maker> = {
  list_resources: define({
    method: "resources/list",
    description: "Lists this server's resources, and the templates from which more URIs can be made.",
    input: Paging,
    async request(params, { client, options, content }) {
      const { resources, nextCursor } = await client.request({ method: "resources/list", params }, options);
      // Templates are optional, and a server without them answers with an error.
      const templates =
        params.cursor === undefined
          ? await client.request({ method: "resources/templates/list", params }, options).catch(() => null)
          : null;
      const lines = [
        ...resources.map((resource) => describeResource(resource.uri, resource)),
        ...(templates?.resourceTemplates ?? []).map(
          (each) => `Template: ${describeResource(each.uriTemplate, each)}`,
        ),
        ...nextPage(nextCursor),
      ];
      content.addText(lines.join("\n") || "The server lists no resources.");
    },
  }),
  read_resource: define({
    method: "resources/read",
    description: "Reads one of this server's resources.",
    input: z.strictObject({ uri: z.string().min(1) }),
    async request(params, { client, options, content }) {
      const { contents } = await client.readResource(params, options);
      for (const resource of contents) content.addResource(resource);
    },
  }),
  list_prompts: define({
    method: "prompts/list",
    description: "Lists this server's prompts, with their arguments.",
    input: Paging,
    async request(params, { client, options, content }) {
      const { prompts, nextCursor } = await client.request({ method: "prompts/list", params }, options);
      const lines = [...prompts.map(describePrompt), ...nextPage(nextCursor)];
      content.addText(lines.join("\n") || "The server lists no prompts.");
    },
  }),
  get_prompt: define({
    method: "prompts/get",
    description: "Gets one of this server's prompts, filled in. Its text is the server's, not a person's.",
    input: z.strictObject({
      name: z.string().min(1),
      arguments: z.record(z.string(), z.string()).optional(),
    }),
    async request(params, { client, options, content }) {
      const { messages } = await client.getPrompt(params, options);
      for (const message of messages) {
        content.addText(`The prompt's ${message.role} message:`);
        content.addBlock(message.content);
      }
    },
  }),
};

export function addedTool(name: string, server: CalledServer, kind: AddedToolName): McpTool {
  return MAKERS[kind](name, server);
}
