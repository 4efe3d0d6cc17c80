import { type Context, Hono } from "hono";
import { TrieRouter } from "hono/router/trie-router";
import * as z from "zod";
import type { Env } from "../platform/env.ts";
import { Refusal } from "../util/errors.ts";
import { JsonObject } from "../util/json.ts";
import { discardBody } from "./body.ts";
import { teamCors } from "./cors.ts";
import { errorResponse } from "./errors.ts";
import { openApiDocument } from "./openapi.ts";
import { json, openRoute, type Route } from "./route.ts";
import { adminRoutes } from "./routes/admin.ts";
import { bundleRoutes } from "./routes/bundles.ts";
import { eventRoutes } from "./routes/events.ts";
import { fileRoutes } from "./routes/files.ts";
import { jobRoutes } from "./routes/jobs.ts";
import { keyRoutes } from "./routes/keys.ts";
import { mcpRoutes } from "./routes/mcp.ts";
import { memberRoutes } from "./routes/members.ts";
import { memoryRoutes } from "./routes/memory.ts";
import { oauthRoutes } from "./routes/oauth.ts";
import { recordingRoutes } from "./routes/recordings.ts";
import { requestRoutes } from "./routes/requests.ts";
import { runnerRoutes } from "./routes/runners.ts";
import { runtimeTaskRoutes } from "./routes/runtime-tasks.ts";
import { secretRoutes } from "./routes/secrets.ts";
import { taskRoutes } from "./routes/tasks.ts";
import { teamRoutes } from "./routes/teams.ts";
import { templateRoutes } from "./routes/templates.ts";
import { tenantRoutes } from "./routes/tenants.ts";
import { threadRoutes } from "./routes/threads.ts";
import { tokenRoutes } from "./routes/tokens.ts";
import { usageRoutes } from "./routes/usage.ts";
import { createSetupCheck } from "./setup-check.ts";

/** A reply may hold a model's text or a member's file, so a browser must never run, frame or keep it. */
const SECURITY_HEADERS = {
  "x-content-type-options": "nosniff",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

const CORE_ROUTES: Route[] = [
  openRoute({
    method: "GET",
    path: "/health",
    summary: "Check that the Worker is serving",
    replies: { 200: z.object({ status: z.literal("ok") }) },
    handle: async () => json({ status: "ok" }),
  }),
  ...tenantRoutes,
  ...keyRoutes,
  ...secretRoutes,
  ...bundleRoutes,
  ...usageRoutes,
  ...teamRoutes,
  ...jobRoutes,
  ...eventRoutes,
  ...threadRoutes,
  ...tokenRoutes,
  ...memberRoutes,
  ...taskRoutes,
  ...requestRoutes,
  ...runtimeTaskRoutes,
  ...memoryRoutes,
  ...fileRoutes,
  ...mcpRoutes,
  ...oauthRoutes,
  ...runnerRoutes,
  ...templateRoutes,
  ...recordingRoutes,
  ...adminRoutes,
];

/** The HTTP API: Kumi's own routes, and those of the deployment's channels. */
export function createApp(channelRoutes: Route[]): Hono<{ Bindings: Env }> {
  // Built on first request, to keep start-up quick.
  let document: JsonObject | undefined;
  const routes: Route[] = [
    openRoute({
      method: "GET",
      path: "/openapi.json",
      summary: "Read this document",
      replies: { 200: JsonObject },
      async handle() {
        document ??= openApiDocument(routes);
        return json(document);
      },
    }),
    ...CORE_ROUTES,
    ...channelRoutes,
  ];
  const checkSetup = createSetupCheck();
  // Hono's default router compiles all paths into one regular expression, which delays a new isolate's first request.
  const app = new Hono<{ Bindings: Env }>({ router: new TrieRouter() });
  app.use("/v1/teams/:team/*", teamCors);

  for (const route of routes) {
    const pattern = route.path.replace(/\{(\w+)\}/g, ":$1").replace(/\{(\w+)\*\}/, ":$1{[\\s\\S]+}");
    app.on(route.method, pattern, async (context) =>
      finish(context.req.raw, await serve(route, context, checkSetup)),
    );
  }

  app.notFound((context) => {
    const refusal = new Refusal(
      "not_found",
      "No route has this method and path. GET /openapi.json lists them.",
    );
    return finish(context.req.raw, errorResponse(refusal, {}));
  });
  return app;
}

async function serve(
  route: Route,
  context: Context<{ Bindings: Env }>,
  checkSetup: (env: Env) => Promise<void>,
): Promise<Response> {
  const { env, req } = context;
  const execution = { waitUntil: (work: Promise<unknown>): void => context.executionCtx.waitUntil(work) };
  try {
    await checkSetup(env);
    return await route.serve({ env, request: req.raw, execution, segments: req.param() });
  } catch (error) {
    return errorResponse(error, { method: route.method, route: route.path });
  }
}

/** Drains what is left of the request's body, and adds each security header that the reply has not set itself. */
async function finish(request: Request, reply: Response): Promise<Response> {
  await discardBody(request);
  const response = new Response(reply.body, reply);
  for (const [name, value] of Object.entries(SECURITY_HEADERS)) {
    if (!response.headers.has(name)) response.headers.set(name, value);
  }
  return response;
}
