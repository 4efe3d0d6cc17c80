import { rawBody } from "../../api/body.ts";
import { isOriginAllowed } from "../../api/cors.ts";
import { teamRoute } from "../../api/route.ts";
import { Refusal } from "../../util/errors.ts";
import type { Channel } from "../channel.ts";

/** Offers each team as an MCP server, so that Claude Code and other clients can hand it work. */
export const mcpServer: Channel = {
  name: "mcp-server",
  routes: [
    teamRoute({
      method: "POST",
      path: "/mcp-server",
      summary: "The team as an MCP server, over Streamable HTTP",
      scope: "write",
      body: rawBody(),
      replies: { 200: ["application/json", "text/event-stream"], 202: null },
      async handle({ request, body, ...scope }) {
        const { env, identity } = scope;
        // MCP requires this of every server, against DNS rebinding.
        if (request.headers.has("origin") && !(await isOriginAllowed(env, request, identity.team))) {
          const message = "This Origin may not use the MCP server. Add it to the team's allowed_origins.";
          throw new Refusal("forbidden", message);
        }
        // The SDK is slow to load, so only these requests pay for it.
        const { serveMcp } = await import("./server.ts");
        return serveMcp(scope, new Request(request.url, { method: "POST", headers: request.headers, body }));
      },
    }),
    teamRoute({
      method: "GET",
      path: "/mcp-server",
      summary: "Tells an MCP client that the server has no stream of its own",
      replies: { 405: null },
      handle: async () => new Response(null, { status: 405, headers: { allow: "POST" } }),
    }),
  ],
};
